//! The node's clock, which dates the samples. It may be off from the collector's, and it may jump.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_recording::time::{elapsed, shifted};

use super::input::Now;

/// If samples get ahead of the monotonic clock by this much more than two periods, the node's clock has jumped.
const JUMP_MARGIN: Duration = Duration::from_mins(1);

#[derive(Debug, Default)]
pub struct NodeClock {
    /// The collector's own clocks, at the input that is being handled.
    pub now: Now,
    /// The node's clock minus the collector's, less the age of the last sample when it arrived.
    pub offset: SignedDuration,
    /// The time of this monitor's first sample, from which its duration is counted.
    pub start_time: Option<Timestamp>,
    /// When the last two new samples arrived, on the monotonic clock, the latest first.
    arrivals: [Option<Duration>; 2],
}

impl NodeClock {
    pub fn new(start_time: Option<Timestamp>, now: Now) -> Self {
        Self { now, start_time, ..Self::default() }
    }

    pub fn node_time(&self) -> Timestamp {
        shifted(self.now.wall, self.offset)
    }

    pub fn sample_recorded(&mut self, time: Timestamp) {
        self.start_time.get_or_insert(time);
        self.arrivals = [Some(self.now.mono), self.arrivals[0]];
    }

    /// Whether the `next` sample is much further from the `last` than the time that has really passed. The first
    /// sample that a collector sees may be of any age, so it takes two earlier ones to tell.
    pub fn has_jumped_forward(&self, last: Timestamp, next: Timestamp, period: Duration) -> bool {
        let [Some(arrived), Some(_)] = self.arrivals else { return false };
        elapsed(last, next) > self.now.mono.saturating_sub(arrived) + 2 * period + JUMP_MARGIN
    }

    /// A monitor's duration is real time, so its start moves with the clock.
    pub fn jump(&mut self, from: Timestamp, to: Timestamp) {
        self.start_time = self.start_time.map(|start| shifted(start, to.duration_since(from)));
    }
}
