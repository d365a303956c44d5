//! The readings of the last 15 minutes, by pod and run, in bounded memory.

mod node;
mod pod;

pub use self::node::{Layout, SharedStore, Store};
pub use self::pod::{Kill, PodEntry, PodNames, Run, RunName, SamplerAction, Totals};
