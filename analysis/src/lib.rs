//! The conclusions that can be drawn from readings and events. Nothing here does I/O or reads a clock.
//!
//! [`Report::new`] turns a [`Recording`] into statistics, causes and advice, which a [`budget::Budget`] can then
//! judge. [`cause`] is the only module that names the cause of a container's death.

pub mod budget;
pub mod cause;
mod caveats;
pub mod comparison;
mod container;
pub mod coverage;
pub mod deaths;
pub mod findings;
mod growth;
mod history;
pub mod kernel;
mod mean;
pub mod metric;
mod noise;
mod percentile;
mod recording;
mod replicas;
mod report;
pub mod resources;
mod series;
pub mod sizing;
mod source;
pub mod totals;
mod usage;
pub mod wording;
pub mod workload;

pub use cause::Ending;
pub use container::Container;
pub use history::{History, WorkloadName, keep_only_pods};
pub use recording::{Omission, Recording};
pub use report::Report;
pub use series::{Key, Point, Span};
pub use source::Source;
pub use usage::Usage;
