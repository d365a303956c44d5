//! What the operator remembers of each monitor between reconciles. Losing it costs time, never correctness.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;
use podmonitor_api::StoredMonitor;
use podmonitor_client::Backoff;

use super::health;

#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// A pod was asked for, so one may exist that the cache does not show yet.
    pub has_created: bool,
    pub retries: Backoff,
    /// Of collector pods that failed one after another.
    pub replacements: Backoff,
    pub replace_after: Timestamp,
    /// When the collector's report last changed, on the operator's clock. The node's may be anywhere.
    pub heard: Timestamp,
    report: u64,
}

#[cfg(test)]
impl Memory {
    pub fn heard_at(heard: Timestamp) -> Self {
        Self { heard, ..Self::default() }
    }
}

#[derive(Default)]
pub struct Memories(Mutex<HashMap<String, Memory>>);

impl Memories {
    /// Also notes whether the collector has reported since the last time.
    pub fn recall(&self, monitor: &StoredMonitor, monitors: &Store<StoredMonitor>, now: Timestamp) -> Memory {
        self.forget_the_deleted(monitors);
        let mut hasher = DefaultHasher::new();
        let status = &monitor.status;
        let state = status.condition(podmonitor_api::condition::RECORDING).map(|condition| &condition.reason);
        (&status.collector_instance, status.samples, state, monitor.metadata.generation).hash(&mut hasher);
        self.update(monitor, |memory| {
            // A new operator keeps the last one's verdict until the collector speaks.
            let was_silent = memory.report == 0 && health::was_found_silent(status);
            if std::mem::replace(&mut memory.report, hasher.finish()) != memory.report && !was_silent {
                memory.heard = now;
            }
            *memory
        })
    }

    pub fn update<T>(&self, monitor: &StoredMonitor, change: impl FnOnce(&mut Memory) -> T) -> T {
        change(self.0.lock().entry(monitor.uid().to_owned()).or_default())
    }

    fn forget_the_deleted(&self, monitors: &Store<StoredMonitor>) {
        let mut all = self.0.lock();
        if all.len() > 2 * monitors.len() + 16 {
            let mut old = std::mem::take(&mut *all);
            all.extend(monitors.state().iter().filter_map(|monitor| old.remove_entry(monitor.uid())));
        }
    }
}
