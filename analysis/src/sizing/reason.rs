//! Why a figure is missing, or is not what the use alone would give.

use std::fmt;

use podmonitor_recording::Bytes;

use super::history::Doubt;
use crate::program::Capacity;
use crate::readings::{float, growth};
use crate::wording::duration;

/// It shows as words that follow a colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum NoFigure {
    #[strum(to_string = "a newer pod no longer has this container")]
    Gone,
    #[strum(to_string = "too little of it was seen")]
    TooLittle,
    #[strum(
        to_string = "all its readings are zero, as in a sandbox such as gVisor, so what it uses is unknown"
    )]
    AllZero,
    #[strum(transparent)]
    Leak(Leak),
    #[strum(to_string = "it was OOM killed, and no sample of that run shows how much it needed. \
        Run it once with a far higher limit")]
    KilledUnsampled,
    #[strum(to_string = "it was OOM killed far below its limit. \
        Find out whose limit was hit before you change this one")]
    KilledFarBelowLimit,
    #[strum(to_string = "no sample came close to what it needed at its OOM kill. \
        Run it once with a far higher limit, or find the allocation")]
    KilledSuddenly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leak {
    pub is_of_files: bool,
    pub per_hour: Option<Bytes>,
    pub limit: Option<Bytes>,
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_of_files { "find what writes the files in memory" } else { "find the leak" })?;
        let Some(rate) = self.per_hour.map(|rate| float(rate.0) / 3600.0) else { return Ok(()) };
        write!(f, ". It grows by about {}", growth::rate(rate))?;
        let Some(limit) = self.limit else { return Ok(()) };
        write!(f, ", so twice its limit would last only {} longer", duration(growth::time_for(rate, limit)))
    }
}

/// Why a memory limit does not fall to the need, or none is set. It shows as words that follow "because".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kept {
    #[strum(to_string = "page cache may hide a spike below its high-water mark of {0}")]
    Mark(Bytes),
    #[strum(to_string = "the page cache that it uses takes its working set to {0}")]
    CacheInUse(Bytes),
    #[strum(to_string = "it needs that much at the size that its template declares")]
    Declared,
    #[strum(to_string = "only --lower-limits lowers a limit or sets a first one")]
    NotAsked,
    #[strum(transparent)]
    Doubt(Doubt),
    #[strum(to_string = "its memory was still growing")]
    Growing,
    #[strum(to_string = "an OOM kill shows only the least that it needs")]
    Killed,
    #[strum(to_string = "it sizes its memory by {0}")]
    SizesItself(&'static str),
}

/// Why a memory request does not fall to its use. It shows as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Floor {
    #[strum(
        to_string = "The page cache that it uses takes its working set to {0}. The kubelet evicts by that, so its \
        request does not fall below it."
    )]
    CacheInUse(Bytes),
    #[strum(to_string = "{0}, so its request does not fall below that.")]
    Declared(Capacity),
    #[strum(
        to_string = "It is a cache or a database of unknown size, which may still fill, so its request does not fall. \
        Declare the size in its arguments."
    )]
    UnknownSize,
}
