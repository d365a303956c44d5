//! The status of a PodMonitor. Each field has one writer: the collector or the operator.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::conditions::{READY, State};

/// What is being recorded, and what stands in the way.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodMonitorStatus {
    /// The latest sample, summed over its containers. Written at most once a minute.
    pub usage: Option<Usage>,

    /// The identity of the recording on the volume. It changes when a recording is lost.
    #[serde(rename = "recordingID")]
    pub recording_id: Option<String>,

    /// The time of this monitor's first sample, from which spec.duration is counted.
    pub start_time: Option<Time>,

    /// How many samples have been recorded, those in dropped files included.
    pub samples: Option<i64>,

    /// The restarts of all containers of all the pods in the recording.
    pub restarts: Option<i64>,

    /// How many times a container was seen to have ended as `OOMKilled`.
    pub oom_kills: Option<i64>,

    /// The latest of those.
    #[serde(rename = "lastOOMKill")]
    pub last_oom_kill: Option<OomKill>,

    /// When each backup schedule last made, or found, a checked copy of the recording.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_backup_times: BTreeMap<String, Time>,

    /// The collector process that wrote the fields above, as POD-UID/RANDOM. It tells a live report from one that an earlier collector left.
    pub collector_instance: Option<String>,

    /// The name of the collector pod.
    pub collector_pod: Option<String>,

    /// Where the recording is: emptyDir, or pvc/NAME.
    pub storage: Option<String>,

    /// The generation of the spec that the operator last acted on.
    pub observed_generation: Option<i64>,

    /// Ready, `UpToDate` and Persistent, from the operator; Recording, Finished, `KernelReadings` and `BackedUp`, from the collector. Ready's reason is the STATE column, and its message says what to do. Persistent is there only if it is false: the monitor got an emptyDir in place of the default claim, and the message says why. `KernelReadings` is true with the reason `Streaming`, and false with `NoAgent`, `AgentUnreachable`, or `RestartRequired` for a collector pod that has no token for the node agent. Ready does not depend on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl PodMonitorStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// Adds the condition, in place of any of its type.
    pub fn set(&mut self, condition: Condition) {
        match self.conditions.iter_mut().find(|old| old.type_ == condition.type_) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }

    /// The state that `Ready` or `Recording` has for its reason, and its message.
    pub fn state_in(&self, kind: &str) -> Option<(State, &str)> {
        let condition = self.condition(kind)?;
        Some((condition.reason.parse().ok()?, &condition.message))
    }

    /// The STATE column, and its message.
    pub fn state_and_message(&self) -> Option<(State, &str)> {
        self.state_in(READY)
    }

    pub fn state(&self) -> Option<State> {
        self.state_and_message().map(|(state, _)| state)
    }

    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// CPU, as the mean over the sample's window.
    pub cpu: String,
    /// The working set at the time of the sample.
    pub memory: String,
    /// The highest memory of any sample. The pod may have used more between two samples.
    pub peak_memory: String,
    /// When the sample was taken, on the node's clock.
    pub sample_time: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OomKill {
    /// When the container ended.
    pub time: Time,
    /// The container's name.
    pub container: String,
    /// The memory limit that was in force, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_limit: Option<String>,
}
