//! The words and figures that the text and the HTML report share.

use std::cmp::Reverse;
use std::time::Duration;

use podmonitor_recording::event::Role;
use podmonitor_recording::time::elapsed;

use crate::metric::{Metric, float};
use crate::report::advice::Advice;
use crate::report::budget::figure_name;
use crate::report::comparison::{Comparison, Pair, change_percent};
use crate::report::workload::{Total, Workload};
use crate::report::{Container, Report};
use crate::wording::{self, count, duration};

pub const USAGE_HEADINGS: [&str; 8] =
    ["", "mean", "p50", "p95", "p99", "max", "request (p95)", "limit (max)"];
pub const COMPARISON_HEADINGS: [&str; 5] = ["container", "", "baseline", "now", "change"];
pub const POD_HEADINGS: [&str; 7] =
    ["pod", "samples", "CPU mean", "CPU max", "memory max", "restarts", "OOM kills"];
/// Of gaps, and of ends of a container. The JSON has all.
const MOST_LISTED: usize = 5;

pub fn period(report: &Report<'_>) -> String {
    report.from.zip(report.to).map_or("no samples".to_owned(), |(from, to)| {
        format!("{} to {} ({})", wording::time(from), wording::time(to), duration(elapsed(from, to)))
    })
}

pub fn title(container: &Container<'_>) -> String {
    let role = match container.role {
        None => "",
        Some(Role::Init) => " (init)",
        Some(Role::Sidecar) => " (sidecar)",
        Some(Role::Ephemeral) => " (ephemeral)",
    };
    format!("{}/{}{role}", container.key.namespace, container.key)
}

/// The rows under [`USAGE_HEADINGS`].
pub fn usage(container: &Container<'_>) -> Vec<[String; 8]> {
    let row = |metric: Metric| {
        let figures = container.usage.of(metric)?;
        let share = |used: u64, of: Option<u64>| {
            of.map_or("-".to_owned(), |of| {
                format!("{} ({:.0}%)", metric.show(of), float(used) * 100.0 / float(of))
            })
        };
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is a mean of u64s")]
        let mean = figures.mean.round() as u64;
        let [mean, p50, p95, p99, max] =
            [mean, figures.p50, figures.p95, figures.p99, figures.max].map(|v| metric.show(v));
        let request = share(figures.p95, container.allowance.requests.get(metric));
        Some([
            metric.name().to_owned(),
            mean,
            p50,
            p95,
            p99,
            max,
            request,
            share(figures.max, container.allowance.limit(metric)),
        ])
    };
    [Metric::Cpu, Metric::Memory].into_iter().filter_map(row).collect()
}

pub fn totals(container: &Container<'_>, report: &Report<'_>) -> String {
    let Container { usage, coverage, .. } = container;
    let mut parts = Vec::new();
    if let Some(core_hours) = container.core_hours {
        let covered = duration(Duration::try_from_secs_f64(coverage.covered_seconds).unwrap_or_default());
        parts.push(format!("{} over {covered}", count(usage.samples, "sample")));
        // Rounded down, so that only a recording without gaps shows 100%.
        parts.extend(coverage.share.map(|share| format!("{}% coverage", (share * 1000.0).floor() / 10.0)));
        parts.push(count(coverage.gaps.len(), "gap"));
        parts.push(show_core_hours(core_hours));
    }
    if report.events_known || container.restarts > 0 || container.oom_kills > 0 {
        parts.extend([count(container.restarts, "restart"), count(container.oom_kills, "OOM kill")]);
    } else {
        parts.push("restarts and OOM kills unknown without a whole events.log".to_owned());
    }
    parts.join(", ")
}

fn show_core_hours(core_hours: f64) -> String {
    let places = [1.0, 0.1, 0.01, 0.001].iter().take_while(|bound| core_hours < **bound).count() + 2;
    format!("{core_hours:.places$} core-hours")
}

