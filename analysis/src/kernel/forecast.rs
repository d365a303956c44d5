//! Whether a container that still runs is leaking towards its limit.
//!
//! Early on, a warm-up, a daily wave and a leak all look alike. So a warning waits until the container is close enough
//! for the difference to matter, which for a steady leak is with about 30% of its life left.

use std::fmt;
use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::time::elapsed;

use super::need::Run;
use crate::readings::Growth;
use crate::wording::duration;

const SHORTEST_GROWTH: Duration = Duration::from_secs(40);
/// The time left may be at most this share of the time for which it has grown.
const HORIZON: f64 = 0.45;
const STEADY_PACE: f64 = 0.85;
/// A daily wave rises for less time than this.
const SURE_LEAK: Duration = Duration::from_hours(16);

/// Where the memory of a run that goes on is heading.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
    /// Without a leak, it may be a warm-up.
    pub is_growing: bool,
    pub leak_per_hour: Option<Bytes>,
}

impl Trend {
    /// `readings` are those of its whole life.
    pub fn of(readings: &[KernelReading], limit: Option<Bytes>) -> Self {
        let points = Run::of(readings).held_points();
        // The advice leaves room only for a share of the peak, so growth is measured against that and not the limit.
        let peak = points.iter().map(|point| point.memory).max().unwrap_or_default().max(Bytes(16 << 20));
        let Some(growth) = Growth::find(&points, peak) else { return Self::default() };
        let is_leak = (growth.span() >= SURE_LEAK && growth.pace(&points) >= STEADY_PACE)
            || limit.is_some_and(|limit| LeakForecast::of(readings, limit).is_some());
        Self { is_growing: true, leak_per_hour: is_leak.then(|| growth.gain(Duration::from_hours(1))) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LeakForecast {
    growth: Growth,
    limit: Bytes,
    is_of_files: bool,
    /// Until it reaches its limit.
    pub time_left: Duration,
}

impl LeakForecast {
    /// `readings` are those of one run, up to now.
    pub fn of(readings: &[KernelReading], limit: Bytes) -> Option<Self> {
        let points = Run::of(readings).held_points();
        // Even from zero, growth must have come this far to be within the horizon.
        points.iter().find(|point| point.memory.0 >= limit.0 / 5 * 3)?;
        let growth = Growth::find(&points, limit).filter(|it| it.span() >= SHORTEST_GROWTH)?;
        // Under a sawtooth it is the top of a tooth that reaches the limit.
        let (now, files) = (points.last()?, readings.last()?.get(Field::Shmem)?);
        let latest =
            points.iter().rev().take_while(|point| elapsed(point.time, now.time) <= growth.span() / 8);
        let top = latest.map(|point| point.memory).max()?;
        let time_left = growth.time_for(Bytes(limit.0.saturating_sub(top.0)));
        let is_notable = growth.gain(growth.span()).0 >= limit.0 / 8;
        let (left, pace) = (time_left.div_duration_f64(growth.span()), growth.pace(&points));
        // One that is slowing down is announced later, if it is still going to reach its limit.
        let is_near = (pace >= STEADY_PACE && left <= HORIZON)
            || (pace >= STEADY_PACE / 2.0 && left <= pace * HORIZON / 2.5);
        (is_notable && is_near).then_some(Self {
            growth,
            limit,
            is_of_files: files > now.memory.0 / 2,
            time_left,
        })
    }
}

/// Words that follow the container's name.
impl fmt::Display for LeakForecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { growth, limit, is_of_files, time_left } = self;
        let what = if *is_of_files { "its shared memory or its files in memory" } else { "its memory" };
        write!(f, "may be leaking: {what} grew steadily {growth}. ")?;
        write!(f, "At that rate it reaches its limit of {limit} in about {}.", duration(*time_left))
    }
}
