//! A plan: the writes to make for one monitor, and the status to report.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use podmonitor_api::State;
use podmonitor_client::event::NewEvent;
use serde_json::Value;

use super::status::DesiredStatus;
use crate::requeue::Requeue;

/// One write. A `Value` is a patch for the pod or the claim that was observed.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateAccount,
    CreateBinding,
    DeleteBinding,
    CreateClaim(Box<PersistentVolumeClaim>),
    SetClaimOwner(Value),
    GrowClaim(Value),
    /// Only if it is still as it was observed, and so has no volume.
    DeleteClaim,
    CreatePod(Box<Pod>),
    /// With the reason, for the Event.
    ReplacePod(String),
    ReplaceFailedPod(String),
    /// Removes a pod whose node will never confirm its deletion.
    AbandonPod,
    BeginUpgrade(Value),
    RollBack(Value),
    PatchPod(Value),
    Publish(NewEvent),
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub status: DesiredStatus,
    pub requeue: Requeue,
    /// It waits for something that no watch shows, so it is retried with backoff.
    pub is_blocked: bool,
}

impl Plan {
    pub fn block(&mut self, state: State, message: String) {
        self.status.set_state(state, message);
        self.is_blocked = true;
    }
}
