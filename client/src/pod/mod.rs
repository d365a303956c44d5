//! A pod as the collector, the agent and the plugin read it, and what its status and its Events say of a death.

mod cluster_events;
pub mod describe;
mod launch;
mod model;
mod spec;
mod status;
mod witness;

pub use self::cluster_events::ClusterEvents;
pub use self::model::{MIRROR_ANNOTATION, Pod};
pub use self::spec::{Container, Spec};
pub use self::status::{ContainerState, ContainerStatus, Terminated};
pub use self::witness::Witness;
