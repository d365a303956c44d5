//! Passes each input to the part of the recorder that it is for, and records changes of the settings.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::conditions::FINISHED;
use podmonitor_api::duration;
use podmonitor_api::settings::{Pace, Settings};
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::Pacing;
use podmonitor_recording::time::{elapsed, shifted};
use podmonitor_recording::{EventKind, FORMAT, GapReason, Record, Summary};

use super::input::{FinishReason, Input, Now, Start};
use super::sampler::Sampler;
use super::status::{self, CollectorStatus};
use super::target::TargetState;
use crate::metrics::PollResult;

#[derive(Debug)]
pub struct Recorder {
    target: TargetState,
    sampler: Sampler,
}

impl Recorder {
    pub fn start(start: Start, now: Now) -> (Self, Vec<Record>) {
        let earlier = start.earlier.clone();
        let recording_id = start.new_id.clone();
        let mut sampler = Sampler::new(start, now);
        if sampler.records.summary.recording_id.is_none() {
            let version = env!("CARGO_PKG_VERSION").to_owned();
            sampler.record_now(EventKind::RecordingStarted { format: FORMAT, recording_id, version });
            if earlier.recording_id.is_some() && sampler.records.summary.samples == 0 {
                let from = sampler.clock.start_time.unwrap_or(now.wall).min(now.wall);
                sampler.record_now(EventKind::Gap { from, to: now.wall, reason: GapReason::RecordingLost });
            }
        }
        let finish = earlier.condition(FINISHED).and_then(|finished| finished.reason.parse().ok());
        let finish = finish.filter(|finish| *finish != FinishReason::DurationReached);
        let mut recorder = Self { target: TargetState { finish, ..TargetState::default() }, sampler };
        let records = recorder.step(Input::Tick, now);
        (recorder, records)
    }

    pub fn step(&mut self, input: Input, now: Now) -> Vec<Record> {
        self.sampler.clock.now = now;
        match input {
            Input::Settings(settings) => self.sampler.change_settings(*settings),
            Input::Pod(seen) => self.target.update(*seen, &mut self.sampler),
            Input::Suggestion(name) => self.target.suggestion = name,
            Input::Polled(sent, result) if self.still_wants(&result) => {
                self.sampler.handle_poll(sent, result, self.target.pod.as_ref());
            }
            Input::Events(all) => all.into_iter().for_each(|it| self.sampler.records.add(Record::Event(it))),
            Input::ScheduleFired if self.is_sampling() => self.sampler.polls.schedule_fired(),
            Input::Polled(..) | Input::ScheduleFired | Input::Tick => {}
        }
        self.record_settings(now);
        std::mem::take(&mut self.sampler.records.pending)
    }

    pub fn summary(&self) -> &Summary {
        &self.sampler.records.summary
    }

    pub fn status(&self) -> CollectorStatus {
        status::of(&self.target, &self.sampler, self.finish())
    }

    /// The time of this monitor's first sample.
    pub fn start_time(&self) -> Option<Timestamp> {
        self.sampler.clock.start_time
    }

    pub fn pod_is_absent(&self) -> bool {
        self.target.is_known && self.target.pod.is_none() && self.finish().is_none()
    }

    /// On the monotonic clock.
    pub fn next_poll(&self) -> Option<Duration> {
        self.sampler.polls.next_poll(&self.sampler.settings.pace).filter(|_| self.is_sampling())
    }

    /// How long until the monitor's duration is over.
    pub fn time_left(&self, now: Now) -> Option<Duration> {
        Some(elapsed(shifted(now.wall, self.sampler.clock.offset), self.sampler.end_time()?))
    }

    pub fn finish(&self) -> Option<FinishReason> {
        self.summary().pacing.expired.then_some(FinishReason::DurationReached).or(self.target.finish)
    }

    fn is_sampling(&self) -> bool {
        let is_running = self.target.pod.as_ref().is_some_and(Pod::is_running);
        is_running && !self.sampler.settings.suspend && self.finish().is_none()
    }

    /// Things may have changed while the poll was under way. The last sample of a pod that has just ended is kept.
    fn still_wants(&self, result: &PollResult) -> bool {
        match result {
            PollResult::Sample(_) => !self.summary().pacing.expired && !self.sampler.settings.suspend,
            _ => self.is_sampling(),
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
            let end = self.sampler.clock.node_time().min(self.sampler.end_time().unwrap_or(Timestamp::MAX));
            self.sampler.stop_expecting_samples(end);
            self.sampler.record_now(EventKind::SettingsChanged(pacing));
        }
    }
}
