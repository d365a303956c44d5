//! Validates a spec. The `api` crate has the rules and the `recording` crate parses quantities, and neither depends
//! on the other.

use podmonitor_api::StoredMonitor;
use podmonitor_api::settings::{Invalid, Settings};
use podmonitor_recording::Bytes;

/// A quantity in whole units, rounded up: the parser that the `api` crate asks for.
pub fn quantity(text: &str) -> Option<u64> {
    text.parse().ok().map(|Bytes(units)| units)
}

/// The operator and the collector judge a spec alike because both judge it here.
pub fn settings(monitor: &StoredMonitor) -> Result<Settings, Invalid> {
    Settings::new(monitor.spec.as_ref().map_err(Clone::clone)?, quantity)
}
