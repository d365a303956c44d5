//! The two clocks of a reading, in milliseconds.

use std::time::Instant;

use jiff::Timestamp;

pub const SECOND: u64 = 1000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Since the agent started. Only this clock measures how long something took.
    pub mono: u64,
    /// Since 1970.
    pub wall: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Now {
        let mono = self.0.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Now { mono, wall: Timestamp::now().as_millisecond() }
    }
}
