//! What a container has used in the last 14 days. Each figure adds up, takes a maximum or is a set, so the agents of
//! any number of nodes can merge their parts in, in any order.

mod container;
mod histogram;

pub use self::container::{ContainerProfile, Day, KEPT_DAYS};
pub use self::histogram::Histogram;
