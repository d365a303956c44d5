//! A pod as the collector, the agent and the plugin read it, and what its status and its Events say of a death.

mod cluster_events;
pub mod describe;
mod model;
mod witness;

pub use self::cluster_events::ClusterEvents;
pub use self::model::{Container, ContainerState, ContainerStatus, MIRROR_ANNOTATION, Pod, Spec, Terminated};
pub use self::witness::Witness;
