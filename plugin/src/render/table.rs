//! A table in any format, and those that the formats of a report share. Its template draws it as HTML.

use askama::Template;
use itertools::Itertools;
use podmonitor_analysis::budget::{Comparison, Pair, Verdict};
use podmonitor_analysis::readings::{Metric, float, whole};
use podmonitor_analysis::report::{AllPods, Pod};
use podmonitor_analysis::usage::Total;
use podmonitor_analysis::{Container, Report};

#[derive(Template)]
#[template(path = "table.html", whitespace = "minimize")]
pub struct Table {
    pub headings: &'static [&'static str],
    /// How many of the first columns hold names, not figures.
    pub labels: usize,
    pub rows: Vec<Row>,
    pub total: Option<Vec<String>>,
    /// On a page.
    sorts: bool,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<String>,
    /// It gives the row its colour.
    pub verdict: Option<Verdict>,
    /// On a page, where its first cell links to, or what that opens to show.
    pub anchor: Option<String>,
    pub detail: Option<String>,
}

impl<const N: usize> From<[String; N]> for Row {
    fn from(cells: [String; N]) -> Self {
        Self { cells: cells.into(), ..Self::default() }
    }
}

impl Table {
    pub fn new(headings: &'static [&str], labels: usize, rows: impl IntoIterator<Item: Into<Row>>) -> Self {
        Self { headings, labels, rows: rows.into_iter().map_into().collect(), total: None, sorts: false }
    }

    pub fn sortable(self) -> Self {
        Self { sorts: self.rows.len() > 1, ..self }
    }
}

pub fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or("unknown".to_owned(), |value| value.to_string())
}

/// A count of restarts or kills. Without the events, zero proves nothing.
pub fn known<T: ToString + Default + PartialEq>(count: T, report: &Report<'_>) -> String {
    or_unknown(Some(count).filter(|count| report.events_known || *count != T::default()))
}

pub fn usage(container: &Container<'_>) -> Table {
    let row = |metric: Metric| {
        let it = container.best_usage().of(metric)?;
        let share = |used, of| format!("{} ({:.0}%)", metric.show(of), float(used) * 100.0 / float(of));
        let is_known = !container.timeline.resource_changes.is_empty();
        let bound = |used, of: Option<u64>| {
            or_unknown(of.map(|of| share(used, of)).or(is_known.then(|| "none".to_owned())))
        };
        let request = bound(it.p95, container.resources.own[metric].request);
        let limit = bound(it.max, container.resources.limit(metric));
        let [mean, p50, p95, p99, max] =
            [whole(it.mean), it.p50, it.p95, it.p99, it.max].map(|v| metric.show(v));
        Some([metric.name().to_owned(), mean, p50, p95, p99, max, request, limit])
    };
    let headings = &["", "mean", "p50", "p95", "p99", "max", "request (p95)", "limit (max)"];
    Table::new(headings, 1, Metric::ALL.into_iter().filter_map(row))
}

pub fn pods(all: &AllPods, report: &Report<'_>) -> Table {
    let row = |name: String, total: &Total| {
        let [cpu_mean, cpu_max] = [total.cpu_mean, total.cpu_max].map(or_unknown);
        let [restarts, kills] = [total.restarts, total.oom_kills as u64].map(|it| known(it, report));
        [name, total.samples.to_string(), cpu_mean, cpu_max, or_unknown(total.memory_max), restarts, kills]
    };
    let has_namespaces = !all.pods.iter().map(|pod| &pod.namespace).all_equal();
    let name =
        |it: &Pod| if has_namespaces { format!("{}/{}", it.namespace, it.name) } else { it.name.clone() };
    let rows = all.pods.iter().map(|pod| row(name(pod), &pod.total));
    let headings = &["pod", "samples", "CPU mean", "CPU max", "memory max", "restarts", "OOM kills"];
    Table { total: Some(row("Total".to_owned(), &all.total).into()), ..Table::new(headings, 1, rows) }
}

pub fn changes(comparison: &Comparison) -> Table {
    let mut rows = Vec::new();
    for pair @ Pair { baseline, current, .. } in &comparison.containers {
        for metric in Metric::ALL {
            let figure = pair.figure(metric);
            let doubt =
                pair.inconclusive.filter(|_| metric == Metric::Cpu).map(|_| "inconclusive".to_owned());
            let change = doubt.or(figure.change(baseline, current).map(|it| format!("{it:+.1}%")));
            let [before, after] =
                [baseline, current].map(|side| or_unknown(figure.of(side).map(|it| figure.show(it))));
            let name = if metric == Metric::Cpu { pair.container.clone() } else { String::new() };
            rows.push([name, figure.to_string(), before, after, change.unwrap_or_default()]);
        }
        let counts = [
            ("OOM kills".to_owned(), baseline.oom_kills, current.oom_kills),
            (format!("{}s", pair.source.noun()), baseline.usage.samples, current.usage.samples),
        ];
        for (name, before, after) in counts.into_iter().filter(|(_, before, after)| before + after > 0) {
            rows.push([String::new(), name, before.to_string(), after.to_string(), String::new()]);
        }
    }
    Table::new(&["container", "", "baseline", "now", "change"], 2, rows)
}
