//! The readings of the last 15 minutes, by pod and run, in bounded memory.

mod node;
mod pod;
mod rescue;
mod run;

pub use self::node::{Layout, SharedStore, Store};
pub use self::pod::{PodEntry, SamplerAction};
pub use self::rescue::{Obstacle, Rescue};
pub use self::run::{Checks, Look, Run, Totals};
