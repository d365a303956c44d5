//! What the operator remembers of each monitor between reconciles. Losing it costs time, never correctness.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use parking_lot::Mutex;
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::{READY, RECORDING};
use podmonitor_client::Backoff;

use super::rollout::Rollout;
use super::step::SILENT;
use crate::context::Context;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReconcileState {
    /// A pod was asked for, so one may exist that the cache does not show yet.
    pub has_requested_pod: bool,
    /// The backoff for replacing collector pods that fail one after another.
    pub replacements: Backoff,
    pub replace_after: Timestamp,
    /// When the collector's report last changed, on the operator's clock. The node's clock cannot be trusted for this.
    pub last_report: Timestamp,
    pub report_hash: u64,
}

/// The controller.
pub struct Monitors {
    pub(super) context: &'static Context,
    pub(super) is_openshift: bool,
    pub(super) rollout: Mutex<Rollout>,
    states: Mutex<HashMap<String, ReconcileState>>,
}

impl Monitors {
    pub fn new(context: &'static Context, is_openshift: bool) -> Self {
        Self { context, is_openshift, rollout: Mutex::default(), states: Mutex::default() }
    }

    /// Notes whether the collector has reported since the last time.
    pub(super) fn note_report(&self, monitor: &StoredMonitor, now: Timestamp) {
        self.forget_deleted_monitors();
        let mut hasher = DefaultHasher::new();
        let status = &monitor.status;
        let reason = status.condition(RECORDING).map(|condition| &condition.reason);
        (&status.collector_instance, status.samples, reason, monitor.metadata.generation).hash(&mut hasher);
        self.update(monitor, |state| {
            // After a restart of the operator, a collector that was silent stays so until it reports.
            let was_silent = state.report_hash == 0
                && status.condition(READY).is_some_and(|ready| ready.message.starts_with(SILENT));
            if state.report_hash != hasher.finish() && !was_silent {
                state.last_report = now;
            }
            state.report_hash = hasher.finish();
        });
    }

    pub(super) fn update<T>(
        &self,
        monitor: &StoredMonitor,
        change: impl FnOnce(&mut ReconcileState) -> T,
    ) -> T {
        change(self.states.lock().entry(monitor.uid().to_owned()).or_default())
    }

    fn forget_deleted_monitors(&self) {
        let monitors = &self.context.caches.monitors;
        let mut all = self.states.lock();
        if all.len() > 2 * monitors.len() + 16 {
            let mut old = std::mem::take(&mut *all);
            all.extend(monitors.state().iter().filter_map(|monitor| old.remove_entry(monitor.uid())));
        }
    }
}
