//! What the answer to a poll adds to the recording: a sample, and the gap or clock step before it.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::time::{elapsed, shifted};
use podmonitor_recording::{EventKind, GapReason, Record, Sample};

use super::hole::{Blame, Promise};
use super::order::Order;
use super::sighting::Sighting;
use super::{Now, Recorder};
use crate::reply::{Answer, Reply};

/// How far samples may outrun the monotonic clock, beyond two periods, before it is their clock that jumped.
const STEP_MARGIN: Duration = Duration::from_mins(1);

impl Recorder {
    pub(super) fn hear(&mut self, sent: Duration, answer: Answer, now: Now) {
        let is_new = match answer {
            // Things changed while the poll was under way. A pod's last sample is welcome all the same.
            Answer::Sample(reply) if self.finish() == self.pod_finish && !self.settings.suspend => {
                self.consider(&reply, now)
            }
            Answer::Sample(_) => return,
            _ if !self.is_sampling() => return,
            Answer::Failure(failure) => {
                self.accuse(failure.kind.gap_reason(), now);
                self.cadence.failed(now.mono, failure.retry_after);
                // The first words stay, so that a failure that lasts is logged and written once.
                if self.poll_failure.as_ref().is_none_or(|first| first.kind != failure.kind) {
                    self.poll_failure = Some(failure);
                }
                return;
            }
            Answer::NoSample => false,
        };
        self.poll_failure = None;
        if is_new {
            self.last_answer = now.mono;
            self.cadence.took_sample(sent, &self.settings.pace);
        } else {
            self.accuse(GapReason::NoSample, now);
            self.cadence.found_nothing_new(sent, &self.settings.pace);
        }
    }

    pub(super) fn accuse(&mut self, reason: GapReason, now: Now) {
        self.blame.add(reason, now.mono.saturating_sub(self.last_answer), now.wall);
        self.last_answer = now.mono;
    }

    /// Samples stop being owed at `end`. If some were missing by then, that is a gap.
    pub(super) fn close_hole(&mut self, end: Timestamp, now: Now) {
        let summary = &self.ledger.summary;
        let pod_ran = summary.pod.as_ref().is_some_and(|pod| !pod.finished && !pod.deleted);
        // A sample is published up to a period after its time, and polled for up to a period after that.
        let settled =
            shifted(end, -jiff::SignedDuration::try_from(self.cadence.period()).unwrap_or_default());
        if pod_ran && !summary.pacing.suspend && !summary.pacing.expired && self.gap(settled, None).is_some()
        {
            self.note_gap(end, None, now);
        }
        self.continuous = false;
    }

    fn consider(&mut self, reply: &Reply, now: Now) -> bool {
        self.cadence.learn(reply.time, reply.window);
        let summary = &self.ledger.summary;
        let last = summary.last_sample.as_ref().map(|last| last.time);
        let pod_start = match &self.pod {
            Sighting::Present(pod) if summary.pod.as_ref().is_none_or(|pod| !pod.clock_stepped) => {
                pod.status.start_time
            }
            _ => None,
        };
        match self.sequence.place(reply, last, pod_start, self.cadence.period()) {
            Order::Next => self.take(reply, now),
            Order::Stale => false,
            Order::Repeat => {
                self.blame.forgive(self.cadence.period());
                self.complete_last_sample(reply);
                false
            }
            Order::SteppedBack { from, first } => {
                self.note_step(from, first.time, now);
                self.take(&first, now) | self.take(reply, now)
            }
        }
    }

    fn take(&mut self, reply: &Reply, now: Now) -> bool {
        let Sighting::Present(pod) = &self.pod else { return false };
        let sifted = self.sieve.sift(reply, pod, &self.settings.containers);
        for (container, reason) in sifted.newly_rejected {
            self.ledger.event(reply.time, Some(&container), EventKind::ReadingRejected { reason });
        }
        if sifted.readings.is_empty() {
            return false;
        }
        if let Some(from) = self.jumped_from(reply, now) {
            self.note_step(from, reply.time, now);
        }
        self.offset = reply.time.duration_since(now.wall);
        if self.end_time().is_some_and(|end| reply.time > end) {
            return false;
        }
        self.note_gap(reply.time, reply.window, now);
        self.add_sample(reply, sifted.readings);
        self.start_time.get_or_insert(reply.time);
        self.arrivals = [Some(now.mono), self.arrivals[0]];
        (self.continuous, self.maybe_torn, self.blame) = (true, false, Blame::default());
        true
    }

    fn add_sample(&mut self, reply: &Reply, readings: Vec<podmonitor_recording::Reading>) {
        let target = self.ledger.target.clone();
        self.ledger.add(Record::Sample(Sample { target, time: reply.time, window: reply.window, readings }));
    }

    fn complete_last_sample(&mut self, reply: &Reply) {
        let last = self.ledger.summary.last_sample.as_ref().filter(|_| std::mem::take(&mut self.maybe_torn));
        let (Some(last), Sighting::Present(pod)) = (last, &self.pod) else { return };
        let all = self.sieve.sift(reply, pod, &self.settings.containers).readings;
        if let Some(rest @ [_, ..]) = all.strip_prefix(&last.readings[..]) {
            self.add_sample(reply, rest.to_vec());
        }
    }

    /// The last sample's time, if this one is much further from it than the monotonic clock allows. The first
    /// sample that a collector sees may be of any age, so it proves nothing.
    fn jumped_from(&self, reply: &Reply, now: Now) -> Option<Timestamp> {
        let [Some(arrived), Some(_)] = self.arrivals else { return None };
        let last = self.ledger.summary.last_sample.as_ref()?.time;
        let possible = now.mono.saturating_sub(arrived) + 2 * self.cadence.period() + STEP_MARGIN;
        (elapsed(last, reply.time) > possible).then_some(last)
    }

    fn note_step(&mut self, from: Timestamp, to: Timestamp, now: Now) {
        self.ledger.event(now.wall, None, EventKind::ClockStepped { from, to });
        // The duration is real time, so its start moves with the clock.
        self.start_time = self.start_time.map(|start| shifted(start, to.duration_since(from)));
        (self.continuous, self.blame) = (false, Blame::default());
    }

    fn note_gap(&mut self, until: Timestamp, window: Option<Duration>, now: Now) {
        if let Some((from, to)) = self.gap(until, window) {
            self.ledger.event(now.wall, None, EventKind::Gap { from, to, reason: self.blame.reason() });
        }
    }

    fn gap(&self, until: Timestamp, window: Option<Duration>) -> Option<(Timestamp, Timestamp)> {
        let summary = &self.ledger.summary;
        let last = summary.last_sample.as_ref().map(|last| last.time);
        let (from, to) = if self.continuous {
            (last?, until)
        } else {
            // Nobody can say when a first sample is owed, so only the time lost to a failure counts.
            (
                last.max(summary.expected_since).max(summary.explained_until)?,
                until.min(self.blame.failed_until?),
            )
        };
        // A source that was frozen comes back with a window that spans the outage. That keeps CPU's mean, but
        // memory went unseen.
        let window = window.filter(|_| self.blame.outage() <= 2 * self.cadence.period());
        let promise = Promise { pace: &self.settings.pace, cadence: &self.cadence, offset: self.offset };
        // A kill between a gap and the sample that ends it leaves the first part of the hole told already.
        let untold = summary.explained_until.filter(|told| (from..=to).contains(told)).unwrap_or(from);
        (promise.is_broken(from, to, window) && untold < to).then_some((untold, to))
    }
}
