//! What PodMonitor's programs share to reach the API server, to wait for it, and to log.

mod backoff;
mod complaint;
mod connection;
mod discovery;
pub mod events;
mod failure;
pub mod logging;
mod resource;
mod signal;
mod spec;
mod status;
pub mod watch;

pub use backoff::{Backoff, jitter};
pub use complaint::Complaint;
pub use connection::{ConnectError, Connection};
pub use discovery::serves;
pub use failure::{explain, status_code};
pub use resource::Namespaced;
pub use signal::termination;
pub use spec::{quantity, settings};
pub use status::apply_status;
