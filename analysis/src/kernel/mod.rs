//! What the node agent's readings show: the memory that a container needed, and how it was throttled.

mod digest;
mod forecast;
mod life;
mod merge;
mod need;
pub mod rescue;
mod runs;
mod throttling;

pub use self::digest::{Circumstances, Digester};
pub use self::forecast::{LeakForecast, Trend};
pub use self::life::Life;
pub use self::merge::{mean_cpu, merge};
pub(crate) use self::need::{MARK_NOISE, hides_spikes};
pub use self::need::{Run, has_files};
pub(crate) use self::runs::{FATAL_MILLIS, runs};
pub use self::runs::{PodRuns, sort_by_run};
pub use self::throttling::Throttling;
