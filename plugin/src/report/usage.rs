//! The statistics of a container, or of several pooled.

use podmonitor_recording::statistics::{Statistics, nearest_rank};
use serde::{Serialize, Serializer};

use super::history::History;
use crate::metric::{Metric, millicores};
use crate::read::Point;

/// From this share of its limit on, a container is taken to be throttled.
const AT_LIMIT_PERCENT: u128 = 95;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub samples: usize,
    #[serde(rename = "cpu_millicores", serialize_with = "cpu")]
    pub cpu: Option<Statistics>,
    #[serde(rename = "memory_bytes", serialize_with = "memory")]
    pub memory: Option<Statistics>,
    /// CPU p95 is at the limit, so what the container wanted is unknown.
    pub cpu_at_limit: bool,
}

impl Usage {
    pub fn new(series: &[(&[Point], &History)]) -> Self {
        let points = || series.iter().flat_map(|(points, _)| *points);
        let samples = points().count();
        // A sample without a window weighs as much as a typical one.
        let windows = points().filter_map(Point::window);
        let (total, known) =
            windows.fold((0.0, 0.0), |(total, known), w| (total + w.as_secs_f64(), known + 1.0));
        let typical = if known > 0.0 { total / known } else { 1.0 };
        let weight = |point: &Point| point.window().map_or(typical, |window| window.as_secs_f64());
        // Each against the limit of its own time, or a resize would hide the throttling before it.
        let throttled =
            series.iter().map(|(points, history)| points.iter().filter(|p| is_at_limit(p, history)).count());
        Self {
            samples,
            cpu: Statistics::of(points().map(|point| (point.cpu.0, weight(point)))),
            memory: Statistics::of(points().map(|point| (point.memory.0, 1.0))),
            cpu_at_limit: throttled.sum::<usize>() > samples - nearest_rank(samples, 95),
        }
    }

    pub fn of(&self, metric: Metric) -> Option<Statistics> {
        match metric {
            Metric::Cpu => self.cpu,
            Metric::Memory => self.memory,
        }
    }
}

impl Point {
    pub fn value(&self, metric: Metric) -> u64 {
        match metric {
            Metric::Cpu => self.cpu.0,
            Metric::Memory => self.memory.0,
        }
    }
}

fn is_at_limit(point: &Point, history: &History) -> bool {
    let limit = history.allowance_at(point.time).and_then(|allowance| allowance.limit(Metric::Cpu));
    limit.is_some_and(|limit| u128::from(point.cpu.0) * 100 >= u128::from(limit) * AT_LIMIT_PERCENT)
}

/// With no samples the keys stay, and their values are `null`: never zero.
#[derive(Serialize)]
struct Figures<T> {
    mean: Option<f64>,
    p50: Option<T>,
    p95: Option<T>,
    p99: Option<T>,
    max: Option<T>,
}

impl<T> Figures<T> {
    fn new(statistics: Option<Statistics>, unit: f64, convert: impl Fn(u64) -> T) -> Self {
        let pick = |field: fn(Statistics) -> u64| statistics.map(field).map(&convert);
        let mean = statistics.map(|statistics| statistics.mean / unit);
        Self { mean, p50: pick(|s| s.p50), p95: pick(|s| s.p95), p99: pick(|s| s.p99), max: pick(|s| s.max) }
    }
}

#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
fn cpu<S: Serializer>(statistics: &Option<Statistics>, serializer: S) -> Result<S::Ok, S::Error> {
    Figures::new(*statistics, 1e6, millicores).serialize(serializer)
}

#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
fn memory<S: Serializer>(statistics: &Option<Statistics>, serializer: S) -> Result<S::Ok, S::Error> {
    Figures::new(*statistics, 1.0, |bytes| bytes).serialize(serializer)
}
