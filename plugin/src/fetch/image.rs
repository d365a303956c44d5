//! The image of the pod that reads a claim: the collectors' own, which the cluster is known to be able to pull.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use podmonitor_api::names::{COLLECTOR_IMAGE, IMAGE_ANNOTATION, MONITOR_UID_LABEL, PULL_SECRETS_ANNOTATION};

use crate::installation::variable;

/// Its name and its pull secrets, from the most recent source that the user may read. Most may not see the operator.
pub fn find<'a>(
    operator: Option<&'a Deployment>,
    running: &'a [Pod],
    claim: &'a PersistentVolumeClaim,
) -> (&'a str, Vec<&'a str>) {
    let listed = |name: Option<&'a String>, secrets: Option<&'a String>| {
        let secrets = secrets.into_iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty());
        Some((name?.as_str(), secrets.collect()))
    };
    let of_collector = |pod: &'a Pod| {
        let spec = pod.spec.as_ref().filter(|_| pod.labels().contains_key(MONITOR_UID_LABEL))?;
        let secrets = spec.image_pull_secrets.iter().flatten().map(|secret| secret.name.as_str());
        Some((spec.containers.first()?.image.as_deref()?, secrets.collect()))
    };
    let setting = |name| variable(operator?, name);
    let annotations = claim.annotations();
    listed(setting("PODMONITOR_COLLECTOR_IMAGE"), setting("PODMONITOR_COLLECTOR_PULL_SECRETS"))
        .or_else(|| running.iter().find_map(of_collector))
        .or_else(|| listed(annotations.get(IMAGE_ANNOTATION), annotations.get(PULL_SECRETS_ANNOTATION)))
        .unwrap_or((COLLECTOR_IMAGE, Vec::new()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(labels: &Value, image: &str) -> Pod {
        let spec =
            json!({"containers": [{"name": "c", "image": image}], "imagePullSecrets": [{"name": "b"}]});
        from_value(json!({"metadata": {"labels": labels}, "spec": spec})).unwrap()
    }

    #[test]
    fn the_freshest_source_gives_the_image_with_its_pull_secrets() {
        let env = json!([
            {"name": "PODMONITOR_COLLECTOR_IMAGE", "value": "newest"},
            {"name": "PODMONITOR_COLLECTOR_PULL_SECRETS", "value": "a,b"},
        ]);
        let template = json!({"spec": {"containers": [{"name": "operator", "env": env}]}});
        let operator = from_value(json!({"spec": {"selector": {}, "template": template}})).unwrap();
        let pods = [pod(&json!({}), "a stranger's"), pod(&json!({MONITOR_UID_LABEL: "1"}), "running")];
        let annotations = json!({IMAGE_ANNOTATION: "oldest", PULL_SECRETS_ANNOTATION: ""});
        let claim = from_value(json!({"metadata": {"annotations": annotations}})).unwrap();

        assert_eq!(find(Some(&operator), &pods, &claim), ("newest", vec!["a", "b"]));
        assert_eq!(find(None, &pods, &claim), ("running", vec!["b"]));
        assert_eq!(find(None, &pods[..1], &claim), ("oldest", vec![]));
        assert_eq!(find(None, &[], &PersistentVolumeClaim::default()), (COLLECTOR_IMAGE, vec![]));
    }
}
