//! The parts of `events.log` that help to tell why a container ended.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::object_name::ObjectName;
use crate::program::Program;
use crate::quantity::Bytes;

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

/// A container's probes, hook, memory-backed volumes and declared sizes. It is recorded only if the container has any.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerDescription {
    /// The probes whose failure kills it: `liveness` and `startup`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
    /// Of each of those. An older recording has none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub probe_timings: BTreeMap<String, ProbeTiming>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub post_start: bool,
    /// The emptyDirs with `medium: Memory` that it can write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory_volumes: Vec<String>,
    /// A volume is mounted on `/dev/shm`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shm_volume: bool,
    pub shm_size_limit: Option<Bytes>,
    /// As far as its command and its variables show.
    pub program: Option<Program>,
}

/// With the names and the defaults that a pod's spec has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProbeTiming {
    pub initial_delay_seconds: u32,
    pub timeout_seconds: u32,
    pub period_seconds: u32,
    pub failure_threshold: u32,
}

impl Default for ProbeTiming {
    fn default() -> Self {
        Self { initial_delay_seconds: 0, timeout_seconds: 1, period_seconds: 10, failure_threshold: 3 }
    }
}

impl fmt::Display for ProbeTiming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            initial_delay_seconds: delay,
            timeout_seconds: timeout,
            period_seconds: period,
            failure_threshold,
        } = self;
        write!(f, "timeoutSeconds {timeout}, failureThreshold {failure_threshold}, ")?;
        write!(f, "periodSeconds {period} and initialDelaySeconds {delay}")
    }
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
