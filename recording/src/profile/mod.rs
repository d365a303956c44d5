//! What a container has used in the last 14 days. Each figure adds up, takes a maximum or is a set, so the agents of
//! any number of nodes can merge their parts in, in any order.

mod busiest;
mod changes;
mod container;
mod day;
mod histogram;
mod hourly;

pub use self::busiest::BusiestRun;
pub use self::changes::{Change, InForce, KEPT_CHANGES, Version};
pub use self::container::{ContainerProfile, KEPT_DAYS};
pub use self::day::{Day, Unknown};
pub use self::histogram::Histogram;
pub use self::hourly::{HourlyPeaks, mebibytes};
