//! One recording against another. Containers are matched by name, and the samples of replicas are pooled.

use std::collections::BTreeSet;

use itertools::Itertools;
use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::kernel::{Field, KernelReading};
use serde::Serialize;

use super::noise::{CpuTime, Scatter};
use crate::cause::Cause;
use crate::readings::{Metric, Source, float, whole};
use crate::usage::{Container, Usage};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub baseline: String,
    pub(crate) baseline_lost: bool,
    pub containers: Vec<Pair>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    pub container: String,
    /// The best one that both sides have.
    pub source: Source,
    pub baseline: Side,
    pub current: Side,
    cpu_p95_change_percent: Option<f64>,
    cpu_seconds_change_percent: Option<f64>,
    memory_peak_change_percent: Option<f64>,
    /// Why the change of CPU says nothing about the demand.
    pub inconclusive: Option<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    #[serde(flatten)]
    pub usage: Usage,
    pub oom_kills: usize,
    /// An OOM kill at its own limit counts as a peak at that limit.
    memory_peak_bytes: Option<Bytes>,
    /// The mean of the runs that completed.
    cpu_seconds: Option<f64>,
    #[serde(skip)]
    pub(crate) cpu_time: Option<CpuTime>,
    #[serde(skip)]
    pub(crate) scatter: Scatter,
    /// Every run was read to its end, so it needs no more rows than it has.
    #[serde(skip)]
    pub(crate) is_whole: bool,
}

impl Comparison {
    pub(crate) fn new(baseline: String, baseline_lost: bool, sides: [&[Container<'_>]; 2]) -> Self {
        let names: BTreeSet<_> = sides.into_iter().flatten().map(|it| &it.key.container).collect();
        Self { baseline, baseline_lost, containers: names.iter().map(|it| Pair::new(it, sides)).collect() }
    }
}

impl Side {
    fn new(containers: &[Container<'_>], name: &str, source: Source) -> Self {
        let replicas = || containers.iter().filter(|container| container.key.container == name);
        let series: Vec<_> = replicas().map(|replica| replica.series(source)).collect();
        let kernel: Vec<_> =
            replicas().filter_map(|it| Some((it.kernel_for(source)?, &it.timeline))).collect();
        let completed = replicas().filter(|replica| has_completed(replica, containers));
        let cpu_time = CpuTime::mean(&completed.filter_map(|it| last_run(it, source)).collect::<Vec<_>>());
        Self {
            cpu_seconds: cpu_time.map(|it| it.seconds),
            cpu_time,
            usage: Usage::of_kernel(&kernel).unwrap_or_else(|| Usage::new(&series)),
            is_whole: !kernel.is_empty() && kernel.iter().all(|(kernel, _)| kernel.is_whole),
            oom_kills: replicas().map(|replica| replica.oom_kills).sum(),
            memory_peak_bytes: replicas().filter_map(|replica| replica.peak_memory(source)).max(),
            scatter: Scatter::new(&series),
        }
    }
}

/// Whether its last run finished by itself, or it is a sidecar that was stopped because the others had.
fn has_completed(container: &Container<'_>, all: &[Container<'_>]) -> bool {
    let end = container.terminations.last().filter(|end| Some(end.time) >= container.timeline.last_pod_start);
    let mut others = all.iter().filter(|it| it.key.pod == container.key.pod && it.role.is_none());
    end.is_some_and(|end| match (end.cause(), container.role) {
        (None, _) => end.certain,
        (Some(Cause::Stopped), Some(Role::Sidecar)) => others.any(|it| has_completed(it, all)),
        _ => false,
    })
}

fn last_run(container: &Container<'_>, source: Source) -> Option<CpuTime> {
    let end = container.terminations.last()?;
    let Some(kernel) = container.kernel_for(source) else {
        let samples = container.points.iter().zip(container.coverage.weights(container.points));
        let samples = samples.filter(|(point, _)| Some(point.time) > end.started_at);
        let windows = samples.map(|(point, weight)| (float(point.cpu.0) / 1e9, weight.as_secs_f64()));
        return CpuTime::new(windows.collect(), Some(end.lifetime()?));
    };
    let window = |it: &KernelReading| Some((float(it.get(Field::Cpu)?) / 1e9, it.window()?.as_secs_f64()));
    let windows = kernel.runs.last()?.readings.iter().filter_map(window);
    CpuTime::new(windows.collect(), end.lifetime().filter(|_| !kernel.is_whole))
}

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Figure {
    #[strum(to_string = "CPU p95")]
    CpuP95,
    /// In nanoseconds.
    #[strum(to_string = "CPU time")]
    CpuTime,
    #[strum(to_string = "peak memory")]
    PeakMemory,
}

impl Figure {
    pub fn show(self, value: u64) -> String {
        match self {
            Self::CpuP95 => Metric::Cpu.show(value),
            Self::CpuTime => format!("{:.2}s", float(value) / 1e9),
            Self::PeakMemory => Metric::Memory.show(value),
        }
    }

    pub fn of(self, side: &Side) -> Option<u64> {
        match self {
            Self::CpuP95 => side.usage.cpu.map(|cpu| cpu.p95),
            Self::CpuTime => side.cpu_seconds.map(|seconds| whole(seconds * 1e9)),
            Self::PeakMemory => side.memory_peak_bytes.map(|peak| peak.0),
        }
    }

    /// In percent. A rise from zero has none.
    pub fn change(self, baseline: &Side, current: &Side) -> Option<f64> {
        let (before, after) = self.of(baseline).zip(self.of(current))?;
        (before > 0 || after == 0).then(|| (float(after) - float(before)) * 100.0 / float(before.max(1)))
    }
}

impl Pair {
    fn new(name: &str, sides: [&[Container<'_>]; 2]) -> Self {
        let has_kernel = |side: &&[Container<'_>]| {
            let measured = side.iter().filter(|it| it.key.container == name && it.best_usage().samples > 0);
            measured.map(Container::source).dedup().eq([Source::Kernel])
        };
        let source = if sides.iter().all(has_kernel) { Source::Kernel } else { Source::Metrics };
        let [baseline, current] = sides.map(|side| Side::new(side, name, source));
        Self {
            container: name.to_owned(),
            source,
            cpu_p95_change_percent: Figure::CpuP95.change(&baseline, &current),
            cpu_seconds_change_percent: Figure::CpuTime.change(&baseline, &current),
            memory_peak_change_percent: Figure::PeakMemory.change(&baseline, &current),
            inconclusive: match (baseline.usage.cpu_at_limit, current.usage.cpu_at_limit) {
                // A limit makes the same work take longer, and no more CPU.
                _ if baseline.cpu_time.and(current.cpu_time).is_some() => None,
                (false, false) => None,
                (true, false) => Some("the baseline is at its limit, so the demand is unknown"),
                (_, true) => Some("it is at its limit, so the demand is unknown"),
            },
            baseline,
            current,
        }
    }

    pub(crate) fn have_completed(&self) -> bool {
        self.baseline.cpu_time.is_some() && self.current.cpu_time.is_some()
    }

    /// How fast a run does its work depends on its node's load. How much work it does depends on that far less.
    pub fn figure(&self, metric: Metric) -> Figure {
        match metric {
            Metric::Cpu if self.have_completed() => Figure::CpuTime,
            Metric::Cpu => Figure::CpuP95,
            Metric::Memory => Figure::PeakMemory,
        }
    }
}
