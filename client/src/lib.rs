//! What PodMonitor's programs share to reach the API server, to wait for it, and to log.

mod backoff;
mod connection;
pub mod events;
mod failure;
pub mod logging;
mod signal;
pub mod watch;

pub use backoff::{Backoff, jitter};
pub use connection::{ConnectError, Connection};
pub use failure::{explain, status_code};
use podmonitor_api::StoredMonitor;
use podmonitor_api::settings::{Invalid, Settings};
use podmonitor_recording::Bytes;
pub use signal::termination;

/// A quantity in whole units, rounded up: the parser that the `api` crate asks for.
pub fn quantity(text: &str) -> Option<u64> {
    text.parse().ok().map(|Bytes(units)| units)
}

/// The operator and the collector judge a spec alike because both judge it here.
pub fn settings(monitor: &StoredMonitor) -> Result<Settings, Invalid> {
    Settings::new(monitor.spec.as_ref().map_err(Clone::clone)?, quantity)
}
