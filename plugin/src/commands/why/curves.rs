//! An incident's timeline as plots, which the terminal and the page each draw in their own way.

use std::time::Duration;

use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::wording::duration;
use podmonitor_api::incident::{Curve, CurveSpan, Series};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Nanocores};

use super::incidents::Incident;

pub struct Plot<'a> {
    pub curve: &'a Curve,
    pub metric: Metric,
    /// Another container of the pod.
    pub neighbour: Option<String>,
    /// In bytes or nanocores, in equal steps. At least one is known.
    pub values: Vec<Option<u64>>,
    /// For memory, the files in memory. For CPU, the percentage of throttled periods.
    pub part: Vec<Option<u64>>,
    pub limit: Option<u64>,
}

/// The container's whole life, its last minutes, its CPU, and the other containers' memory.
pub fn of(incident: &Incident) -> Vec<Plot<'_>> {
    let spec = &incident.spec;
    let memory_limit = spec.memory_limit.as_ref().and_then(|it| it.parse().ok()).map(|it: Bytes| it.0);
    let cpu_limit =
        spec.limits.as_ref().and_then(|it| it.cpu.as_ref()?.parse().ok()).map(|it: Nanocores| it.0);
    let mut plots = Vec::new();
    for curve in &spec.timeline {
        let neighbour = (curve.container != spec.container).then(|| printable(&curve.container));
        let plot = |metric, values, part, limit| Plot {
            curve,
            metric,
            neighbour: neighbour.clone(),
            values,
            part,
            limit,
        };
        if neighbour.is_none() {
            let values = scaled(curve.cpu_millicores.as_ref(), 1_000_000);
            plots.push(plot(Metric::Cpu, values, scaled(curve.throttled_percent.as_ref(), 1), cpu_limit));
        }
        let limit =
            memory_limit.filter(|_| neighbour.is_none() || incident.death.diagnosis.cause == Cause::PodLimit);
        let values = scaled(Some(&curve.memory_ki), 1024);
        plots.push(plot(Metric::Memory, values, scaled(curve.files_ki.as_ref(), 1024), limit));
    }
    plots.retain(|plot| plot.values.iter().any(Option::is_some));
    plots.sort_by_key(|plot| {
        (plot.neighbour.is_some(), plot.metric == Metric::Cpu, plot.curve.span != CurveSpan::Life)
    });
    plots
}

fn scaled(series: Option<&Series>, unit: u64) -> Vec<Option<u64>> {
    series.into_iter().flat_map(Series::values).map(|value| value?.checked_mul(unit)).collect()
}

impl Plot<'_> {
    pub fn span(&self) -> Duration {
        Duration::from_secs(self.values.len() as u64 * u64::from(self.curve.step_seconds))
    }

    pub fn highest(&self) -> u64 {
        self.values.iter().flatten().copied().max().unwrap_or(0)
    }

    /// The top of its scale.
    pub fn top(&self) -> u64 {
        self.highest().max(self.limit.unwrap_or(0)).max(1)
    }

    /// Such as `last 5m, up to 96Mi of 96Mi`.
    pub fn caption(&self) -> String {
        let whose = self.neighbour.as_ref().map(|name| format!("container {name}, ")).unwrap_or_default();
        let limit = self.limit.map(|limit| format!(" of {}", self.metric.show(limit))).unwrap_or_default();
        let span = if self.curve.span == CurveSpan::Life { "all" } else { "last" };
        format!("{whose}{span} {}, up to {}{limit}", duration(self.span()), self.metric.show(self.highest()))
    }
}
