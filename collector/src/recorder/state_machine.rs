//! Passes each input to the part of the recorder that it is for, and records changes of the settings.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::duration;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_recording::event::Pacing;
use podmonitor_recording::time::elapsed;
use podmonitor_recording::{Event, EventKind, FORMAT, GapReason, Record, Summary};

use super::input::{FinishReason, Input, Now, SavedStatus, Start};
use super::records::RecordBuffer;
use super::sampler::Sampler;
use super::status::{CollectorStatus, Situation};
use super::target::{PodState, TargetState};
use crate::metrics::PollResult;

#[derive(Debug)]
pub struct Recorder {
    records: RecordBuffer,
    target: TargetState,
    sampler: Sampler,
}

impl Recorder {
    pub fn start(start: Start, now: Now) -> (Self, Vec<Record>) {
        let Start { target, settings, summary, earlier: saved, new_id, absence } = start;
        let mut recorder = Self {
            target: TargetState::new(saved.finish),
            sampler: Sampler::new(settings, &summary, saved.start_time, absence, now),
            records: RecordBuffer { target, summary, pending: Vec::new() },
        };
        if recorder.records.summary.recording_id.is_none() {
            recorder.begin_recording(new_id, &saved, now);
        }
        let records = recorder.step(Input::Tick, now);
        (recorder, records)
    }

    pub fn step(&mut self, input: Input, now: Now) -> Vec<Record> {
        match input {
            Input::Settings(settings) => self.sampler.change_settings(*settings, &mut self.records, now),
            Input::Pod(seen) => self.target.update(seen, &mut self.sampler, &mut self.records, now),
            Input::Suggestion(name) => self.target.suggest(name),
            Input::Polled(sent, result) if self.still_wants(&result) => {
                self.sampler.handle_poll(sent, result, self.target.pod.present(), &mut self.records, now);
            }
            Input::ScheduleFired if self.is_sampling() => self.sampler.polls.schedule_fired(),
            Input::Polled(..) | Input::ScheduleFired | Input::Tick => {}
        }
        self.record_settings(now);
        std::mem::take(&mut self.records.pending)
    }

    /// Adds events that were found outside the recorder.
    pub(crate) fn add(&mut self, events: Vec<Event>) -> Vec<Record> {
        for event in events {
            self.records.add(Record::Event(event));
        }
        std::mem::take(&mut self.records.pending)
    }

    pub fn summary(&self) -> &Summary {
        &self.records.summary
    }

    pub fn status(&self) -> CollectorStatus {
        let Self { records, target, sampler } = self;
        Situation { records, target, sampler, finish: self.finish() }.status()
    }

    /// The time of this monitor's first sample.
    pub fn start_time(&self) -> Option<Timestamp> {
        self.sampler.clock.start_time
    }

    pub fn pod_is_absent(&self) -> bool {
        matches!(self.target.pod, PodState::Absent { .. }) && self.finish().is_none()
    }

    /// On the monotonic clock.
    pub fn next_poll(&self) -> Option<Duration> {
        self.sampler.polls.next_poll(&self.sampler.settings.pace).filter(|_| self.is_sampling())
    }

    /// How long until the monitor's duration is over.
    pub fn time_left(&self, now: Now) -> Option<Duration> {
        Some(elapsed(self.sampler.clock.node_time(now), self.sampler.end_time()?))
    }

    pub fn finish(&self) -> Option<FinishReason> {
        self.summary().pacing.expired.then_some(FinishReason::DurationReached).or(self.target.finish)
    }

    fn is_sampling(&self) -> bool {
        self.target.pod.is_running() && !self.sampler.settings.suspend && self.finish().is_none()
    }

    /// Things may have changed while the poll was under way. The last sample of a pod that has just ended is kept.
    fn still_wants(&self, result: &PollResult) -> bool {
        match result {
            PollResult::Sample(_) => !self.summary().pacing.expired && !self.sampler.settings.suspend,
            _ => self.is_sampling(),
        }
    }

    fn begin_recording(&mut self, recording_id: String, saved: &SavedStatus, now: Now) {
        let version = env!("CARGO_PKG_VERSION").to_owned();
        self.records.event(
            now.wall,
            None,
            EventKind::RecordingStarted { format: FORMAT, recording_id, version },
        );
        if saved.recording_id.is_some() && self.summary().samples == 0 {
            let from = saved.start_time.unwrap_or(now.wall).min(now.wall);
            let gap = EventKind::Gap { from, to: now.wall, reason: GapReason::RecordingLost };
            self.records.event(now.wall, None, gap);
        }
    }

    /// Records the settings that decide which samples are taken, if they differ from the last recorded ones.
    fn record_settings(&mut self, now: Now) {
        let Settings { pace, suspend, .. } = &self.sampler.settings;
        let expired = self.time_left(now).is_some_and(|left| left.is_zero());
        let mut pacing = Pacing { suspend: *suspend, expired, ..Pacing::default() };
        match pace {
            Pace::EverySample => {}
            Pace::Interval(interval) => pacing.interval = Some(duration::format(*interval)),
            Pace::Schedule(cron) => {
                (pacing.schedule, pacing.time_zone) =
                    (Some(cron.as_str().into()), Some(cron.zone_name().into()));
            }
        }
        if pacing != self.summary().pacing {
            let end =
                self.sampler.clock.node_time(now).min(self.sampler.end_time().unwrap_or(Timestamp::MAX));
            self.sampler.stop_expecting_samples(end, &mut self.records, now);
            self.records.event(now.wall, None, EventKind::SettingsChanged(pacing));
        }
    }
}
