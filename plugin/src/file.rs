//! One file of a recording, on its way from where it was fetched to the parser.

use std::io::Read;

use anyhow::Result;
use podmonitor_recording::layout::{CHECKPOINT, Series};

/// What a file of a recording holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Samples or kernel readings. Its header says which.
    Table,
    Events,
    Checkpoint,
}

impl Kind {
    /// Only these names count, and none of them can lead out of a folder.
    pub fn of(name: &str) -> Option<Self> {
        match Series::of(name) {
            Some(Series::Usage | Series::Kernel) => Some(Self::Table),
            Some(Series::Events) => Some(Self::Events),
            None => (name == CHECKPOINT).then_some(Self::Checkpoint),
        }
    }
}

pub struct File<'a> {
    /// Its name in a recording's folder.
    pub name: &'a str,
    /// How a message refers to it.
    pub label: String,
    pub kind: Kind,
    pub content: &'a mut dyn Read,
}

pub type VisitFile<'a> = &'a mut dyn FnMut(File<'_>) -> Result<()>;
