//! A recording: its samples and events, the exact quantities in them, and the files that hold them.
//!
//! This crate knows nothing of Kubernetes' API. `docs/formats.md` describes the files.

mod checkpoint;
pub mod event;
pub mod evidence;
mod journal;
pub mod layout;
pub mod lines;
pub mod quantity;
pub mod sample;
pub mod statistics;
mod store;
pub mod summary;
pub mod text;
pub mod time;
pub mod volume;

pub use checkpoint::Checkpoint;
pub use event::{Event, EventKind, GapReason};
pub use quantity::{Bytes, Nanocores};
pub use sample::{Reading, Row, Sample, Target};
pub use store::{Limits, OpenError, Store, Surplus};
pub use summary::Summary;

/// The version of the files' format, which `RecordingStarted` holds.
pub const FORMAT: u32 = 1;

/// What a collector records.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Sample(Sample),
    Event(Event),
}
