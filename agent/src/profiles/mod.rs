//! Keeps the UsageProfile of each workload that has a pod on the node.
//!
//! [`lookup`] finds each pod's workload, and [`gather`] turns new readings into parts of its profile. An [`outbox`] holds
//! each workload's until they are due or are [`news`], a [`delivery`] merges them into the stored profile exactly once,
//! and [`write`] talks to the API server.

mod delivery;
mod gather;
mod lookup;
mod news;
mod outbox;
mod schedule;
mod write;

pub use self::schedule::Profiles;
