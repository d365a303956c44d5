//! Turns the result of each poll into a sample, and the gap or the jump of the clock before it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::pod::Pod;
use podmonitor_recording::time::{elapsed, shifted};
use podmonitor_recording::{EventKind, GapReason, Summary};

use super::clock::NodeClock;
use super::filter::ReadingFilter;
use super::gaps::{GapTracker, lacks_a_sample};
use super::input::{Now, Start};
use super::order::{Order, SampleOrder};
use super::polls::PollSchedule;
use super::records::RecordBuffer;
use crate::metrics::{PodSample, PollResult};

#[derive(Debug)]
pub struct Sampler {
    pub records: RecordBuffer,
    pub settings: Settings,
    pub polls: PollSchedule,
    pub gaps: GapTracker,
    pub clock: NodeClock,
    order: SampleOrder,
    filter: ReadingFilter,
    /// The last sample was read back from the volume, where a power cut may have left only its first rows.
    last_may_be_partial: bool,
}

impl Sampler {
    pub fn new(Start { target, settings, summary, earlier, absence, .. }: Start, now: Now) -> Self {
        let mut polls = PollSchedule::default();
        if let Some(last) = &summary.last_sample {
            polls.learn(last.time, last.window, now.mono, now.mono);
            if let Pace::Interval(interval) = settings.pace {
                polls.restart(now.mono + interval.saturating_sub(elapsed(last.time, now.wall)));
            }
        }
        Self {
            settings,
            polls,
            gaps: GapTracker::new(&summary, absence, now),
            clock: NodeClock::new(earlier.start_time.map(|time| time.0), now),
            order: SampleOrder::default(),
            filter: ReadingFilter::default(),
            last_may_be_partial: summary.last_sample.is_some(),
            records: RecordBuffer { target, summary, pending: Vec::new() },
        }
    }

    /// When the monitor's duration is over, on the node's clock.
    pub fn end_time(&self) -> Option<Timestamp> {
        Some(shifted(self.clock.start_time?, self.settings.duration?))
    }

    pub fn change_settings(&mut self, settings: Settings) {
        if (&settings.pace, settings.suspend) != (&self.settings.pace, self.settings.suspend) {
            // The time up to now is judged by the old settings.
            self.stop_expecting_samples(self.clock.node_time());
            self.polls.restart(Duration::ZERO);
        }
        self.settings = settings;
    }

    pub fn handle_poll(&mut self, sent: Duration, result: PollResult, pod: Option<&Pod>) {
        let now = self.clock.now;
        let is_new = match result {
            PollResult::Sample(sample) => {
                self.polls.learn(sample.time, sample.window, sent, now.mono);
                self.handle_sample(&sample, pod)
            }
            // When its Prometheus is down, prometheus-adapter answers as if the pod were unknown.
            PollResult::NoSample
                if self.polls.is_on_demand() && self.gaps.is_continuous && pod.is_some_and(Pod::is_up) =>
            {
                let detail =
                    "it has lost a running pod, as prometheus-adapter does when its Prometheus is down";
                return self.handle_poll(sent, PollResult::unavailable(detail), pod);
            }
            PollResult::NoSample => false,
            PollResult::Failure(failure) => {
                self.gaps.count_time(failure.reason, now);
                return self.polls.failed(now.mono, failure);
            }
        };
        if is_new {
            self.gaps.skip_time(now);
            self.polls.took_sample(sent, &self.settings.pace);
        } else {
            self.gaps.count_time(GapReason::NoSample, now);
            self.polls.found_nothing_new(sent, &self.settings.pace);
        }
    }

    /// No sample is expected after `end`. If some were missing by then, that is a gap.
    pub fn stop_expecting_samples(&mut self, end: Timestamp) {
        let Summary { pod, pacing, .. } = &self.records.summary;
        let was_sampling = pod.as_ref().is_some_and(|pod| !pod.finished && !pod.deleted)
            && !pacing.suspend
            && !pacing.expired;
        // A sample is published up to a period after its time, and polled up to a period after that.
        let due_by = shifted(end, -SignedDuration::try_from(self.polls.period()).unwrap_or_default());
        if was_sampling && self.find_gap(due_by, None).is_some() {
            self.record_gap(end, None);
        }
        self.gaps.is_continuous = false;
    }

