//! The conclusions that can be drawn from readings and events. Nothing here does I/O or reads a clock.
//!
//! Each area uses only those before it: [`readings`], [`program`], [`kernel`], [`live`], [`cause`], `timeline`, [`sizing`], [`usage`], [`budget`]
//! and [`report`] or [`trial`].

pub mod budget;
pub mod cause;
pub mod kernel;
pub mod live;
pub mod program;
pub mod readings;
pub mod report;
pub mod sizing;
mod timeline;
pub mod trial;
pub mod usage;
pub mod wording;

pub use cause::Ending;
pub use readings::{Key, Omission, Point, Recording, Source, Span};
pub use report::Report;
pub use timeline::{Timeline, WorkloadName, keep_only_pods};
pub use usage::Container;
