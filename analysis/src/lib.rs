//! The conclusions that can be drawn from readings and events. Nothing here does I/O or reads a clock.
//!
//! Each area uses only those before it: [`readings`], [`program`], [`kernel`], [`cause`], `timeline`, [`sizing`], [`usage`], [`budget`]
//! and [`report`].

pub mod budget;
pub mod cause;
pub mod kernel;
pub mod program;
pub mod readings;
pub mod report;
pub mod sizing;
mod timeline;
pub mod usage;
pub mod wording;

pub use cause::Ending;
pub use readings::{Key, Omission, Point, Recording, Source, Span};
pub use report::Report;
pub use timeline::{Timeline, WorkloadName, keep_only_pods};
pub use usage::Container;
