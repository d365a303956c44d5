//! What incidents, warnings and profiles share to write into a tenant's namespace.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use kube::{Api, Client, ResourceExt};
use podmonitor_api::agent::{AGENT, SWITCH_ANNOTATION};
use podmonitor_client::event::NewEvent;
use podmonitor_client::pod::Pod;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::event::Role;

const MOST_REMEMBERED: usize = 1000;

/// False for a namespace that has opted out, or is gone.
pub async fn may_write_in(client: &Client, namespace: &str) -> kube::Result<bool> {
    let found = Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?;
    Ok(found.is_some_and(|it| it.annotations().get(SWITCH_ANNOTATION).is_none_or(|value| value != "off")))
}

pub async fn event(client: &Client, event: &NewEvent, pod: &Pod, container: &str) -> kube::Result<()> {
    let list = match pod.container(container).and_then(|(_, role)| role) {
        None => "containers",
        Some(Role::Ephemeral) => "ephemeralContainers",
        Some(Role::Init | Role::Sidecar) => "initContainers",
    };
    let about = ObjectReference {
        api_version: Some("v1".to_owned()),
        kind: Some("Pod".to_owned()),
        namespace: pod.metadata.namespace.clone(),
        name: pod.metadata.name.clone(),
        uid: pod.metadata.uid.clone(),
        field_path: Some(format!("spec.{list}{{{container}}}")),
        resource_version: None,
    };
    event.publish(client, AGENT, &about).await
}

/// Logs each kind of failure once for a namespace, until a write there succeeds.
#[derive(Debug, Default)]
pub struct Failures(HashSet<(String, Option<u16>)>);

impl Failures {
    pub fn log(&mut self, what: &str, namespace: &str, error: &kube::Error) {
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        let code = status_code(error);
        if self.0.insert((namespace.to_owned(), code)) {
            let remedy =
                if code == Some(404) { "; install the CRDs with `kubectl apply -k crds`" } else { "" };
            tracing::warn!("cannot write {what} in namespace {namespace}: {}{remedy}", explain(error));
        }
    }

    pub fn clear(&mut self, namespace: &str) {
        self.0.retain(|(known, _)| known != namespace);
    }
}
