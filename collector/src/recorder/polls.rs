//! When to poll.
//!
//! The API has no watch, and serves each sample until its next scrape. Polling at three quarters of that period
//! sees every sample for a third more requests, and needs no clock that agrees with the node's.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::settings::Pace;
use podmonitor_client::{Backoff, jitter};
use podmonitor_recording::time::elapsed;

use crate::metrics::Failure;

/// The shortest period that metrics-server allows, assumed until a sample tells the real one.
const ASSUMED_PERIOD: Duration = Duration::from_secs(10);
/// For a source that computes a new sample for each request, whose window says nothing of how often to ask.
pub const ON_DEMAND_PERIOD: Duration = Duration::from_secs(15);
/// Such a source takes a rate over at least this long.
const SHORTEST_RATE_WINDOW: Duration = Duration::from_mins(1);
/// Two polls this far apart can tell a periodic source from the other kind.
const TELLING_WAIT: Duration = Duration::from_millis(1250);
const SHORTEST_PERIOD: Duration = Duration::from_millis(500);
const LONGEST_PERIOD: Duration = Duration::from_mins(5);
/// The wait between two polls, as a share of the period.
const LEAST_PERCENT: u32 = 70;
const MOST_PERCENT: u32 = 80;
const BACKOFF_CEILING: Duration = Duration::from_secs(30);

/// All times are on the monotonic clock.
#[derive(Debug, Default)]
pub struct PollSchedule {
    windows: VecDeque<Duration>,
    /// The latest sample's time, and when it first came.
    last_seen: Option<(Timestamp, Duration)>,
    /// The same sample was served twice, over a second apart, which an on-demand source never does.
    periodic: bool,
    /// Samples in a row that came far closer together than their windows are long.
    overlaps: u32,
    earliest: Duration,
    /// When an interval wants its next sample.
    slot: Duration,
    /// A schedule has fired, and has not had its sample.
    due: bool,
    /// The shortest usual period since a poll came at a random time, so that this collector is not in step with others.
    spread_over: Duration,
    /// Polls in a row that brought no new sample.
    pub empty_polls: u32,
    backoff: Backoff,
    /// Why the polls fail, in the words of the first failure, so that one that lasts is logged only once.
    pub failure: Option<Failure>,
}

impl PollSchedule {
    /// How often the source publishes, as far as its windows tell. One long window, as after a missed scrape,
    /// does not slow the polls.
    pub fn period(&self) -> Duration {
        self.windows.back().map_or(ASSUMED_PERIOD, |latest| self.usual_period().min(*latest))
    }

    /// The median window, which one odd window does not move.
    pub fn usual_period(&self) -> Duration {
        let mut sorted = Vec::from(self.windows.clone());
        sorted.sort();
        sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(ASSUMED_PERIOD)
    }

    pub fn is_periodic(&self) -> bool {
        self.periodic
    }

    /// Whether two samples this far apart overlap as those of an on-demand source do.
    pub fn suggests_on_demand(&self, distance: Duration, window: Duration) -> bool {
        !self.periodic && window >= SHORTEST_RATE_WINDOW && distance < window / 2
    }

    /// Whether the source is known to compute a new sample for each request, as prometheus-adapter does.
    pub fn is_on_demand(&self) -> bool {
        !self.periodic && self.overlaps >= 2
    }

    pub fn failures(&self) -> u32 {
        self.backoff.failures()
    }

    /// The interval, unless it is so short that it means every sample.
    pub fn effective_interval(&self, pace: &Pace) -> Option<Duration> {
        let period = if self.periodic { self.period() } else { self.period().min(ON_DEMAND_PERIOD) };
        match pace {
            Pace::Interval(interval) if *interval > period + period / 10 => Some(*interval),
            _ => None,
        }
    }

    pub fn next_poll(&self, pace: &Pace) -> Option<Duration> {
        match pace {
            Pace::Schedule(_) => self.due.then_some(self.earliest),
            _ if self.effective_interval(pace).is_some() => Some(self.earliest.max(self.slot)),
            _ => Some(self.earliest),
        }
    }

    /// A new pod or a new pace wants its first sample at `slot`.
    pub fn restart(&mut self, slot: Duration) {
        (self.slot, self.due, self.empty_polls) = (slot, false, 0);
        self.poll_now();
    }

    /// Brings the next poll forward, unless the API is failing.
    pub fn poll_now(&mut self) {
        if self.failures() == 0 {
            self.earliest = Duration::ZERO;
        }
    }

    pub fn schedule_fired(&mut self) {
        self.due = true;
    }

