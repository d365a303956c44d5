//! What the events say about each container and each pod.

mod ending;
mod evidence;
mod fold;
mod kernel;
mod owner;
mod pods;
mod selection;
mod unseen;

pub use self::ending::Ending;
pub use self::fold::{Histories, History, PodHistory};
pub use self::owner::WorkloadName;
pub use self::selection::keep_only_pods;
