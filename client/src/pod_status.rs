//! What the operator and the collector both read from a pod's status.

use jiff::Timestamp;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub last_transition_time: Option<Timestamp>,
}

/// When the control plane marked the pod, for want of word from its node. A kubelet always gives a reason of its own.
pub fn node_silent_since(conditions: &[Condition]) -> Option<Timestamp> {
    let ready = conditions.iter().find(|it| it.kind == "Ready" && it.status == "False")?;
    ready.last_transition_time.filter(|_| matches!(ready.reason.as_deref(), None | Some("" | "NodeNotReady")))
}

pub fn has_ended(phase: &str) -> bool {
    matches!(phase, "Succeeded" | "Failed")
}
