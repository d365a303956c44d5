//! The conclusions that can be drawn from readings and events. Nothing here does I/O or reads a clock.
//!
//! Each area uses only those before it: [`readings`], [`kernel`], [`cause`], `timeline`, [`sizing`], [`usage`], [`budget`]
//! and [`report`].

pub mod budget;
pub mod cause;
pub mod kernel;
pub mod readings;
pub mod report;
pub mod sizing;
mod timeline;
pub mod usage;
pub mod wording;

pub use cause::Ending;
pub use readings::recording::{Omission, Recording};
pub use readings::series::{Key, Point, Span};
pub use readings::source::Source;
pub use report::conclusions::Report;
pub use timeline::{Timeline, WorkloadName, keep_only_pods};
pub use usage::container::Container;
pub use usage::statistics::Usage;
