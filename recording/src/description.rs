//! The parts of `events.log` that help to tell why a container ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object_name::ObjectName;

/// The ways in which the kubelet finds a probe to have failed.
const PROBE_SYMPTOMS: [&str; 6] =
    ["connection refused", "connection reset", "deadline exceeded", "timed out", "timeout", "NOT_SERVING"];

/// A pod's owner and policies. A recording without it is from an older collector, and has none of the types below.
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

/// A container's probes, hook and memory-backed volumes. It is recorded only if the container has any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerDescription {
    /// The probes whose failure kills it: `liveness` and `startup`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub post_start: bool,
    /// The emptyDirs with `medium: Memory` that it can write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory_volumes: Vec<String>,
}

/// The reason and the message are those of the pod's condition `DisruptionTarget`, if it has one.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deletion {
    pub uid: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    /// When the control plane found that the pod's node does not respond.
    pub node_silent_since: Option<Timestamp>,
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
    /// The kind of the object that it is about: `Pod`, `Node`, or the kind of the pod's owner.
    pub kind: String,
    pub reason: String,
    /// Empty for a node's Event, which may name another tenant's process.
    pub message: String,
    /// Kubernetes counts repeats in one Event, and keeps these two of their times.
    pub first: Timestamp,
    pub last: Timestamp,
}

impl KubernetesEvent {
    /// Its message, without what a probe printed or was called with, which can hold secrets as a log can.
    pub fn words(&self) -> String {
        let Some((verdict, output)) = self.message.split_once(':').filter(|_| self.reason == "Unhealthy")
        else {
            return self.message.clone();
        };
        let code = output.split_once("statuscode: ").and_then(|(_, code)| code.get(..3)?.parse::<u16>().ok());
        let symptom = PROBE_SYMPTOMS.into_iter().find(|it| output.contains(it)).map(str::to_owned);
        match code.map(|code| format!("statuscode: {code}")).or(symptom) {
            Some(symptom) => format!("{verdict}: {symptom}"),
            None => verdict.to_owned(),
        }
    }
}
