//! One container's past beside its present and its advised values, for its owner to judge by.

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::readings::{Metric, Values};
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::wording::count;

use super::table::amount;
use crate::render::chart::{self, Chart, Line, plotted, seconds};

/// A request or a limit that the past is held against.
pub struct Bound {
    pub metric: Metric,
    /// Such as `advised limit`.
    pub name: &'static str,
    pub value: u64,
    /// Such as `above it in 3 of 336 hours`.
    pub how_often: String,
}

/// A value that stays is there once.
pub fn bounds(advice: &Advice, metric: Metric) -> Vec<Bound> {
    let past = &advice.container.history.past;
    let all_hours = count(past.hourly_peaks().len(), "hour");
    let of = |values: Values, [request, limit]: [&'static str; 2]| {
        let above = past.above(values);
        let share = above.cpu_request_share.map(|it| format!("above it {:.1}% of the time", it * 100.0));
        let hours =
            |verb: &str, hours: Option<usize>| hours.map(|it| format!("{verb} it in {it} of {all_hours}"));
        let bound = |name, value: Option<u64>, how_often: Option<String>| {
            Some(Bound { metric, name, value: value?, how_often: how_often? })
        };
        match metric {
            Metric::Cpu => [bound(request, values.cpu.request, share), None],
            Metric::Memory => [
                bound(request, values.memory.request, hours("above", above.memory_request_hours)),
                bound(limit, values.memory.limit, hours("reached", above.memory_limit_hours)),
            ],
        }
    };
    let present = of(advice.container.present, ["request", "limit"]);
    let pairs = present.into_iter().zip(of(advice.values, ["advised request", "advised limit"]));
    pairs
        .flat_map(|(present, advised)| present.into_iter().chain(advised).dedup_by(|a, b| a.value == b.value))
        .collect()
}

/// The start of each of its last 14 days, with its percentile of CPU or its peak of memory.
pub fn days(advice: &Advice, metric: Metric) -> Vec<(Timestamp, u64)> {
    let past = &advice.container.history.past;
    let all = if metric == Metric::Cpu { past.cpu_by_day.clone() } else { past.daily_peaks() };
    all.into_iter().tail(14).collect()
}

pub fn caption(advice: &Advice, metric: Metric, step: &str) -> String {
    let figure =
        if metric == Metric::Cpu { format!("p{}", advice.policy.cpu_percentile) } else { "peak".to_owned() };
    format!("the {figure} of each {step}")
}

pub fn chart(advice: &Advice, metric: Metric) -> Option<Chart> {
    let (values, step, length) = match metric {
        Metric::Cpu => (days(advice, metric), "day", 86_400.0),
        Metric::Memory => (advice.container.history.past.hourly_peaks().collect(), "hour", 3600.0),
    };
    let mut points: Vec<(f64, Option<f64>)> = Vec::new();
    for (start, value) in values {
        let (start, value) = (seconds(start), Some(plotted(metric, value)));
        let hole = points.last().filter(|(end, _)| *end < start).map(|(end, _)| (*end, None));
        points.extend(hole.into_iter().chain([(start, value), (start + length, value)]));
    }
    let [first, last] = [points.first()?.0, points.last()?.0];
    let line =
        |it: Bound| Line { name: it.name.to_owned(), points: vec![(first, Some(plotted(metric, it.value)))] };
    Some(Chart {
        metric,
        caption: caption(advice, metric, step),
        timeline: chart::timeline(&[first, last]),
        lines: vec![Line { name: advice.container.name.clone(), points }],
        bounds: bounds(advice, metric).into_iter().map(line).collect(),
        slices: Vec::new(),
        gaps: Vec::new(),
        markers: Vec::new(),
    })
}

impl Bound {
    pub fn shown(&self) -> String {
        amount(self.metric, self.value)
    }
}

/// The YAML for its container, with the values that are safe now.
pub fn resources_block(advice: &Advice) -> Option<String> {
    let [cpu, memory, memory_limit, cpu_limit] = advice.written().quantities();
    let list = |name: &str, cpu: Option<String>, memory: Option<String>| {
        let lines =
            [cpu.map(|it| format!("    cpu: {it}\n")), memory.map(|it| format!("    memory: {it}\n"))];
        let lines = lines.iter().flatten().join("");
        if lines.is_empty() { lines } else { format!("  {name}:\n{lines}") }
    };
    let lists = list("requests", cpu, memory) + &list("limits", cpu_limit, memory_limit);
    (!lists.is_empty()).then(|| format!("resources:\n{lists}"))
}
