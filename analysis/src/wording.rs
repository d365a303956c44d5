//! Numbers and times as people read them.

use std::time::Duration;

use jiff::Timestamp;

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

pub fn seconds(seconds: u64) -> String {
    duration(Duration::from_secs(seconds))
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
