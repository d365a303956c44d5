//! Whether the scatter of the samples, or the time that they miss, could explain a rise from one recording to the next.

use std::time::Duration;

use crate::readings::{Metric, float, median, whole};
use crate::usage::{Series, distribution};

/// How many standard errors a rise must be.
const STANDARD_ERRORS: f64 = 3.0;
/// The median distance of two neighbours under normal noise, in standard deviations.
const MEDIAN_STEP: f64 = 0.954;

/// How far the compared figures of one recording could be off by chance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scatter {
    /// The standard errors of the p95 of CPU and of the peak of memory.
    cpu: f64,
    memory: f64,
    /// What the p95 of CPU would be had a few bursts fewer been sampled.
    pub lowest_cpu_p95: Option<u64>,
}

impl Scatter {
    pub fn new(all: &[Series<'_>]) -> Self {
        let samples = float(all.iter().map(|series| series.points.len() as u64).sum::<u64>().max(2));
        // Few samples also say little about their own scatter, which Student's t would allow for in the same way.
        let error = |metric, factor: f64| {
            (deviation(all, metric) * factor * (1.0 + 4.0 / samples)).min(spread_at_top(all, metric, samples))
        };
        // The number of samples above a p95 is binomial. This goes down by two of its standard deviations.
        let percent = whole((95.0 - 200.0 * (0.95 * 0.05 / samples).sqrt()).floor());
        Self {
            // Under normal noise: the large-sample error of a p95, and Gumbel's of a maximum.
            cpu: error(Metric::Cpu, 2.1 / samples.sqrt()),
            memory: error(Metric::Memory, 1.28 / (2.0 * samples.ln()).sqrt()),
            lowest_cpu_p95: distribution(all, Metric::Cpu).percentile(percent),
        }
    }

    /// The largest difference between this recording's figure and the other's that chance could explain.
    pub fn margin(self, other: Self, metric: Metric) -> u64 {
        let error = |scatter: Self| if metric == Metric::Cpu { scatter.cpu } else { scatter.memory };
        whole(STANDARD_ERRORS * error(self).hypot(error(other)))
    }
}

/// A regular cycle also has large steps, but it reaches the same top each time. So the error is at most the distance
/// between the highest sample and the highest eighth of them, or the highest four.
fn spread_at_top(all: &[Series<'_>], metric: Metric, samples: f64) -> f64 {
    let (mut values, percent) =
        (distribution(all, metric), whole((100.0 - 400.0 / samples).clamp(0.0, 87.0)));
    float(values.percentile(100).zip(values.percentile(percent)).map_or(0, |(top, lower)| top - lower))
}

/// From the median step between neighbours, so that neither a trend nor a lone spike passes for noise.
fn deviation(all: &[Series<'_>], metric: Metric) -> f64 {
    let pairs = all.iter().flat_map(|series| series.points.windows(2));
    let steps = pairs.map(|pair| pair[0].value(metric).abs_diff(pair[1].value(metric)));
    float(median(steps).unwrap_or(0)) / MEDIAN_STEP
}

/// The CPU that a run took from its start to its completion, in core-seconds.
#[derive(Clone, Copy, Debug)]
pub struct CpuTime {
    pub seconds: f64,
    /// For how many seconds nothing measured it. It is taken to have used its `usual` cores then.
    unseen: f64,
    usual: f64,
    idlest: f64,
    busiest: f64,
}

impl CpuTime {
    /// `windows` has the cores and the seconds of each measurement.
    pub fn new(mut windows: Vec<(f64, f64)>, lifetime: Option<Duration>) -> Option<Self> {
        windows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (busiest, usual) = (windows.last()?.0, windows[(windows.len() - 1) / 2].0);
        let seen: f64 = windows.iter().map(|(_, seconds)| seconds).sum();
        let unseen = lifetime.map_or(0.0, |life| (life.as_secs_f64() - seen).max(0.0));
        let measured: f64 = windows.iter().map(|(cores, seconds)| cores * seconds).sum();
        Some(Self { seconds: measured + unseen * usual, unseen, usual, idlest: windows[0].0, busiest })
    }

    pub fn mean(runs: &[Self]) -> Option<Self> {
        let mean = |pick: fn(&Self) -> f64| runs.iter().map(pick).sum::<f64>() / float(runs.len() as u64);
        let busiest = runs.iter().map(|run| run.busiest).reduce(f64::max)?;
        Some(Self {
            seconds: mean(|it| it.seconds),
            unseen: mean(|it| it.unseen),
            usual: mean(|it| it.usual),
            idlest: mean(|it| it.idlest),
            busiest,
        })
    }

    /// What it would be, had it been as idle while it was unseen as it ever was.
    pub fn lowest(self) -> f64 {
        self.seconds - self.unseen * (self.usual - self.idlest)
    }

    /// What it would be, had it been as busy while it was unseen as either run ever was.
    pub fn highest(self, other: Self) -> f64 {
        self.seconds + self.unseen * (self.busiest.max(other.busiest) - self.usual)
    }
}
