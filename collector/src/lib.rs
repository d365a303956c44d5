//! Records one pod: polls metrics.k8s.io, watches the pod, and writes a recording.
//!
//! [`recorder`] makes every decision and does no I/O. [`Collector`] is the loop around it, which
//! `pm-collector` and `kubectl pm record --local` both run.

pub mod alarm;
mod collector;
mod event_lookup;
mod inputs;
pub mod kernel;
pub mod metrics;
mod poller;
pub mod recorder;
mod suggestion;
mod timer;
mod writer;

pub use collector::{Collector, Progress};
