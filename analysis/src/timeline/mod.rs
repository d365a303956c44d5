//! What the events say about each container and each pod.

mod fold;
mod owner;
mod pods;
mod records;
mod selection;
mod unseen;

pub use self::fold::{Timeline, Timelines};
pub use self::owner::WorkloadName;
pub use self::pods::PodTimeline;
pub use self::selection::keep_only_pods;
