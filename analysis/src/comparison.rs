//! One recording against another. Containers are matched by name, and the samples of replicas are pooled.

use std::collections::BTreeSet;

use podmonitor_recording::Bytes;
use serde::Serialize;

use crate::container::Container;
use crate::metric::{Metric, float};
use crate::noise::Scatter;
use crate::source::Source;
use crate::usage::Usage;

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
        let kernel: Vec<_> = kernel.filter_map(|it| Some((it.kernel_in_use()?, &it.history))).collect();
        Self {
            usage: Usage::of_kernel(&kernel).unwrap_or_else(|| Usage::new(&series)),
            is_whole: !kernel.is_empty() && kernel.iter().all(|(kernel, _)| kernel.is_whole),
            oom_kills: replicas().map(|replica| replica.oom_kills).sum(),
            memory_peak_bytes: replicas().filter_map(|replica| replica.peak_memory(source)).max(),
            scatter: Scatter::new(&series),
        }
    }

    /// What is compared, as a budget sees it: p95 of CPU, and the peak of memory.
    pub fn figure(&self, metric: Metric) -> Option<u64> {
        match metric {
            Metric::Cpu => self.usage.cpu.map(|cpu| cpu.p95),
            Metric::Memory => self.memory_peak_bytes.map(|peak| peak.0),
        }
    }
}

impl Pair {
    fn new(name: &str, source: Source, baseline: Side, current: Side) -> Self {
        let change = |metric| change_percent(baseline.figure(metric)?, current.figure(metric)?);
        Self {
            container: name.to_owned(),
            source,
            cpu_p95_change_percent: change(Metric::Cpu),
            memory_peak_change_percent: change(Metric::Memory),
            inconclusive: match (baseline.usage.cpu_at_limit, current.usage.cpu_at_limit) {
                (false, false) => None,
                (true, false) => Some("the baseline is at its limit, so the demand is unknown"),
                (_, true) => Some("it is at its limit, so the demand is unknown"),
            },
            baseline,
            current,
        }
    }
}

/// A rise from zero is no percentage.
pub fn change_percent(before: u64, after: u64) -> Option<f64> {
    (before > 0 || after == 0).then(|| (float(after) - float(before)) * 100.0 / float(before.max(1)))
}