    /// From a sample that was asked for at `sent`, and came at `received`.
    pub fn learn(&mut self, time: Timestamp, window: Option<Duration>, sent: Duration, received: Duration) {
        if let Some((_, first)) = self.last_seen.filter(|(last, _)| *last == time) {
            // Times are whole seconds, so two requests within one get the same time from any source.
            self.periodic |= sent.saturating_sub(first) > Duration::from_secs(1);
            return;
        }
        let distance = self.last_seen.replace((time, received)).map(|(last, _)| elapsed(last, time));
        let overlaps =
            distance.zip(window).is_some_and(|(distance, window)| self.suggests_on_demand(distance, window));
        self.overlaps = if overlaps { self.overlaps.saturating_add(1) } else { 0 };
        if let Some(window) = window {
            if self.windows.len() == 5 {
                self.windows.pop_front();
            }
            self.windows.push_back(window.clamp(SHORTEST_PERIOD, LONGEST_PERIOD));
        }
    }

    /// The poll that was sent at `sent` brought a new sample.
    pub fn took_sample(&mut self, sent: Duration, pace: &Pace) {
        if let Pace::Interval(interval) = pace {
            let on_time =
                sent.checked_sub(self.slot).is_some_and(|late| late < self.period().min(*interval / 2));
            self.slot = if on_time && !self.slot.is_zero() { self.slot } else { sent } + *interval;
        }
        (self.due, self.empty_polls, self.failure) = (false, 0, None);
        self.backoff.reset();
        // Collectors that start together all find their first sample at one scrape, and would stay in step for
        // many minutes. So the next poll comes anywhere within the usual wait. It does again once that has grown, as
        // after a new pod's first window.
        let period = self.usual_period();
        let may_be_in_step = period > self.spread_over + self.spread_over / 4;
        self.spread_over = if may_be_in_step { period } else { period.min(self.spread_over) };
        let least = if may_be_in_step { 5 } else { LEAST_PERCENT };
        self.earliest = sent + self.wait(pace, least);
    }

    pub fn found_nothing_new(&mut self, sent: Duration, pace: &Pace) {
        self.backoff.reset();
        let mut wait = self.wait(pace, LEAST_PERCENT);
        if self.windows.is_empty() {
            // The first sample is what someone is waiting to see, so the polls begin close together.
            wait = wait.min(Duration::from_millis(500) * (1 + self.empty_polls.min(100)));
        }
        (self.empty_polls, self.failure) = (self.empty_polls.saturating_add(1), None);
        self.earliest = sent + wait;
    }

    pub fn failed(&mut self, now: Duration, failure: Failure) {
        let wait = self.backoff.next_wait(self.period().min(BACKOFF_CEILING));
        let asked = failure.retry_after.map(|asked| jitter(asked.min(LONGEST_PERIOD), 100, 110));
        self.earliest = now + wait.max(asked.unwrap_or_default());
        if self.failure.as_ref().is_none_or(|first| first.reason != failure.reason) {
            self.failure = Some(failure);
        }
    }

    fn wait(&self, pace: &Pace, least_percent: u32) -> Duration {
        let wait = jitter(self.period(), least_percent, MOST_PERCENT);
        match pace {
            _ if self.periodic => wait,
            Pace::Interval(interval) if self.is_on_demand() => wait.min(ON_DEMAND_PERIOD).min(*interval),
            Pace::Interval(interval) => wait.min(ON_DEMAND_PERIOD).min(TELLING_WAIT.max(*interval)),
            _ => wait.min(ON_DEMAND_PERIOD),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which a collector polls a source that publishes every 15 s.
    fn polls(first_window: u64) -> Vec<u64> {
        let (mut schedule, mut last, mut seconds) = (PollSchedule::default(), None, Vec::new());
        while let Some(now) = schedule.next_poll(&Pace::EverySample).filter(|it| it.as_secs() < 200) {
            let scrape = now.as_secs() / 15;
            let window = Duration::from_secs(if scrape == 0 { first_window } else { 15 });
            schedule.learn(
                Timestamp::from_second(scrape.cast_signed() * 15).unwrap(),
                Some(window),
                now,
                now,
            );
            if last.replace(scrape) == Some(scrape) {
                schedule.found_nothing_new(now, &Pace::EverySample);
            } else {
                schedule.took_sample(now, &Pace::EverySample);
            }
            seconds.push(now.as_secs());
        }
        seconds
    }

    #[test]
    fn collectors_that_start_together_fall_out_of_step_however_short_the_first_window_is() {
        fastrand::seed(1);
        for first_window in [2, 5, 10, 15] {
            let all: Vec<_> = (0..1000).flat_map(|_| polls(first_window)).collect();
            let busiest = (60..200).map(|second| all.iter().filter(|it| **it == second).count()).max();
            // The mean is 89.
            assert!(busiest < Some(130), "{busiest:?} after a window of {first_window} s");
        }
    }
}
