//! The parts of `events.log` that help to tell why a container ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A recording that has none for its pod holds none of the other types here either.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodDescription {
    pub uid: String,
    /// The pod's controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<ObjectName>,
    /// The controller, or the Deployment or CronJob behind it. A pod that has no controller is its own workload.
    pub workload: ObjectName,
    pub restart_policy: String,
    pub grace_seconds: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectName {
    pub kind: String,
    pub name: String,
}

/// It is recorded only for a container that has any of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerDescription {
    /// Those that can have it killed: `liveness` and `startup`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub post_start: bool,
    /// The emptyDirs with `medium: Memory` that it can write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory_volumes: Vec<String>,
}

/// The reason and the message are those of the pod's condition `DisruptionTarget`, if it has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deletion {
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The Kubernetes Events that may bear on the end of one run. An empty list means that there were none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListedEvents {
    pub restart_count: u32,
    pub events: Vec<KubernetesEvent>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KubernetesEvent {
    /// Of the object that it is about: `Pod`, `Node`, or the kind of the pod's owner.
    pub kind: String,
    pub reason: String,
    /// Empty for a node's Event, which may name another tenant's process.
    pub message: String,
    /// Kubernetes counts repeats in one Event, and keeps these two of their times.
    pub first: Timestamp,
    pub last: Timestamp,
}
