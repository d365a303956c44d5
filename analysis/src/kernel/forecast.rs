//! Whether a container that still runs is leaking towards its limit.
//!
//! Early on, a warm-up, a daily wave and a leak all look alike. So a warning waits until the container is close enough
//! for the difference to matter, which for a steady leak is with about 30% of its life left.

use std::fmt;
use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::program::Program;
use podmonitor_recording::time::elapsed;

use super::need::Run;
use crate::program::{Capacity, Pool};
use crate::readings::{Growth, Point};
use crate::wording::duration;

const SHORTEST_GROWTH: Duration = Duration::from_secs(40);
/// A garbage collector lets a heap grow by some megabytes before it first runs, which in an idle program takes hours.
const SMALLEST: u64 = 8 << 20;
/// The time left may be at most this share of the time for which it has grown.
const HORIZON: f64 = 0.45;
const STEADY_PACE: f64 = 0.85;
/// A daily wave rises for less time than this.
const SURE_LEAK: Duration = Duration::from_hours(16);
const SHORTEST_LEVEL: Duration = Duration::from_secs(45);

/// Where the memory of a run that goes on is heading.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
    /// Without a leak, it may be a warm-up.
    pub is_growing: bool,
    pub leak_per_hour: Option<Bytes>,
    /// The run's peak, if it has levelled off.
    pub level: Option<Bytes>,
}

impl Trend {
    /// `readings` are those of its whole life.
    pub fn of(readings: &[KernelReading], limit: Option<Bytes>, program: Option<&Program>) -> Self {
        let points = Run::of(readings).held_points();
        // The advice leaves room only for a share of the peak, so growth is measured against that and not the limit.
        let peak = points.iter().map(|point| point.memory).max().unwrap_or_default().max(Bytes(16 << 20));
        let Some(growth) = Growth::find(&points, peak) else {
            let level = || Run::of(readings).needs(true).flatten().max().map(Bytes);
            return Self { level: has_levelled_off(&points).and_then(|()| level()), ..Self::default() };
        };
        let capacity = program.and_then(|it| Capacity::declared(it, limit));
        let is_leak = (growth.span() >= SURE_LEAK && growth.pace(&points) >= STEADY_PACE)
            || limit.is_some_and(|limit| LeakForecast::of(readings, limit, program).is_some());
        let is_leak = is_leak && capacity.is_none_or(|it| it.pool.is_soft() || peak > it.limit());
        Self {
            is_growing: true,
            leak_per_hour: is_leak.then(|| growth.gain(Duration::from_hours(1))),
            level: None,
        }
    }
}

/// It has stayed below its top for as long as the upper half of the way there took.
fn has_levelled_off(points: &[Point]) -> Option<()> {
    let (first, last, top) =
        (points.first()?, points.last()?, points.iter().map(|point| point.memory.0).max()?);
    let reached = points.iter().position(|point| point.memory.0 >= top - top / 33)?;
    let halfway = points[..reached]
        .iter()
        .rfind(|point| point.memory.0 <= first.memory.0.midpoint(top))
        .unwrap_or(first);
    let time = points[reached].time;
    (elapsed(time, last.time) >= elapsed(halfway.time, time).max(SHORTEST_LEVEL)).then_some(())
}

#[derive(Clone, Copy, Debug)]
pub struct LeakForecast {
    growth: Growth,
    limit: Bytes,
    is_of_files: bool,
    /// A heap or a cache that may be what fills.
    pool: Option<Pool>,
    /// Its declared size, if that does not fit in the limit.
    oversize: Option<Capacity>,
    /// Until it reaches its limit.
    pub time_left: Duration,
}

