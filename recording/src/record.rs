use crate::event::Event;
use crate::sample::{Sample, Target};

/// The version of the files' format, which `RecordingStarted` holds.
pub const FORMAT: u32 = 1;

/// What a collector records.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Sample(Target, Sample),
    Event(Event),
}

impl Record {
    pub fn event(&self) -> Option<&Event> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }
}
