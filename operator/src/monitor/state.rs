//! What the operator remembers of each monitor between reconciles. Losing it costs time, never correctness.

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

impl ReconcileState {
    /// Notes whether the collector has reported since the last time.
    pub fn note_report(&mut self, monitor: &StoredMonitor, now: Timestamp) {
        let mut hasher = DefaultHasher::new();
        let status = &monitor.status;
        let reason = status.condition(RECORDING).map(|condition| &condition.reason);
        (&status.collector_instance, status.samples, reason, monitor.metadata.generation).hash(&mut hasher);
        // After a restart of the operator, a collector that was silent stays so until it reports.
        let was_silent = self.report_hash == 0
            && status.condition(READY).is_some_and(|ready| ready.message.starts_with(SILENT));
        if self.report_hash != hasher.finish() && !was_silent {
            self.last_report = now;
        }
        self.report_hash = hasher.finish();
    }
}

/// The controller.
pub struct Monitors {
    pub(super) context: &'static Context,
    pub(super) is_openshift: bool,
    pub(super) rollout: Mutex<Rollout>,
}

impl Monitors {
    pub fn new(context: &'static Context, is_openshift: bool) -> Self {
        Self { context, is_openshift, rollout: Mutex::default() }
    }
}
