//! An incident's timeline as charts, which the terminal and the page each draw in their own way.

use itertools::{Itertools, iproduct};
use jiff::SignedDuration;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::readings::{Metric, Point, float};
use podmonitor_analysis::wording;
use podmonitor_api::incident::{Curve, CurveSpan, Series};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::shifted;
use podmonitor_recording::{Bytes, Nanocores};

use super::incidents::Incident;
use crate::render::chart::{self, Chart, Kind, Line, Marker, Slice, plotted, seconds};

/// The container's whole life, its last minutes, its CPU, and then the memory of the pod's other containers.
pub fn of(incident: &Incident, with_neighbours: bool) -> Vec<Chart> {
    let is_neighbour = |curve: &Curve| curve.container != incident.spec.container;
    iproduct!(&incident.spec.timeline, Metric::ALL)
        .filter(|(curve, metric)| !is_neighbour(curve) || (with_neighbours && *metric == Metric::Memory))
        .sorted_by_key(|(curve, metric)| {
            (is_neighbour(curve), *metric == Metric::Cpu, curve.span != CurveSpan::Life)
        })
        .filter_map(|(curve, metric)| chart(incident, curve, metric))
        .collect()
}

/// The container's memory over as much of its life as the incident holds.
pub fn memory_points(incident: &Incident) -> Vec<Point> {
    let own = incident.spec.timeline.iter().filter(|curve| curve.container == incident.spec.container);
    let Some(curve) = own.max_by_key(|curve| curve.span == CurveSpan::Life) else { return Vec::new() };
    let point = |(memory, step): (Option<u64>, i64)| {
        let time = shifted(curve.start.0, SignedDuration::from_secs(step * i64::from(curve.step_seconds)));
        Some(Point::new(time, Nanocores(0), Bytes(memory?), None))
    };
    scaled(Some(&curve.memory_ki), 1024).into_iter().zip(1..).filter_map(point).collect()
}

/// `None` if no value is known.
fn chart(Incident { spec, death, .. }: &Incident, curve: &Curve, metric: Metric) -> Option<Chart> {
    let is_own = curve.container == spec.container;
    let (values, limit) = match metric {
        Metric::Cpu => (
            scaled(curve.cpu_millicores.as_ref(), 1_000_000),
            spec.limits.as_ref().and_then(|it| it.cpu.as_ref()),
        ),
        Metric::Memory => (scaled(Some(&curve.memory_ki), 1024), spec.memory_limit.as_ref()),
    };
    let limit =
        limit.and_then(|it| metric.parse(it)).filter(|_| is_own || death.diagnosis.cause == Cause::PodLimit);

    let whose = if is_own { String::new() } else { format!("container {}, ", printable(&curve.container)) };
    let extent = if curve.span == CurveSpan::Life { "all" } else { "last" };
    let length = wording::seconds(values.len() as u64 * u64::from(curve.step_seconds));
    let highest = metric.show(*values.iter().flatten().max()?);
    let of_limit = limit.map(|limit| format!(" of {}", metric.show(limit))).unwrap_or_default();

    let point = |step, value: Option<u64>| (time(curve, step), value.map(|it| plotted(metric, it)));
    let points = values.iter().zip(1..).map(|(value, step)| point(step, *value)).collect();
    let kind = if death.diagnosis.cause.is_oom_kill() { Kind::Oom } else { Kind::Exit };
    let text = format!("{} {}", death.key, death.diagnosis.summary());
    let mut chart = Chart {
        metric,
        caption: format!("{whose}{extent} {length}, up to {highest}{of_limit}"),
        timeline: chart::timeline(&[time(curve, 0), time(curve, values.len())]),
        lines: vec![Line { name: metric.name().to_owned(), points }],
        bounds: Vec::from_iter(
            limit.map(|_| Line { name: "limit".to_owned(), points: vec![point(0, limit)] }),
        ),
        slices: slices(curve, metric, &values),
        gaps: Vec::new(),
        markers: vec![Marker { time: seconds(spec.time.0), kind, count: 1, text }],
    };
    chart.explain_holes(values.len());
    Some(chart)
}

/// For memory, how much of each value was files in memory. For CPU, when it was throttled.
fn slices(curve: &Curve, metric: Metric, values: &[Option<u64>]) -> Vec<Slice> {
    let parts = match metric {
        Metric::Cpu => scaled(curve.throttled_percent.as_ref(), 1),
        Metric::Memory => scaled(curve.files_ki.as_ref(), 1024),
    };
    let slices = values.iter().zip(parts).enumerate().filter_map(|(step, (value, part))| {
        let (value, part) = value.zip(part)?;
        let throttled =
            (metric == Metric::Cpu && part >= 10).then(|| format!("throttled in {part}% of its CPU periods"));
        let parts = (metric == Metric::Memory).then(|| [value.saturating_sub(part), part.min(value), 0]);
        Some(Slice { from: time(curve, step), to: time(curve, step + 1), parts, throttled })
    });
    slices.collect()
}

/// After so many of the curve's steps.
fn time(curve: &Curve, steps: usize) -> f64 {
    seconds(curve.start.0) + f64::from(curve.step_seconds) * float(steps as u64)
}

fn scaled(series: Option<&Series>, unit: u64) -> Vec<Option<u64>> {
    series.into_iter().flat_map(Series::values).map(|value| value?.checked_mul(unit)).collect()
}
