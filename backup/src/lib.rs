//! Backups of a recording in S3: making, finding, checking, reading and pruning them.
//!
//! Invariants:
//! - A backup counts only once its manifest is there, and that is written after its objects have been read back.
//! - Nothing is deleted before a newer backup of the same schedule and recording has been checked.
//! - Memory is bounded by one object, whatever the recording's size.

mod access;
mod bucket;
mod catalog;
mod error;
mod manifest;
mod restore;
mod run;
#[cfg(test)]
mod run_tests;
mod snapshot;
mod upload;

pub use bucket::Bucket;
pub use catalog::Backup;
pub use error::Error;
pub use manifest::{Identity, Manifest};
pub use run::{Outcome, back_up};
pub use snapshot::Snapshot;
