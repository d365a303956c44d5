//! The collector's decisions: `(state, poll result | pod change | spec change) -> records`. No I/O, and no clock
//! but the one that is passed in.

mod cadence;
mod hole;
mod ledger;
mod lifecycle;
mod order;
mod readings;
mod sampling;
mod sighting;
mod standing;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_api::duration;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::watch::{Seen, WatchFailure};
use podmonitor_recording::event::Pacing;
use podmonitor_recording::time::{elapsed, shifted};
use podmonitor_recording::{Event, EventKind, FORMAT, GapReason, Record, Summary, Target};

use self::cadence::Cadence;
use self::hole::Blame;
use self::ledger::Ledger;
pub use self::lifecycle::unrecorded_events;
use self::order::Sequence;
use self::readings::Sieve;
use self::sighting::Sighting;
pub use self::standing::Standing;
use crate::pod::Pod;
use crate::reply::{Answer, Failure};

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// In whole seconds.
    pub wall: Timestamp,
    /// Since the collector started. Only this clock measures how long something took.
    pub mono: Duration,
}

#[derive(Debug)]
pub enum Input {
    Settings(Box<Settings>),
    Pod(Seen<Box<Pod>>),
    /// A pod with a name like the missing one's.
    Suggestion(Option<String>),
    /// The answer to the poll that was sent at that monotonic time.
    Polled(Duration, Answer),
    ScheduleFired,
    Tick,
}

/// What the monitor's status remembers, which outlives the volume.
#[derive(Clone, Debug, Default)]
pub struct Earlier {
    pub recording_id: Option<String>,
    pub start_time: Option<Timestamp>,
    /// How the pod ended, if it did.
    pub finish: Option<Finish>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    PodSucceeded,
    PodFailed,
    DurationReached,
}

/// What a recorder starts from.
#[derive(Debug)]
pub struct Start {
    pub target: Target,
    pub settings: Settings,
    /// Of the recording on the volume.
    pub summary: Summary,
    pub earlier: Earlier,
    /// For a new recording, if there is none to go on with.
    pub new_id: String,
    /// Why nothing was recorded since the last sample.
    pub absence: GapReason,
}

#[derive(Debug)]
pub struct Recorder {
    ledger: Ledger,
    settings: Settings,
    pod: Sighting,
    cadence: Cadence,
    sequence: Sequence,
    sieve: Sieve,
    blame: Blame,
    /// The last sample is of this pod under these settings, so the next one is owed on time.
    continuous: bool,
    /// The last sample was found on the volume, where a power cut may have left only its first rows.
    maybe_torn: bool,
    /// When the last two new samples arrived, the latest first.
    arrivals: [Option<Duration>; 2],
    last_answer: Duration,
    /// The samples' clock minus the collector's, less the age of the last sample when it arrived.
    offset: SignedDuration,
    start_time: Option<Timestamp>,
    /// Stays after the pod is deleted, until another takes its name.
    pod_finish: Option<Finish>,
    poll_failure: Option<Failure>,
    watch_failure: Option<WatchFailure>,
}

impl Recorder {
    pub fn start(start: Start, now: Now) -> (Self, Vec<Record>) {
        let Start { target, settings, summary, earlier, new_id, absence } = start;
        let last = summary.last_sample.as_ref().map(|last| (last.time, last.window));
        let excused = summary.expected_since.max(summary.explained_until);
        let mut recorder = Self {
            continuous: last.is_some_and(|(time, _)| Some(time) >= summary.expected_since),
            maybe_torn: last.is_some(),
            ledger: Ledger { target, summary, pending: Vec::new() },
            settings,
            pod: Sighting::NotYet,
            cadence: Cadence::default(),
            sequence: Sequence::default(),
            sieve: Sieve::default(),
            blame: Blame::default(),
            arrivals: [None; 2],
            last_answer: now.mono,
            offset: SignedDuration::ZERO,
            start_time: earlier.start_time,
            pod_finish: earlier.finish.filter(|finish| *finish != Finish::DurationReached),
            poll_failure: None,
            watch_failure: None,
        };
        if let Some(since) = last.map(|(time, _)| time).max(excused) {
            recorder.blame.add(absence, elapsed(since, now.wall), now.wall);
        }
        if let Some((time, window)) = last {
            recorder.cadence.learn(time, window);
            if let Pace::Interval(interval) = recorder.settings.pace {
                recorder.cadence.start_over(now.mono + interval.saturating_sub(elapsed(time, now.wall)));
            }
        }
        if recorder.ledger.summary.recording_id.is_none() {
            recorder.begin_recording(new_id, &earlier, now);
        }
        let records = recorder.step(Input::Tick, now);
        (recorder, records)
    }

