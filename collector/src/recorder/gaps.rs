//! Whether the time between two samples is a gap, and what is to blame for it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_api::settings::Pace;
use podmonitor_recording::GapReason;
use podmonitor_recording::time::{elapsed, shifted};

use super::cadence::{Cadence, ON_DEMAND_PERIOD};

/// Sample times are whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// What has gone wrong since the last sample, and for how long.
#[derive(Debug, Default)]
pub struct Blame {
    spans: BTreeMap<GapReason, Duration>,
    /// When a failure was last in the way, on the collector's clock.
    pub failed_until: Option<Timestamp>,
}

impl Blame {
    pub fn add(&mut self, reason: GapReason, span: Duration, now: Timestamp) {
        let total = self.spans.entry(reason).or_default();
        *total = total.saturating_add(span);
        if reason != GapReason::NoSample {
            self.failed_until = Some(now);
        }
    }

    /// The last sample is still the current one, so a restart or a blip before now has cost nothing.
    pub fn forgive(&mut self, period: Duration) {
        self.spans.retain(|reason, span| *reason != GapReason::CollectorDown && *span > period);
    }

    /// For how long the metrics API was down.
    pub fn outage(&self) -> Duration {
        self.spans.get(&GapReason::MetricsUnavailable).copied().unwrap_or_default()
    }

    /// The cause that lasted longest. An API without a sample counts for little: it follows every outage.
    pub fn reason(&self) -> GapReason {
        let weight =
            |reason: GapReason, span: Duration| if reason == GapReason::NoSample { span / 16 } else { span };
        let gravest = self.spans.iter().max_by_key(|(reason, span)| weight(**reason, **span));
        gravest.map_or(GapReason::NoSample, |(reason, _)| *reason)
    }
}

/// What the settings and the source promise about the time between two samples.
pub struct Promise<'a> {
    pub pace: &'a Pace,
    pub cadence: &'a Cadence,
    /// The samples' clock minus the collector's, on which a schedule runs.
    pub offset: SignedDuration,
}

impl Promise<'_> {
    /// Whether a sample is missing between one at `from` and one at `to` that has this `window`.
    pub fn is_broken(&self, from: Timestamp, to: Timestamp, window: Option<Duration>) -> bool {
        let (hole, span) = (elapsed(from, to), window.unwrap_or_default().max(self.cadence.period()));
        let slack = ROUNDING.max(span / 2);
        // Windows that overlap come from a source that computes on demand.
        let on_demand = !self.cadence.is_periodic() && hole + slack < span;
        let (span, slack) = if on_demand { (ON_DEMAND_PERIOD, ON_DEMAND_PERIOD / 2) } else { (span, slack) };
        match self.pace {
            Pace::Schedule(cron) => {
                let taken = shifted(shifted(from, -self.offset), span + ROUNDING);
                let next = cron.next_after(taken).map(|firing| shifted(firing, self.offset));
                next.is_some_and(|next| elapsed(next, to) > span + slack)
            }
            pace => hole > span + self.cadence.thinning(pace).map_or(slack, |interval| interval + ROUNDING),
        }
    }
}
