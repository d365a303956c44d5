//! Whether a collector would be admitted: a dry run under the operator's account, through every webhook and policy.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Pod, ServiceAccount};
use kube::api::{ObjectMeta, PostParams};
use kube::core::Request;
use kube::{Api, Client, Resource, ResourceExt};
use podmonitor_api::names::{COLLECTOR, COLLECTOR_IMAGE, OPERATOR};
use podmonitor_client::{collector_pod, explain, status_code};
use podmonitor_recording::Target;

use super::check::{Check, Verdict, pass, unchecked};
use crate::installation::variable;

const BY_HAND: &str = "make a monitor, and see whether its STATE is CollectorRejected";
const REMEDY: &str =
    "change what the message names. For the policy podmonitor-operator, see \"Webhooks\" in docs/security.md";

pub async fn check(client: &Client, operator: &Deployment, namespace: &str) -> Check {
    let home = operator.namespace().unwrap_or_default();
    // A pod needs its account, which a namespace gets only with its first monitor.
    let has_account =
        Api::<ServiceAccount>::namespaced(client.clone(), namespace).get(COLLECTOR).await.is_ok();
    let place = if has_account { namespace } else { &home };
    let user = format!("system:serviceaccount:{home}:{OPERATOR}");
    match dry_run(client, place, &user, &pod(operator, place)).await {
        Ok(()) => pass(format!("a collector would be admitted in {place}")),
        Err(error) if explain(&error).contains("cannot impersonate") => {
            Verdict::Note.with("you may not try whether a collector would be admitted", BY_HAND)
        }
        Err(error) if matches!(status_code(&error), Some(400 | 403 | 422 | 500)) => Verdict::Fail
            .with(format!("a collector would be refused in {place}: {}", explain(&error)), REMEDY),
        Err(error) => unchecked(&error, BY_HAND),
    }
}

async fn dry_run(client: &Client, namespace: &str, user: &str, pod: &Pod) -> kube::Result<()> {
    let body = serde_json::to_vec(pod).map_err(kube::Error::SerdeError)?;
    let mut request = Request::new(Pod::url_path(&(), Some(namespace)))
        .create(&PostParams { dry_run: true, field_manager: None }, body)
        .map_err(kube::Error::BuildRequest)?;
    let user = user.try_into().map_err(|error| kube::Error::Service(Box::new(error)))?;
    request.headers_mut().insert("impersonate-user", user);
    client.request_text(request).await.map(drop)
}

fn pod(operator: &Deployment, namespace: &str) -> Pod {
    let with_setting = |name: &str, own: &[(&str, &str)]| {
        let mut pairs: BTreeMap<String, String> =
            variable(operator, name).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        pairs.extend(own.iter().map(|&(key, value)| (key.into(), value.into())));
        Some(pairs)
    };
    let metadata = ObjectMeta {
        generate_name: Some("pm-doctor-".into()),
        labels: with_setting("PODMONITOR_COLLECTOR_LABELS", &collector_pod::LABELS),
        annotations: with_setting("PODMONITOR_COLLECTOR_ANNOTATIONS", &collector_pod::ANNOTATIONS),
        ..ObjectMeta::default()
    };
    let limits = [("cpu", "100m"), ("memory", "32Mi"), ("ephemeral-storage", "64Mi")];
    let image = variable(operator, "PODMONITOR_COLLECTOR_IMAGE").map_or(COLLECTOR_IMAGE, String::as_str);
    let target = Target { namespace: namespace.into(), pod: "doctor".into() };
    let container = Container {
        resources: Some(collector_pod::limited_to(limits)),
        ..collector_pod::container(image, &target, "doctor", "none")
    };
    Pod { metadata, spec: Some(collector_pod::spec(container)), status: None }
}
