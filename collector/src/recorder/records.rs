use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::{Event, EventKind, Reading, Record, Sample, Summary, Target};

/// The records that wait to be written, and the summary of the whole recording including them.
#[derive(Debug)]
pub struct RecordBuffer {
    pub target: Target,
    pub summary: Summary,
    pub pending: Vec<Record>,
}

impl RecordBuffer {
    pub fn add(&mut self, record: Record) {
        self.summary.add(&record);
        self.pending.push(record);
    }

    pub fn sample(&mut self, time: Timestamp, window: Option<Duration>, readings: Vec<Reading>) {
        self.add(Record::Sample(self.target.clone(), Sample { time, window, readings }));
    }

    pub fn event(&mut self, time: Timestamp, container: Option<&str>, kind: EventKind) {
        let container = container.map(str::to_owned);
        self.add(Record::Event(Event { time, target: self.target.clone(), container, kind }));
    }
}