impl LeakForecast {
    /// `readings` are those of one run, up to now.
    pub fn of(readings: &[KernelReading], limit: Bytes, program: Option<&Program>) -> Option<Self> {
        // A kill that it outlived has freed what had grown until then.
        let readings = &readings[readings.iter().rposition(KernelReading::has_kill).unwrap_or(0)..];
        let points = Run::of(readings).held_points();
        // Even from zero, growth must have come this far to be within the horizon.
        points.iter().find(|point| point.memory.0 >= (limit.0 / 5 * 3).max(SMALLEST))?;
        let growth =
            Growth::find(&points, limit).filter(|it| it.span() >= SHORTEST_GROWTH && !it.begins_calmly)?;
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
        // One that fits stops by itself.
        let capacity = program.and_then(|it| Capacity::declared(it, Some(limit)));
        let may_stop = capacity.is_some_and(|it| !it.pool.is_soft() && (top..=limit).contains(&it.limit()));
        (is_notable && is_near && !may_stop).then_some(Self {
            pool: program.and_then(Pool::of).filter(|_| capacity.is_none()),
            oversize: capacity.filter(|it| it.limit() > limit),
            growth,
            limit,
            is_of_files: files > now.memory.0 / 2,
            time_left,
        })
    }

    /// It is no leak, but a heap or a cache on its way to a size that does not fit.
    pub fn is_sized_above_limit(&self) -> bool {
        self.oversize.is_some()
    }
}

/// Words that follow the container's name.
impl fmt::Display for LeakForecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { growth, limit, is_of_files, pool, oversize, time_left } = self;
        let what = if *is_of_files { "its shared memory or its files in memory" } else { "its memory" };
        match (oversize, pool) {
            (Some(capacity), _) => write!(f, "is sized above its limit. {capacity}, and {what}")?,
            (None, Some(pool)) => {
                write!(f, "may be filling its {} beyond its limit, or leaking: {what}", pool.noun())?;
            }
            (None, None) => write!(f, "may be leaking: {what}")?,
        }
        write!(
            f,
            " grew steadily {growth}. At that rate it reaches its limit of {limit} in about {}.",
            duration(*time_left)
        )?;
        let fitting = pool.or(oversize.map(|it| it.pool)).and_then(|pool| pool.written_within(*limit));
        fitting.map_or(Ok(()), |fitting| write!(f, " {fitting} would fit."))
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::program::{Runtime, declared_in};

    use super::*;

    /// A reading each second, of so many Ki.
    fn readings(seconds: u64, held: impl Fn(u64) -> u64) -> Vec<KernelReading> {
        let reading =
            |second: u64| KernelReading::new(second.cast_signed() * 1000, None).with(Field::Shmem, 0);
        (0..=seconds).map(|second| reading(second).with(Field::Anon, held(second) << 10)).collect()
    }

    #[test]
    fn a_cache_on_its_way_to_a_size_that_fits_is_no_leak() {
        let (filling, limit) = (readings(200, |second| second << 10), Bytes(256 << 20));
        let forecast = |size: &str| {
            let program =
                Program { runtime: Runtime::Memcached, declared: declared_in(["memcached -m", size]) };
            let is_leak = Trend::of(&filling, Some(limit), Some(&program)).leak_per_hour.is_some();
            (LeakForecast::of(&filling, limit, Some(&program)).map(|it| it.is_sized_above_limit()), is_leak)
        };
        assert_eq!(
            ["200", "300", "64"].map(forecast),
            [(None, false), (Some(true), false), (Some(false), true)]
        );
    }

    #[test]
    fn growth_counts_from_the_last_kill() {
        let mut all = readings(190, |second| (second % 100) << 10);
        all[100].set(Field::OomKills, Some(1));
        let forecast = LeakForecast::of(&all, Bytes(100 << 20), None).unwrap().to_string();
        assert!(forecast.contains("60Mi a minute"), "{forecast}");
    }

    #[test]
    fn a_few_megabytes_are_no_leak_whatever_the_limit() {
        let is_warned = |unit: u64| {
            LeakForecast::of(&readings(200, |second| second * unit), Bytes(230 * unit * 1024), None).is_some()
        };
        assert_eq!([20, 200].map(is_warned), [false, true]);
    }

    #[test]
    fn a_run_has_levelled_off_only_after_it_has_lain_flat_for_a_while() {
        let level = |seconds| Trend::of(&readings(seconds, |second| second.min(100) << 10), None, None).level;
        assert_eq!([100, 130, 160].map(level), [None, None, Some(Bytes(100 << 20))]);
    }
}
