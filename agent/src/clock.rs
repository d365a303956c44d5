//! The two clocks of a reading, in milliseconds.

use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Since the agent started. Only this clock measures how long something took.
    pub mono: u64,
    /// Since 1970.
    pub wall: i64,
}

pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let mono = START.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    Now { mono, wall: Timestamp::now().as_millisecond() }
}
