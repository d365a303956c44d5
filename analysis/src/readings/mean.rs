//! CPU is judged by means of 15 s, so that a figure does not depend on how fine the readings are.

use std::time::Duration;

use podmonitor_recording::Nanocores;

use super::metric::{float, whole};

/// Readings are added up until they span this. It is a little under 15 s, since windows wobble.
pub const STEP: Duration = Duration::from_millis(14_500);
/// The first three means of a service are of its start, which says nothing of the request that it needs.
pub const START_UP: Duration = Duration::from_secs(50);

/// A mean that is still being added to.
#[derive(Debug, Default)]
pub struct Mean {
    nanocore_seconds: f64,
    span: Duration,
}

impl Mean {
    pub fn add(&mut self, cpu: Nanocores, window: Duration) {
        self.nanocore_seconds += float(cpu.0) * window.as_secs_f64();
        self.span = self.span.saturating_add(window);
    }

    /// The mean and its span, if that is a whole step, or if no more follows.
    pub fn take(&mut self, is_last: bool) -> Option<(Nanocores, Duration)> {
        let is_complete = self.span >= STEP || (is_last && !self.span.is_zero());
        let Self { nanocore_seconds, span } = is_complete.then(|| std::mem::take(self))?;
        Some((Nanocores(whole(nanocore_seconds / span.as_secs_f64())), span))
    }
}
