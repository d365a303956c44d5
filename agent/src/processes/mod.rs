//! Learns each container's runtime, declared sizes and largest processes from the node's `/proc`.
//!
//! It has a thread of its own, which the sampler never waits for. The [`schedule`] says which containers are worth a
//! look, the [`table`] knows their processes, and [`files`] reads them.

mod files;
mod schedule;
mod table;

pub use self::schedule::{wake_if_due, watch};