    pub fn step(&mut self, input: Input, now: Now) -> Vec<Record> {
        match input {
            Input::Settings(settings) => self.change_settings(*settings, now),
            Input::Pod(seen) => self.see(seen, now),
            Input::Suggestion(name) => {
                if let Sighting::Absent { suggestion } = &mut self.pod {
                    *suggestion = name;
                }
            }
            Input::Polled(sent, answer) => self.hear(sent, answer, now),
            Input::ScheduleFired if self.is_sampling() => self.cadence.schedule_fired(),
            Input::ScheduleFired | Input::Tick => {}
        }
        self.note_pacing(now);
        std::mem::take(&mut self.ledger.pending)
    }

    /// Adds events that were found outside the recorder.
    pub(crate) fn add(&mut self, events: Vec<Event>) -> Vec<Record> {
        for event in events {
            self.ledger.add(Record::Event(event));
        }
        std::mem::take(&mut self.ledger.pending)
    }

    pub fn summary(&self) -> &Summary {
        &self.ledger.summary
    }

    /// The time of this monitor's first sample.
    pub fn start_time(&self) -> Option<Timestamp> {
        self.start_time
    }

    pub fn pod_is_absent(&self) -> bool {
        matches!(self.pod, Sighting::Absent { .. }) && self.finish().is_none()
    }

    /// On the monotonic clock.
    pub fn next_poll(&self) -> Option<Duration> {
        self.cadence.next_poll(&self.settings.pace).filter(|_| self.is_sampling())
    }

    /// How long until the monitor's duration is over.
    pub fn time_left(&self, now: Now) -> Option<Duration> {
        Some(elapsed(self.source_time(now), self.end_time()?))
    }

    pub fn finish(&self) -> Option<Finish> {
        self.ledger.summary.pacing.expired.then_some(Finish::DurationReached).or(self.pod_finish)
    }

    fn is_sampling(&self) -> bool {
        matches!(&self.pod, Sighting::Present(pod) if pod.is_running())
            && !self.settings.suspend
            && self.finish().is_none()
    }

    fn end_time(&self) -> Option<Timestamp> {
        Some(shifted(self.start_time?, self.settings.duration?))
    }

    fn source_time(&self, now: Now) -> Timestamp {
        shifted(now.wall, self.offset)
    }

    fn begin_recording(&mut self, recording_id: String, earlier: &Earlier, now: Now) {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        self.ledger.event(
            now.wall,
            None,
            EventKind::RecordingStarted { format: FORMAT, recording_id, version },
        );
        if earlier.recording_id.is_some() && self.ledger.summary.samples == 0 {
            let from = earlier.start_time.unwrap_or(now.wall).min(now.wall);
            self.ledger.event(
                now.wall,
                None,
                EventKind::Gap { from, to: now.wall, reason: GapReason::RecordingLost },
            );
        }
    }

    fn change_settings(&mut self, settings: Settings, now: Now) {
        if (&settings.pace, settings.suspend) != (&self.settings.pace, self.settings.suspend) {
            // By the promise of the old settings.
            self.close_hole(self.source_time(now), now);
            self.cadence.start_over(Duration::ZERO);
        }
        self.settings = settings;
    }

    fn note_pacing(&mut self, now: Now) {
        let (suspend, expired) =
            (self.settings.suspend, self.time_left(now).is_some_and(|left| left.is_zero()));
        let mut pacing = Pacing { suspend, expired, ..Pacing::default() };
        match &self.settings.pace {
            Pace::EverySample => {}
            Pace::Interval(interval) => pacing.interval = Some(duration::format(*interval)),
            Pace::Schedule(cron) => {
                (pacing.schedule, pacing.time_zone) =
                    (Some(cron.as_str().into()), Some(cron.zone_name().into()));
            }
        }
        if pacing != self.ledger.summary.pacing {
            self.close_hole(self.source_time(now).min(self.end_time().unwrap_or(Timestamp::MAX)), now);
            self.ledger.event(now.wall, None, EventKind::SettingsChanged(pacing));
        }
    }
}
