//! What is recorded: samples, events and profiles, the exact quantities in them, and the files that hold them.
//!
//! This crate knows nothing of Kubernetes' API. `docs/formats.md` describes the files.

mod checkpoint;
pub mod description;
mod error;
pub mod event;
mod journal;
pub mod kernel;
pub mod layout;
pub mod lines;
pub mod object_name;
pub mod profile;
pub mod program;
pub mod quantity;
mod record;
pub mod sample;
mod store;
pub mod summary;
pub mod text;
pub mod time;
pub mod volume;

pub use checkpoint::Checkpoint;
pub use error::OpenError;
pub use event::{Event, EventKind, GapReason};
pub use object_name::ObjectName;
pub use quantity::{Bytes, Nanocores};
pub use record::{FORMAT, Record};
pub use sample::{Reading, Row, Sample, Target};
pub use store::{Limits, Store};
pub use summary::Summary;
