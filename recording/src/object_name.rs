//! What names a workload, or any other object, within its namespace.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::printable;

/// Kubernetes' own kinds that make pods, with their API versions.
pub const KINDS_WITH_TEMPLATE: [(&str, &str); 7] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("v1", "ReplicationController"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
];

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ObjectName {
    /// Such as `Deployment`. One that has a built-in kind's name has its API group too, as `StatefulSet.apps.kruise.io`.
    #[schemars(length(max = 63))]
    pub kind: String,
    /// Its name.
    #[schemars(length(max = 253))]
    #[schemars(extend("x-kubernetes-validations" = [{"message": "write at most 253 bytes", "rule": "size(bytes(self)) <= 253"}]))]
    pub name: String,
}

impl ObjectName {
    /// An owner reference can hold any text, so both parts are made safe to print and to store.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        let group = group(api_version);
        let is_namesake =
            KINDS_WITH_TEMPLATE.iter().any(|known| known.1 == kind && self::group(known.0) != group);
        let kind = if is_namesake && !group.is_empty() { format!("{kind}.{group}") } else { kind.to_owned() };
        let cut = |text: &str, most| {
            let mut text = printable(text);
            text.truncate(text.floor_char_boundary(most));
            text
        };
        Self { kind: cut(&kind, 63), name: cut(name, 253) }
    }

    /// The API version, if it is of one of [`KINDS_WITH_TEMPLATE`].
    pub fn template_version(&self) -> Option<&'static str> {
        KINDS_WITH_TEMPLATE.iter().find(|(_, kind)| *kind == self.kind).map(|(api_version, _)| *api_version)
    }

    /// Whether its kind's pods run to an end.
    pub fn is_batch(&self) -> bool {
        self.kind == "Job" || self.kind == "CronJob"
    }
}

/// As kubectl takes it, such as `deployment/web`.
impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.kind.is_empty() {
            write!(f, "{}/", self.kind.to_lowercase())?;
        }
        f.write_str(&self.name)
    }
}

/// Empty for the core group.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
