//! Decides whether the time between two samples is a gap, and which cause the gap gets.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_api::settings::Pace;
use podmonitor_recording::time::{elapsed, shifted};
use podmonitor_recording::{GapReason, Summary};

use super::input::Now;
use super::polls::{ON_DEMAND_PERIOD, PollSchedule};

/// Sample times are whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct GapTracker {
    /// The last sample is of this pod and these settings, so the next one is expected on time.
    pub is_continuous: bool,
    /// What has gone wrong since the last sample, and for how long in all.
    causes: BTreeMap<GapReason, Duration>,
    /// When a request last failed, or the collector was last down, on the collector's clock.
    failed_until: Option<Timestamp>,
    /// The time up to here, on the monotonic clock, has been put down to a cause or needs none.
    counted_until: Duration,
}

impl GapTracker {
    /// `absence` is the cause for the time since the recording's last sample.
    pub fn new(summary: &Summary, absence: GapReason, now: Now) -> Self {
        let last = summary.last_sample.as_ref().map(|last| last.time);
        let is_continuous = last.is_some() && last >= summary.expected_since;
        let mut tracker =
            Self { is_continuous, causes: BTreeMap::new(), failed_until: None, counted_until: now.mono };
        if let Some(since) = last.max(summary.expected_since).max(summary.explained_until) {
            tracker.add(absence, elapsed(since, now.wall), now);
        }
        tracker
    }

    /// Puts the time since the last poll down to `cause`.
    pub fn count_time(&mut self, cause: GapReason, now: Now) {
        self.add(cause, now.mono.saturating_sub(self.counted_until), now);
        self.skip_time(now);
    }

    /// The time up to now needs no cause.
    pub fn skip_time(&mut self, now: Now) {
        self.counted_until = now.mono;
    }

    fn add(&mut self, cause: GapReason, span: Duration, now: Now) {
        let total = self.causes.entry(cause).or_default();
        *total = total.saturating_add(span);
        if cause != GapReason::NoSample {
            self.failed_until = Some(now.wall);
        }
    }

    /// The API still serves the last recorded sample, so a restart or a short failure before now has lost nothing.
    pub fn forget_harmless_failures(&mut self, period: Duration) {
        self.causes.retain(|cause, span| *cause != GapReason::CollectorDown && *span > period);
    }

    /// After a sample, or after a jump of the clock, earlier failures explain nothing more.
    pub fn reset(&mut self, is_continuous: bool) {
        (self.is_continuous, self.failed_until) = (is_continuous, None);
        self.causes.clear();
    }

    /// The cause that lasted longest. `NoSample` counts for little, because it follows every outage.
    pub fn cause(&self) -> GapReason {
        let weight = |cause, span: Duration| if cause == GapReason::NoSample { span / 16 } else { span };
        let longest = self.causes.iter().max_by_key(|(cause, span)| weight(**cause, **span));
        longest.map_or(GapReason::NoSample, |(cause, _)| *cause)
    }

    /// The start and the end of the gap before `until`, if there is one. `window` is that of the sample at `until`.
    pub fn find(
        &self,
        summary: &Summary,
        expected: &ExpectedSpacing<'_>,
        until: Timestamp,
        window: Option<Duration>,
    ) -> Option<(Timestamp, Timestamp)> {
        let last = summary.last_sample.as_ref().map(|last| last.time);
        let (from, to) = if self.is_continuous {
            (last?, until)
        } else {
            // It is unknown when a first sample should come, so only the time lost to a failure counts.
            (last.max(summary.expected_since).max(summary.explained_until)?, until.min(self.failed_until?))
        };
        // A metrics server that was frozen comes back with a window that spans the outage. That covers CPU, but
        // memory went unseen, so such a window is ignored.
        let outage = self.causes.get(&GapReason::MetricsUnavailable).copied().unwrap_or_default();
        let window = window.filter(|_| outage <= 2 * expected.polls.period());
        // If the collector was killed between writing a gap and the sample after it, that part is recorded already.
        let start = summary.explained_until.filter(|recorded| (from..=to).contains(recorded)).unwrap_or(from);
        (expected.is_exceeded(from, to, window) && start < to).then_some((start, to))
    }
}

/// How far apart two samples should be, by the settings and by how often the metrics API publishes.
pub struct ExpectedSpacing<'a> {
    pub pace: &'a Pace,
    pub polls: &'a PollSchedule,
    /// The node's clock minus the collector's, on which a schedule runs.
    pub offset: SignedDuration,
}

impl ExpectedSpacing<'_> {
    /// Whether a sample is missing between one at `from` and one at `to` that has this `window`.
    fn is_exceeded(&self, from: Timestamp, to: Timestamp, window: Option<Duration>) -> bool {
        let (distance, span) = (elapsed(from, to), window.unwrap_or_default().max(self.polls.period()));
        let slack = ROUNDING.max(span / 2);
        let on_demand = self.polls.suggests_on_demand(distance, span);
        let (span, slack) = if on_demand { (ON_DEMAND_PERIOD, ON_DEMAND_PERIOD / 2) } else { (span, slack) };
        match self.pace {
            Pace::Schedule(cron) => {
                let taken = shifted(shifted(from, -self.offset), span + ROUNDING);
                let next = cron.next_after(taken).map(|firing| shifted(firing, self.offset));
                next.is_some_and(|next| elapsed(next, to) > span + slack)
            }
            pace => {
                distance
                    > span + self.polls.effective_interval(pace).map_or(slack, |interval| interval + ROUNDING)
            }
        }
    }
}
