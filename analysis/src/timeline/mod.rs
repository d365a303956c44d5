//! What the events say about each container and each pod.

mod fold;
mod owner;
mod pods;
mod records;
mod selection;
mod unseen;

pub use self::fold::Timeline;
pub use self::owner::WorkloadName;
pub use self::pods::{PodTimeline, by_name as pods};
pub use self::selection::keep_only_pods;
