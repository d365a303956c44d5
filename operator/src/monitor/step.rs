//! A plan: the writes to make for one monitor, and the status to report.

use std::sync::Arc;

use jiff::Timestamp;
use podmonitor_api::conditions::{self, PERSISTENT, READY, UP_TO_DATE, condition};
use podmonitor_api::{PodMonitorStatus, State, StoredMonitor};
use podmonitor_client::event::NewEvent;
use serde_json::Value;

use crate::children::{Claim, CollectorPod};
use crate::controller::Requeue;

/// One message from the pod's creation to its first report, so that the steps between need no writes.
pub const STARTING: &str = "the collector is starting";
pub const SILENT: &str = "the collector has stopped reporting";

/// One write. A `Value` is a manifest, or a patch for the plan's pod or claim.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The account and the binding of the monitor's namespace, if they are missing.
    GrantRights,
    CreateClaim(Value),
    SetClaimOwner(Value),
    GrowClaim(Value),
    /// Only if it is still as it was observed, and so has no volume.
    DeleteClaim,
    CreatePod(Value),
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

#[derive(Debug, Default)]
pub struct Plan {
    pub pod: Option<Arc<CollectorPod>>,
    pub claim: Option<Arc<Claim>>,
    pub steps: Vec<Step>,
    /// The operator's part.
    pub status: PodMonitorStatus,
    pub requeue: Requeue,
}

impl Plan {
    pub fn new(monitor: &StoredMonitor, pod: Option<Arc<CollectorPod>>) -> Self {
        let ready = condition(READY, false, State::Starting, STARTING);
        let mut conditions = vec![ready, condition(UP_TO_DATE, true, "UpToDate", "")];
        conditions.extend(monitor.status.condition(PERSISTENT).cloned());
        let status = PodMonitorStatus {
            conditions,
            collector_pod: pod.as_ref().and_then(|pod| pod.metadata.name.clone()),
            storage: monitor.status.storage.clone(),
            observed_generation: monitor.metadata.generation,
            ..PodMonitorStatus::default()
        };
        Self { pod, status, ..Self::default() }
    }

    pub fn set_state(&mut self, state: State, message: impl Into<String>) {
        self.status.set(condition(READY, state.is_ready(), state, message));
    }

    pub fn block(&mut self, state: State, message: String) {
        self.set_state(state, message);
        self.requeue.is_blocked = true;
    }

    pub fn set_outdated(&mut self, reason: &str, message: impl Into<String>) {
        self.status.set(condition(UP_TO_DATE, false, reason, message));
    }

    /// The fields to apply, unless the monitor has them already.
    pub fn status_change(&self, monitor: &StoredMonitor, now: Timestamp) -> Option<PodMonitorStatus> {
        let old = &monitor.status;
        let mut new = self.status.clone();
        conditions::date(&mut new.conditions, &old.conditions, new.observed_generation, now);
        let is_known = new.conditions.iter().all(|condition| old.conditions.contains(condition))
            && (&new.collector_pod, &new.storage, new.observed_generation)
                == (&old.collector_pod, &old.storage, old.observed_generation);
        (!is_known).then_some(new)
    }
}
