//! The operator's part of a monitor's status.

use jiff::Timestamp;
use podmonitor_api::conditions::{DesiredCondition, PERSISTENT, READY, UP_TO_DATE};
use podmonitor_api::{PodMonitorStatus, State, StoredMonitor, names};
use podmonitor_recording::text::printable;

use crate::children::CollectorPod;

/// One message from the pod's creation to its first report, so that the steps between need no writes.
pub const STARTING: &str = "the collector is starting";
pub const SILENT: &str = "the collector has stopped reporting";

/// Why a monitor gets an emptyDir in place of the default claim.
#[derive(Clone, Debug)]
pub struct Fallback {
    /// Of the condition `Persistent`.
    pub reason: &'static str,
    pub cause: String,
}

#[derive(Debug)]
pub struct DesiredStatus {
    pub ready: DesiredCondition,
    pub up_to_date: DesiredCondition,
    /// Only after a [`Fallback`].
    pub persistent: Option<DesiredCondition>,
    pub collector_pod: Option<String>,
    pub storage: Option<String>,
}

impl DesiredStatus {
    pub fn new(pod: Option<&CollectorPod>, old: &PodMonitorStatus) -> Self {
        let persistent = old.condition(PERSISTENT);
        Self {
            ready: DesiredCondition::new(READY, false, State::Starting, STARTING),
            up_to_date: DesiredCondition::new(UP_TO_DATE, true, "UpToDate", ""),
            collector_pod: pod.and_then(|pod| pod.metadata.name.clone()),
            persistent: persistent
                .map(|it| DesiredCondition::new(PERSISTENT, false, &it.reason, &it.message)),
            storage: old.storage.clone(),
        }
    }

    pub fn fall_back(&mut self, Fallback { reason, cause }: &Fallback) {
        let message = format!(
            "the recording is on an emptyDir, and is lost with the collector pod, because {}. \
             To keep one, make a new monitor with spec.storage, or add spec.backups",
            printable(cause)
        );
        self.persistent = Some(DesiredCondition::new(PERSISTENT, false, reason, message));
        self.storage = Some(names::EMPTY_DIR.to_owned());
    }

    pub fn set_state(&mut self, state: State, message: String) {
        self.ready = DesiredCondition::new(READY, state.is_ready(), state, message);
    }

    pub fn set_outdated(&mut self, reason: &str, message: impl Into<String>) {
        self.up_to_date = DesiredCondition::new(UP_TO_DATE, false, reason, message);
    }

    /// The fields to apply, unless the status has them already.
    pub fn changes(self, monitor: &StoredMonitor, now: Timestamp) -> Option<PodMonitorStatus> {
        let (old, generation) = (&monitor.status, monitor.metadata.generation);
        let new = PodMonitorStatus {
            conditions: [self.ready, self.up_to_date]
                .into_iter()
                .chain(self.persistent)
                .map(|finding| finding.dated(&old.conditions, generation, now))
                .collect(),
            collector_pod: self.collector_pod,
            storage: self.storage,
            observed_generation: generation,
            ..PodMonitorStatus::default()
        };
        let is_known = new.conditions.iter().all(|condition| old.conditions.contains(condition))
            && (&new.collector_pod, &new.storage, generation)
                == (&old.collector_pod, &old.storage, old.observed_generation);
        (!is_known).then_some(new)
    }
}
