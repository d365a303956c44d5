//! When to reconcile an object again, though nothing about it changes.

use std::time::Duration;

use jiff::Timestamp;
use kube::runtime::controller::Action;
use podmonitor_recording::time::elapsed;

#[derive(Clone, Copy, Debug, Default)]
pub struct Requeue(pub Option<Duration>);

impl Requeue {
    pub fn within(&mut self, wait: Duration) {
        self.0 = Some(self.0.map_or(wait, |sooner| sooner.min(wait)));
    }

    /// If it has not, the object is reconciled again once it has.
    pub fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.within(elapsed(now, time) + Duration::from_millis(100));
        }
        now >= time
    }

    /// `retry` is the wait for what could not be done now.
    pub fn action(self, retry: Option<Duration>) -> Action {
        self.0.into_iter().chain(retry).min().map_or(Action::await_change(), Action::requeue)
    }
}
