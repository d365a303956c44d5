//! Reads and builds objects' labels, annotations and owners.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use podmonitor_api::{PodMonitor, names};

/// The label selector for all that the operator has made.
pub fn managed_selector() -> String {
    format!("{}={}", names::MANAGED_BY_LABEL, names::OPERATOR)
}

/// The name, and the label that marks an object as made by the operator.
pub fn managed_metadata(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta {
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        labels: Some(strings([(names::MANAGED_BY_LABEL, names::OPERATOR)])),
        ..ObjectMeta::default()
    }
}

pub fn strings<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

/// With this reference a child is deleted with its owner, and a foreground deletion waits for it.
pub fn owned_by(owner: &impl Resource<DynamicType = ()>) -> Option<OwnerReference> {
    Some(OwnerReference { block_owner_deletion: Some(true), ..owner.controller_owner_ref(&())? })
}

/// Shorthands for the metadata of any object.
pub trait Metadata: Resource {
    fn namespace_name(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.meta().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta().annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn is_managed(&self) -> bool {
        self.label(names::MANAGED_BY_LABEL) == Some(names::OPERATOR)
    }

    fn is_terminating(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    fn created(&self) -> Timestamp {
        self.meta().creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
    }

    /// Prometheus Operator has a kind of the same name, hence the check of the group.
    fn owner<K: Resource<DynamicType = ()>>(&self) -> Option<&OwnerReference> {
        let mut owners = self.meta().owner_references.iter().flatten();
        owners.find(|owner| owner.kind == K::kind(&()) && owner.api_version == K::api_version(&()))
    }

    fn is_owned_by(&self, owner: &impl Resource) -> bool {
        self.meta().owner_references.iter().flatten().any(|it| Some(&it.uid) == owner.meta().uid.as_ref())
    }

    fn monitor(&self) -> Option<&OwnerReference> {
        self.owner::<PodMonitor>()
    }
}

impl<K: Resource> Metadata for K {}
