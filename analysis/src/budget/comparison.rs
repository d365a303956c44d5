//! One recording against another. Containers are matched by name, and the samples of replicas are pooled.

use std::collections::BTreeSet;

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::kernel::{Field, KernelReading};
use serde::Serialize;

use super::noise::{CpuTime, Scatter};
use crate::cause::Cause;
use crate::readings::metric::{Metric, float, whole};
use crate::readings::source::Source;
use crate::usage::container::Container;
use crate::usage::statistics::Usage;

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
    pub(crate) fn new(
        title: String,
        baseline_lost: bool,
        baseline: &[Container<'_>],
        current: &[Container<'_>],
    ) -> Self {
        let names: BTreeSet<_> =
            current.iter().chain(baseline).map(|container| &container.key.container).collect();
        let pair = |name: &String| {
            let has_kernel = |side: &[Container<'_>]| {
                let mut measured = side
                    .iter()
                    .filter(|it| it.key.container == *name && it.best_usage().samples > 0)
                    .peekable();
                measured.peek().is_some() && measured.all(|it| it.source() == Source::Kernel)
            };
            let source =
                if has_kernel(baseline) && has_kernel(current) { Source::Kernel } else { Source::Metrics };
            Pair::new(name, source, Side::new(baseline, name, source), Side::new(current, name, source))
        };
        Self { baseline: title, baseline_lost, containers: names.into_iter().map(pair).collect() }
    }
}

impl Side {
    fn new(containers: &[Container<'_>], name: &str, source: Source) -> Self {
        let replicas = || containers.iter().filter(|container| container.key.container == name);
        let series: Vec<_> = replicas().map(|replica| replica.series(source)).collect();
        let kernel = replicas().filter(|_| source == Source::Kernel);
        let kernel: Vec<_> = kernel.filter_map(|it| Some((it.kernel_in_use()?, &it.timeline))).collect();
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
    end.is_some_and(|end| match (end.cause(), container.role) {
        (None, _) => end.certain,
        (Some(Cause::Stopped), Some(Role::Sidecar)) => all
            .iter()
            .any(|it| it.key.pod == container.key.pod && it.role.is_none() && has_completed(it, all)),
        _ => false,
    })
}

fn last_run(container: &Container<'_>, source: Source) -> Option<CpuTime> {
    let end = container.terminations.last()?;
    let Some(kernel) = container.kernel_in_use().filter(|_| source == Source::Kernel) else {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    CpuP95,
    /// In nanoseconds.
    CpuTime,
    PeakMemory,
}

impl Figure {
    pub fn name(self) -> &'static str {
        match self {
            Self::CpuP95 => Metric::Cpu.figure_name(),
            Self::CpuTime => "CPU time",
            Self::PeakMemory => Metric::Memory.figure_name(),
        }
    }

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
}

impl Pair {
    fn new(name: &str, source: Source, baseline: Side, current: Side) -> Self {
        let change = |figure: Figure| change_percent(figure.of(&baseline)?, figure.of(&current)?);
        let mut pair = Self {
            container: name.to_owned(),
            source,
            cpu_p95_change_percent: change(Figure::CpuP95),
            cpu_seconds_change_percent: change(Figure::CpuTime),
            memory_peak_change_percent: change(Figure::PeakMemory),
            inconclusive: None,
            baseline,
            current,
        };
        pair.inconclusive = match (pair.baseline.usage.cpu_at_limit, pair.current.usage.cpu_at_limit) {
            // A limit makes the same work take longer, and no more CPU.
            _ if pair.have_completed() => None,
            (false, false) => None,
            (true, false) => Some("the baseline is at its limit, so the demand is unknown"),
            (_, true) => Some("it is at its limit, so the demand is unknown"),
        };
        pair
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

/// A rise from zero is no percentage.
pub fn change_percent(before: u64, after: u64) -> Option<f64> {
    (before > 0 || after == 0).then(|| (float(after) - float(before)) * 100.0 / float(before.max(1)))
}
