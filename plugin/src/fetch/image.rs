//! The image of the pod that reads a claim: the collectors' own, which the cluster is known to be able to pull.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use podmonitor_api::names::{COLLECTOR_IMAGE, IMAGE_ANNOTATION, MONITOR_UID_LABEL, PULL_SECRETS_ANNOTATION};

use crate::installation::variable;

#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    pub name: String,
    pub pull_secrets: Vec<String>,
}

impl Image {
    /// Takes it from the most recent source that the user may read. Most users may not see the operator.
    pub fn find(operator: Option<&Deployment>, running: &[Pod], claim: &PersistentVolumeClaim) -> Self {
        (operator.and_then(Self::of_operator))
            .or_else(|| running.iter().find_map(Self::of_collector))
            .or_else(|| Self::of_claim(claim))
            .unwrap_or_else(|| Self::new(COLLECTOR_IMAGE, None))
    }

    fn new(name: &str, pull_secrets: Option<&String>) -> Self {
        let names = pull_secrets.into_iter().flat_map(|list| list.split(',')).filter(|name| !name.is_empty());
        Self { name: name.to_owned(), pull_secrets: names.map(str::to_owned).collect() }
    }

    fn of_operator(operator: &Deployment) -> Option<Self> {
        Some(Self::new(
            variable(operator, "PODMONITOR_COLLECTOR_IMAGE")?,
            variable(operator, "PODMONITOR_COLLECTOR_PULL_SECRETS"),
        ))
    }

    fn of_collector(pod: &Pod) -> Option<Self> {
        let spec = pod.spec.as_ref().filter(|_| pod.labels().contains_key(MONITOR_UID_LABEL))?;
        let pull_secrets =
            spec.image_pull_secrets.iter().flatten().map(|secret| secret.name.clone()).collect();
        Some(Self { name: spec.containers.first()?.image.clone()?, pull_secrets })
    }

    fn of_claim(claim: &PersistentVolumeClaim) -> Option<Self> {
        let annotations = claim.annotations();
        Some(Self::new(annotations.get(IMAGE_ANNOTATION)?, annotations.get(PULL_SECRETS_ANNOTATION)))
    }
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

        let image = |name: &str, secrets: &[&str]| Image {
            name: name.to_owned(),
            pull_secrets: secrets.iter().map(ToString::to_string).collect(),
        };
        assert_eq!(Image::find(Some(&operator), &pods, &claim), image("newest", &["a", "b"]));
        assert_eq!(Image::find(None, &pods, &claim), image("running", &["b"]));
        assert_eq!(Image::find(None, &pods[..1], &claim), image("oldest", &[]));
        assert_eq!(Image::find(None, &[], &PersistentVolumeClaim::default()), image(COLLECTOR_IMAGE, &[]));
    }
}
