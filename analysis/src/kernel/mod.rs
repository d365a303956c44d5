//! What the node agent's readings show: the memory that a container needed, and how it was throttled.

mod need;
mod runs;
mod throttling;
mod usage;

pub use self::need::{Run, highest_need};
pub use self::runs::sort_by_run;
pub(crate) use self::runs::{KernelRun, runs};
pub use self::throttling::Throttling;
pub use self::usage::KernelUsage;
