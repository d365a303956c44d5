//! Makes a PodIncident of each death on the node.
//!
//! A [`death`] is found in a pod's status or in the kernel's counter, and waits in a bounded [`queue`]. There
//! [`examine`] has its cause named, [`spec`] and [`timeline`] make the incident, and [`write`] stores it within the bounds.

mod death;
mod examine;
mod queue;
mod spec;
mod timeline;
mod write;

pub use self::death::Death;
pub use self::queue::Incidents;