    /// Returns whether a new sample was recorded.
    fn handle_sample(&mut self, sample: &PodSample, pod: Option<&Pod>) -> bool {
        let last = self.records.summary.last_sample.as_ref().map(|last| last.time);
        let has_jumped = self.records.summary.pod.as_ref().is_some_and(|pod| pod.clock_stepped);
        let pod_start = pod.filter(|_| !has_jumped).and_then(|pod| pod.status.start_time);
        match self.order.place(sample, last, pod_start, self.polls.period()) {
            Order::Next => self.record_sample(sample, pod),
            Order::Stale => false,
            Order::Repeat => {
                self.gaps.forget_harmless_failures(self.polls.period());
                self.complete_last_sample(sample, pod);
                false
            }
            Order::SteppedBack { from, first } => {
                self.record_jump(from, first.time);
                self.record_sample(&first, pod) | self.record_sample(sample, pod)
            }
        }
    }

    fn record_sample(&mut self, sample: &PodSample, pod: Option<&Pod>) -> bool {
        let Some(pod) = pod else { return false };
        let (readings, rejected) = self.filter.apply(sample, pod, &self.settings.containers);
        for (container, reason) in rejected {
            self.records.event(sample.time, Some(&container), EventKind::ReadingRejected { reason });
        }
        if readings.is_empty() {
            return false;
        }
        if let Some(last) = self.records.summary.last_sample.as_ref().map(|last| last.time)
            && self.clock.has_jumped_forward(last, sample.time, self.polls.period())
        {
            self.record_jump(last, sample.time);
        }
        self.clock.offset = sample.time.duration_since(self.clock.now.wall);
        if self.end_time().is_some_and(|end| sample.time > end) {
            return false;
        }
        self.record_gap(sample.time, sample.window);
        self.records.sample(sample.time, sample.window, readings);
        self.clock.sample_recorded(sample.time);
        self.gaps.reset(true);
        self.last_may_be_partial = false;
        true
    }

    fn complete_last_sample(&mut self, sample: &PodSample, pod: Option<&Pod>) {
        let may_be_partial = std::mem::take(&mut self.last_may_be_partial);
        let (true, Some(last), Some(pod)) = (may_be_partial, &self.records.summary.last_sample, pod) else {
            return;
        };
        let (all, _) = self.filter.apply(sample, pod, &self.settings.containers);
        if let Some(rest @ [_, ..]) = all.strip_prefix(&last.readings[..]) {
            self.records.sample(sample.time, sample.window, rest.to_vec());
        }
    }

    fn record_jump(&mut self, from: Timestamp, to: Timestamp) {
        self.record_now(EventKind::ClockStepped { from, to });
        self.clock.jump(from, to);
        self.gaps.reset(false);
    }

    fn record_gap(&mut self, until: Timestamp, window: Option<Duration>) {
        if let Some((from, to)) = self.find_gap(until, window) {
            self.record_now(EventKind::Gap { from, to, reason: self.gaps.cause() });
        }
    }

    /// The start and the end of the gap before `until`, if there is one. `window` is that of the sample at `until`.
    fn find_gap(&self, until: Timestamp, window: Option<Duration>) -> Option<(Timestamp, Timestamp)> {
        let summary = &self.records.summary;
        let (from, to) = self.gaps.span(summary, until)?;
        let window = window.filter(|_| self.gaps.trusts_window(self.polls.period()));
        let is_gap = lacks_a_sample((from, to), window, &self.settings.pace, &self.polls, self.clock.offset);
        // If the collector was killed between writing a gap and the sample after it, that part is recorded already.
        let start = summary.explained_until.filter(|recorded| (from..=to).contains(recorded)).unwrap_or(from);
        (is_gap && start < to).then_some((start, to))
    }

    /// For an event of the whole pod, at the collector's time.
    pub fn record_now(&mut self, kind: EventKind) {
        self.records.event(self.clock.now.wall, None, kind);
    }
}
