//! What PodMonitor's programs share to reach the API server, to wait for it, and to log.

mod backoff;
pub mod collector_pod;
mod connection;
mod discovery;
pub mod event;
mod failure;
pub mod live;
mod log_once;
pub mod logging;
pub mod owner;
pub mod pod;
pub mod pod_status;
mod resource;
mod signal;
mod status;
pub mod watch;

pub use backoff::{Backoff, jitter};
pub use connection::{ConnectError, Connection, Overrides, install_tls};
pub use discovery::{METRICS_GROUP, serves, serves_metrics, versions};
pub use failure::{allowing, explain, status_code};
pub use log_once::LogOnce;
pub use resource::Namespaced;
pub use signal::termination;
pub use status::apply_status;
