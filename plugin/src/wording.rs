//! Numbers and times as people read them.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::{Bytes, Nanocores};

/// One of the two things that are measured. Values are in nanocores or in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Cpu,
    Memory,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
        }
    }

    pub fn show(self, value: u64) -> String {
        match self {
            Self::Cpu => Nanocores(value).to_string(),
            Self::Memory => Bytes(value).to_string(),
        }
    }

    /// With every digit, for two values that would otherwise look the same.
    pub fn show_exactly(self, value: u64) -> String {
        match self {
            Self::Cpu => format!("{}m", Nanocores(value).millicores()),
            Self::Memory => format!("{value} bytes"),
        }
    }
}

#[expect(clippy::cast_precision_loss, reason = "shares and charts need no more than 15 digits")]
pub fn float(value: u64) -> f64 {
    value as f64
}

/// Its two largest units, such as `3d4h` or `1m30s`.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (large, small) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
        3600..86_400 => ((seconds / 3600, 'h'), (seconds / 60 % 60, 'm')),
        _ => ((seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h')),
    };
    let rest = if small.0 > 0 { format!("{}{}", small.0, small.1) } else { String::new() };
    format!("{}{}{rest}", large.0, large.1)
}

/// Zero if `to` is not after `from`.
pub fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

/// As `--since` takes it.
pub fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
