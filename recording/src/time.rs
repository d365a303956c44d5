//! Arithmetic on times from outside, which may be in any order and near the end of the range.

use std::time::Duration;

use jiff::{Timestamp, TimestampArithmetic};

/// Zero if `to` is not after `from`.
pub fn elapsed(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

/// It stops at the ends of the range.
pub fn shifted(time: Timestamp, by: impl Into<TimestampArithmetic>) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_order_nor_range_can_fail() {
        let (start, second) = (Timestamp::UNIX_EPOCH, Duration::from_secs(1));
        let later = shifted(start, second);
        assert_eq!([elapsed(start, later), elapsed(later, start)], [second, Duration::ZERO]);
        assert_eq!(shifted(Timestamp::MAX, second), Timestamp::MAX);
    }
}
