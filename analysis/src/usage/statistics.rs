//! The statistics of a container, or of several pooled.

use std::time::Duration;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::coverage::Coverage;
use super::kernel::KernelUsage;
use crate::readings::{Distribution, Metric, Point, Statistics, millicores, milliseconds};
use crate::timeline::Timeline;

/// From this share of its limit on, a container is taken to be throttled.
const AT_LIMIT_PERCENT: u128 = 95;

/// The readings of one container, with what is needed to weigh them.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pub points: &'a [Point],
    pub coverage: &'a Coverage,
    pub timeline: &'a Timeline,
}

impl<'a> Series<'a> {
    fn weighted(self) -> impl Iterator<Item = (&'a Point, Duration)> {
        self.points.iter().zip(self.coverage.weights(self.points))
    }
}

pub(crate) fn distribution(all: &[Series<'_>], metric: Metric) -> Distribution {
    let readings = all.iter().flat_map(|series| series.weighted());
    readings.map(|(point, weight)| (point.value(metric), weight)).collect()
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub samples: usize,
    #[serde(rename = "cpu_millicores", serialize_with = "cpu")]
    pub(crate) cpu: Option<Statistics>,
    #[serde(rename = "memory_bytes", serialize_with = "memory")]
    pub(crate) memory: Option<Statistics>,
    /// CPU p95 is at the limit, so what the container wanted is unknown.
    pub(crate) cpu_at_limit: bool,
}

impl Usage {
    pub(crate) fn new(all: &[Series<'_>]) -> Self {
        let (mut total, mut throttled) = (0_u64, 0_u64);
        for series in all {
            for (point, weight) in series.weighted() {
                let weight = u64::from(milliseconds(weight));
                total += weight;
                // Each against the limit of its own time, or a resize would hide the throttling before it.
                throttled += if is_at_limit(point, series.timeline) { weight } else { 0 };
            }
        }
        let [cpu, memory] =
            [Metric::Cpu, Metric::Memory].map(|metric| distribution(all, metric).statistics());
        let samples = all.iter().map(|series| series.points.len()).sum();
        Self { samples, cpu, memory, cpu_at_limit: throttled > total / 20 }
    }

    /// CPU is over means of 15 s, and memory over what each reading needed. `None` if no reading has both.
    pub(crate) fn of_kernel<'a>(all: &[(&'a KernelUsage<'a>, &'a Timeline)]) -> Option<Self> {
        let series = |pick: fn(&'a KernelUsage<'a>) -> &'a [Point]| {
            all.iter()
                .map(|(it, timeline)| Series { points: pick(it), coverage: &it.coverage, timeline })
                .collect_vec()
        };
        let of_means = Self::new(&series(|kernel| &kernel.means));
        let is_counted = all.iter().all(|(kernel, _)| kernel.throttling.periods > Some(0));
        // A first reading can cover a few milliseconds of a start, which a limit does not hold back.
        let is_long = all.iter().any(|(kernel, _)| kernel.coverage.covered_seconds >= 1.0);
        let is_throttled = all.iter().any(|(kernel, _)| kernel.throttling.throttled);
        Some(Self {
            samples: all.iter().map(|(kernel, _)| kernel.readings).sum(),
            cpu: Some(of_means.cpu?),
            memory: distribution(&series(|kernel| &kernel.points), Metric::Memory).statistics(),
            cpu_at_limit: is_throttled || (of_means.cpu_at_limit && is_long && !is_counted),
        })
    }

    pub fn of(&self, metric: Metric) -> Option<Statistics> {
        if metric == Metric::Cpu { self.cpu } else { self.memory }
    }
}

fn is_at_limit(point: &Point, timeline: &Timeline) -> bool {
    let limit = timeline.resources_at(point.time).and_then(|resources| resources.limit(Metric::Cpu));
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
