//! The operator's part of a monitor's status.

use jiff::Timestamp;
use kube::Client;
use podmonitor_api::condition::{Finding, READY, UP_TO_DATE};
use podmonitor_api::{PodMonitorStatus, State, StoredMonitor};

use crate::children::CollectorPod;
use crate::writes;

/// One message from the pod's creation to its first report, so that the steps between need no writes.
pub const STARTING: &str = "the collector is starting";

#[derive(Debug)]
pub struct Report {
    pub ready: Finding,
    pub up_to_date: Finding,
    pub collector_pod: Option<String>,
    pub storage: Option<String>,
}

impl Report {
    pub fn new(pod: Option<&CollectorPod>, storage: Option<String>) -> Self {
        Self {
            ready: Finding::new(READY, false, State::Starting, STARTING),
            up_to_date: Finding::new(UP_TO_DATE, true, "UpToDate", ""),
            collector_pod: pod.and_then(|pod| pod.metadata.name.clone()),
            storage,
        }
    }

    pub fn set_state(&mut self, state: State, message: String) {
        self.ready = Finding::new(READY, state.is_ready(), state, message);
    }

    pub fn set_outdated(&mut self, reason: &str, message: impl Into<String>) {
        self.up_to_date = Finding::new(UP_TO_DATE, false, reason, message);
    }

    /// The fields to apply, unless the status has them already.
    pub fn news(self, monitor: &StoredMonitor, now: Timestamp) -> Option<PodMonitorStatus> {
        let (old, generation) = (&monitor.status, monitor.metadata.generation);
        let new = PodMonitorStatus {
            conditions: [self.ready, self.up_to_date]
                .map(|finding| finding.dated(&old.conditions, generation, now))
                .into(),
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

pub async fn write(
    client: &Client,
    monitor: &StoredMonitor,
    report: Report,
    now: Timestamp,
) -> kube::Result<()> {
    match report.news(monitor, now) {
        Some(mut status) if monitor.spec.is_err() => {
            // A merge replaces the whole list.
            let theirs =
                monitor.status.conditions.iter().filter(|old| ![READY, UP_TO_DATE].contains(&&*old.type_));
            status.conditions.extend(theirs.cloned());
            writes::merge_status(client, monitor, &status).await
        }
        Some(status) => writes::apply_status(client, monitor, &status).await,
        None => Ok(()),
    }
}
