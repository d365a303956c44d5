//! What each container of a recording used, and how much of its time is covered.

pub(crate) mod container;
pub mod coverage;
pub mod kernel;
pub(crate) mod statistics;
pub mod totals;
