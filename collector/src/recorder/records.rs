use jiff::Timestamp;
use podmonitor_recording::{Event, EventKind, Record, Summary, Target};

/// The records that have been decided on, and their summary, which is up to date with each at once.
#[derive(Debug)]
pub struct Ledger {
    pub target: Target,
    pub summary: Summary,
    pub pending: Vec<Record>,
}

impl Ledger {
    pub fn add(&mut self, record: Record) {
        self.summary.add(&record);
        self.pending.push(record);
    }

    pub fn event(&mut self, time: Timestamp, container: Option<&str>, kind: EventKind) {
        let container = container.map(str::to_owned);
        self.add(Record::Event(Event { time, target: self.target.clone(), container, kind }));
    }
}
