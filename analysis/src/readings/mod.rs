//! Readings over time, and the arithmetic on them.

pub(crate) mod growth;
pub(crate) mod mean;
pub mod metric;
pub(crate) mod percentile;
pub(crate) mod recording;
pub mod resources;
pub(crate) mod series;
pub(crate) mod source;
