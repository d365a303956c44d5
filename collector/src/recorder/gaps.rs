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

    /// The time before `until` in which samples were expected.
    pub fn span(&self, summary: &Summary, until: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let last = summary.last_sample.as_ref().map(|last| last.time);
        if self.is_continuous {
            return Some((last?, until));
        }
        // It is unknown when a first sample should come, so only the time lost to a failure counts.
        Some((last.max(summary.expected_since).max(summary.explained_until)?, until.min(self.failed_until?)))
    }

    /// A metrics server that was frozen comes back with a window that spans the outage. That covers CPU, but
    /// memory went unseen, so such a window is ignored.
    pub fn trusts_window(&self, period: Duration) -> bool {
        self.causes.get(&GapReason::MetricsUnavailable).is_none_or(|outage| *outage <= 2 * period)
    }
}

/// Whether a sample is missing between one at `from` and one at `to` that has this `window`, by the settings and by
/// how often the metrics API publishes. `offset` is the node's clock minus the collector's, on which a schedule runs.
pub fn lacks_a_sample(
    (from, to): (Timestamp, Timestamp),
    window: Option<Duration>,
    pace: &Pace,
    polls: &PollSchedule,
    offset: SignedDuration,
) -> bool {
    let (distance, span) = (elapsed(from, to), window.unwrap_or_default().max(polls.period()));
    let span = if polls.suggests_on_demand(distance, span) { ON_DEMAND_PERIOD } else { span };
    let slack = ROUNDING.max(span / 2);
    if let Pace::Schedule(cron) = pace {
        let taken = shifted(shifted(from, -offset), span + ROUNDING);
        let next = cron.next_after(taken).map(|firing| shifted(firing, offset));
        return next.is_some_and(|next| elapsed(next, to) > span + slack);
    }
    distance > span + polls.effective_interval(pace).map_or(slack, |interval| interval + ROUNDING)
}