/// The rows under [`POD_HEADINGS`], the last of which is the total.
pub fn pods(workload: &Workload, report: &Report<'_>) -> Vec<[String; 7]> {
    let row = |name: &str, total: &Total| {
        let known =
            |count: u64| if report.events_known || count > 0 { count.to_string() } else { "-".to_owned() };
        [
            name.to_owned(),
            total.samples.to_string(),
            or_dash(total.cpu_mean),
            or_dash(total.cpu_max),
            or_dash(total.memory_max),
            known(total.restarts),
            known(total.oom_kills as u64),
        ]
    };
    let has_namespaces = workload.pods.windows(2).any(|pair| pair[0].namespace != pair[1].namespace);
    let pods = workload.pods.iter().map(|pod| {
        row(
            &if has_namespaces { format!("{}/{}", pod.namespace, pod.name) } else { pod.name.clone() },
            &pod.total,
        )
    });
    pods.chain([row("Total", &workload.total)]).collect()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn workload_note(workload: &Workload) -> String {
    let used = workload.total.core_hours.map(|hours| format!("{} in all. ", show_core_hours(hours)));
    used.unwrap_or_default() + "The total adds up what ran at the same moment."
}

/// The latest ends and the longest gaps, in the order of time.
pub fn timeline(container: &Container<'_>) -> Vec<String> {
    let mut gaps: Vec<_> = container.coverage.gaps.iter().collect();
    gaps.sort_by_key(|gap| Reverse(gap.length()));
    let endings = container.terminations.iter().rev().take(MOST_LISTED).map(|end| (end.time, end.describe()));
    let listed = gaps
        .iter()
        .take(MOST_LISTED)
        .map(|gap| (gap.from, format!("gap of {}: {}", duration(gap.length()), gap.cause)));
    let mut entries: Vec<_> = listed.chain(endings).collect();
    entries.sort();
    let left_out = gaps.len() + container.terminations.len() - entries.len();
    let rest = (left_out > 0).then(|| format!("and {left_out} more, which -o json lists"));
    entries.iter().map(|(time, what)| format!("{}  {what}", wording::time(*time))).chain(rest).collect()
}

/// To paste into the container's spec.
pub fn resources(advice: &Advice) -> Option<String> {
    let line = |name, value: &Option<String>| {
        value.as_ref().map(|value| format!("\n    {name}: {value}")).unwrap_or_default()
    };
    let requests = line("cpu", &advice.cpu_request) + &line("memory", &advice.memory_request);
    let limits =
        advice.memory_limit.as_ref().map(|_| format!("\n  limits:{}", line("memory", &advice.memory_limit)));
    advice.has_values().then(|| format!("resources:\n  requests:{requests}{}", limits.unwrap_or_default()))
}

pub fn basis(advice: &Advice) -> Vec<String> {
    if !advice.has_values() && advice.cpu_basis == advice.memory_basis {
        return [format!("None: {}.", advice.cpu_basis)].into_iter().chain(advice.cautions.clone()).collect();
    }
    let line = |name, value: &Option<String>, basis| match value {
        Some(value) => format!("{name} {value} is {basis}."),
        None => format!("{name} has no advice: {basis}."),
    };
    let lines = [
        line("CPU", &advice.cpu_request, &advice.cpu_basis),
        line("Memory", &advice.memory_request, &advice.memory_basis),
    ];
    lines.into_iter().chain(advice.cautions.clone()).collect()
}

/// The rows under [`COMPARISON_HEADINGS`].
pub fn changes(comparison: &Comparison) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for pair @ Pair { baseline, current, .. } in &comparison.containers {
        for metric in [Metric::Cpu, Metric::Memory] {
            let figures = [baseline.figure(metric), current.figure(metric)];
            let change = match figures {
                _ if metric == Metric::Cpu && pair.inconclusive.is_some() => Some("inconclusive".to_owned()),
                [Some(before), Some(after)] => {
                    change_percent(before, after).map(|change| format!("{change:+.1}%"))
                }
                _ => None,
            };
            let [before, after] =
                figures.map(|figure| figure.map_or("-".to_owned(), |figure| metric.show(figure)));
            let name = if metric == Metric::Cpu { pair.container.clone() } else { String::new() };
            rows.push([name, figure_name(metric).to_owned(), before, after, change.unwrap_or_default()]);
        }
        let counts = [
            ("OOM kills", baseline.oom_kills, current.oom_kills),
            ("samples", baseline.usage.samples, current.usage.samples),
        ];
        for (name, before, after) in counts.into_iter().filter(|(_, before, after)| before + after > 0) {
            rows.push([String::new(), name.to_owned(), before.to_string(), after.to_string(), String::new()]);
        }
    }
    rows
}

pub fn doubts(comparison: &Comparison) -> Vec<String> {
    let doubt =
        |pair: &Pair| Some(format!("The CPU of {} is inconclusive: {}.", pair.container, pair.inconclusive?));
    comparison.containers.iter().filter_map(doubt).collect()
}
