use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::PodMonitorStatus;
use podmonitor_api::conditions::{FINISHED, condition, whole_seconds};
use podmonitor_api::settings::Settings;
use podmonitor_client::watch::Seen;
use podmonitor_collector::metrics::PollResult;
use podmonitor_collector::recorder::{Input, Now, Recorder, Start};
use podmonitor_recording::{GapReason, Record, Summary, Target};
use serde_json::{Value, json};

/// A recorder, its clocks, and all that it has recorded.
pub struct Harness {
    pub recorder: Recorder,
    pub records: Vec<Record>,
    pub epoch: Timestamp,
    pub mono: Duration,
    pub polls: usize,
    settings: Settings,
}

impl Harness {
    pub fn new(epoch: Timestamp, settings: Settings) -> Self {
        let (recorder, records) = start(
            &settings,
            Summary::default(),
            PodMonitorStatus::default(),
            Now { wall: epoch, mono: Duration::ZERO },
        );
        Self { recorder, records, epoch, mono: Duration::ZERO, polls: 0, settings }
    }

    pub fn now(&self) -> Now {
        Now { wall: self.epoch + Duration::from_secs(self.mono.as_secs()), mono: self.mono }
    }

    /// A new recorder, which knows only what the records and the status tell.
    pub fn restart(&mut self) {
        let mut summary = Summary::default();
        self.records.iter().for_each(|record| summary.add(record));
        let earlier = PodMonitorStatus {
            recording_id: summary.recording_id.clone(),
            start_time: self.recorder.start_time().map(whole_seconds),
            conditions: self.recorder.finish().iter().map(|it| condition(FINISHED, true, it, "")).collect(),
            ..PodMonitorStatus::default()
        };
        let (recorder, records) = start(&self.settings, summary, earlier, self.now());
        self.recorder = recorder;
        self.records.extend(records);
    }

    pub fn step(&mut self, input: Input) {
        self.records.extend(self.recorder.step(input, self.now()));
    }

    pub fn set(&mut self, settings: Settings) {
        self.settings = settings.clone();
        self.step(Input::Settings(Box::new(settings)));
    }

    pub fn see(&mut self, pod: &Value) {
        self.step(Input::Pod(Box::new(Seen::Present(serde_json::from_value(pod.clone()).unwrap()))));
    }

    pub fn answer(&mut self, (code, body): &(u16, Value)) {
        self.polls += 1;
        self.step(Input::Polled(self.mono, PollResult::from_http(*code, body.to_string().as_bytes(), None)));
    }

    /// Lets time pass until `second`, and answers each poll that the recorder asks for meanwhile.
    pub fn run_until(&mut self, second: u64, mut source: impl FnMut(Duration) -> (u16, Value)) {
        let end = Duration::from_secs(second);
        while let Some(due) = self.recorder.next_poll().map(|due| due.max(self.mono)).filter(|due| *due < end)
        {
            self.mono = due;
            self.answer(&source(due));
        }
        self.mono = end;
        self.step(Input::Tick);
    }

    pub fn rows(&self) -> Vec<String> {
        let samples = self.records.iter().filter_map(|record| {
            if let Record::Sample(target, sample) = record { Some(sample.rows(target)) } else { None }
        });
        samples.flatten().map(|row| row.cells().join(",")).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.records.iter().filter_map(Record::event).map(|event| json!(event));
        events.filter(|event| event["type"] == kind).collect()
    }

    /// These fields of each event of a type, joined by spaces, with times cut to the time of day.
    pub fn event_fields(&self, kind: &str, fields: &[&str]) -> Vec<String> {
        let show =
            |value: &Value| value.to_string().replace("2026-12-25T", "").replace("Z\"", "").replace('"', "");
        let line =
            |event: &Value| fields.iter().map(|field| show(&event[field])).collect::<Vec<_>>().join(" ");
        self.events(kind).iter().map(line).collect()
    }

    pub fn gaps(&self) -> Vec<String> {
        self.event_fields("Gap", &["from", "to", "reason"])
    }
}

fn start(
    settings: &Settings,
    summary: Summary,
    earlier: PodMonitorStatus,
    now: Now,
) -> (Recorder, Vec<Record>) {
    let target = Target { namespace: "default".into(), pod: "web".into() };
    let (settings, new_id, absence) = (settings.clone(), "id".into(), GapReason::CollectorDown);
    Recorder::start(Start { target, settings, summary, earlier, new_id, absence }, now)
}

pub fn no_sample() -> (u16, Value) {
    (404, json!({"message": "podmetrics.metrics.k8s.io \"default/web\" not found"}))
}
