//! What the operator remembers of each monitor between reconciles. Losing it costs time, never correctness.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::{READY, RECORDING};
use podmonitor_client::Backoff;

use super::status::SILENT;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReconcileState {
    /// A pod was asked for, so one may exist that the cache does not show yet.
    pub has_requested_pod: bool,
    pub retries: Backoff,
    /// The backoff for replacing collector pods that fail one after another.
    pub replacements: Backoff,
    pub replace_after: Timestamp,
    /// When the collector's report last changed, on the operator's clock. The node's clock cannot be trusted for this.
    pub last_report: Timestamp,
    report_hash: u64,
}

#[cfg(test)]
impl ReconcileState {
    pub fn reported_at(last_report: Timestamp) -> Self {
        Self { last_report, ..Self::default() }
    }
}

#[derive(Default)]
pub struct ReconcileStates(Mutex<HashMap<String, ReconcileState>>);

impl ReconcileStates {
    /// Also notes whether the collector has reported since the last time.
    pub fn get(
        &self,
        monitor: &StoredMonitor,
        monitors: &Store<StoredMonitor>,
        now: Timestamp,
    ) -> ReconcileState {
        self.forget_deleted_monitors(monitors);
        let mut hasher = DefaultHasher::new();
        let status = &monitor.status;
        let reason = status.condition(RECORDING).map(|condition| &condition.reason);
        (&status.collector_instance, status.samples, reason, monitor.metadata.generation).hash(&mut hasher);
        self.update(monitor, |state| {
            // After a restart of the operator, a collector that was silent stays so until it reports.
            let was_silent = state.report_hash == 0
                && status.condition(READY).is_some_and(|ready| ready.message.starts_with(SILENT));
            if std::mem::replace(&mut state.report_hash, hasher.finish()) != state.report_hash && !was_silent
            {
                state.last_report = now;
            }
            *state
        })
    }

    pub fn update<T>(&self, monitor: &StoredMonitor, change: impl FnOnce(&mut ReconcileState) -> T) -> T {
        change(self.0.lock().entry(monitor.uid().to_owned()).or_default())
    }

    fn forget_deleted_monitors(&self, monitors: &Store<StoredMonitor>) {
        let mut all = self.0.lock();
        if all.len() > 2 * monitors.len() + 16 {
            let mut old = std::mem::take(&mut *all);
            all.extend(monitors.state().iter().filter_map(|monitor| old.remove_entry(monitor.uid())));
        }
    }
}
