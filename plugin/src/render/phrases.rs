//! The words and figures that the formats of a report share.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::budget::comparison::{Comparison, Pair, change_percent};
use podmonitor_analysis::readings::metric::{Metric, float, whole};
use podmonitor_analysis::report::findings::Finding;
use podmonitor_analysis::report::workload::AllPods;
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::usage::coverage::Gap;
use podmonitor_analysis::usage::totals::Total;
use podmonitor_analysis::wording::{self, count, duration};
use podmonitor_analysis::{Container, Report, Source};
use podmonitor_recording::event::Role;
use podmonitor_recording::time::elapsed;

pub const USAGE_HEADINGS: [&str; 8] =
    ["", "mean", "p50", "p95", "p99", "max", "request (p95)", "limit (max)"];
pub const COMPARISON_HEADINGS: [&str; 5] = ["container", "", "baseline", "now", "change"];
pub const POD_HEADINGS: [&str; 7] =
    ["pod", "samples", "CPU mean", "CPU max", "memory max", "restarts", "OOM kills"];
/// Further findings have only their sentence. The JSON has the evidence of each.
pub const MOST_EXPLAINED: usize = 10;

/// What a finding about a death says beyond its sentence, under labels.
pub fn details(finding: &Finding) -> Vec<(&'static str, Vec<String>)> {
    let Some(diagnosis) = &finding.diagnosis else { return Vec::new() };
    let certainty = if diagnosis.certain { "" } else { " (not certain)" };
    let all = [
        ("Cause", vec![format!("{}{certainty}", diagnosis.cause)]),
        ("Evidence", diagnosis.evidence.clone()),
        ("Before", Vec::from_iter(finding.before.clone())),
        ("Do this", vec![diagnosis.remedy.clone()]),
    ];
    all.into_iter().filter(|(_, texts)| !texts.is_empty()).collect()
}

pub fn period(report: &Report<'_>) -> String {
    report.from.zip(report.to).map_or("no samples".to_owned(), |(from, to)| span(from, to))
}

pub fn span(from: Timestamp, to: Timestamp) -> String {
    format!("{} to {} ({})", wording::time(from), wording::time(to), duration(elapsed(from, to)))
}

/// Why there are no figures, if there are none.
pub fn absence(container: &Container<'_>) -> Option<String> {
    container.absence().filter(|_| container.source() == Source::Metrics)
}

pub fn title(container: &Container<'_>) -> String {
    let role = match container.role {
        None => "",
        Some(Role::Init) => " (init)",
        Some(Role::Sidecar) => " (sidecar)",
        Some(Role::Ephemeral) => " (ephemeral)",
    };
    let gone = if container.gone { " (gone from newer pods)" } else { "" };
    format!("{}/{}{role}{gone}", container.key.namespace, container.key)
}

/// The rows under [`USAGE_HEADINGS`].
pub fn usage(container: &Container<'_>) -> Vec<[String; 8]> {
    let row = |metric: Metric| {
        let figures = container.best_usage().of(metric)?;
        let share = |used: u64, of: Option<u64>| {
            of.map_or("-".to_owned(), |of| {
                format!("{} ({:.0}%)", metric.show(of), float(used) * 100.0 / float(of))
            })
        };
        let [mean, p50, p95, p99, max] =
            [whole(figures.mean), figures.p50, figures.p95, figures.p99, figures.max].map(|v| metric.show(v));
        let request = share(figures.p95, container.resources.requests.get(metric));
        Some([
            metric.name().to_owned(),
            mean,
            p50,
            p95,
            p99,
            max,
            request,
            share(figures.max, container.resources.limit(metric)),
        ])
    };
    [Metric::Cpu, Metric::Memory].into_iter().filter_map(row).collect()
}

pub fn totals(container: &Container<'_>, report: &Report<'_>) -> String {
    let Container { usage, coverage, .. } = container;
    let mut parts = Vec::new();
    let covered =
        duration(Duration::try_from_secs_f64(container.curve().1.covered_seconds).unwrap_or_default());
    if let Some(kernel) = container.kernel_in_use() {
        parts.push(format!("{} over {covered}", count(kernel.readings, Source::Kernel.noun())));
        parts.extend([count(kernel.gaps.len(), "gap"), count(usage.samples, "sample")]);
    } else if let Some(core_hours) = container.core_hours {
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
pub fn pods(workload: &AllPods, report: &Report<'_>) -> Vec<[String; 7]> {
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

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn total_note(workload: &AllPods) -> String {
    let used = workload.total.core_hours.map(|hours| format!("{} in all. ", show_core_hours(hours)));
    used.unwrap_or_default() + "The total adds up what ran at the same moment."
}

/// The advice for each container of each workload, with a heading that names them.
pub fn workload_advice<'a>(report: &'a Report<'_>) -> Vec<(String, &'a Advice)> {
    let has_namespaces =
        report.workloads.windows(2).any(|pair| pair[0].name.namespace != pair[1].name.namespace);
    let mut all = Vec::new();
    for workload in &report.workloads {
        let namespace =
            if has_namespaces { format!(" in {}", workload.name.namespace) } else { String::new() };
        let source = if workload.pods.len() > 1 { ", from its busiest pod" } else { "" };
        let subject = |container| format!("{container} of {}{namespace}{source}", workload.name);
        all.extend(workload.advice.iter().map(|(container, advice)| (subject(container), advice)));
    }
    all
}

/// Those of the source that its figures are from.
pub fn gaps<'a>(container: &'a Container<'_>) -> &'a [Gap] {
    container.kernel_in_use().map_or(&container.coverage.gaps, |kernel| &kernel.gaps)
}

/// The latest ends and the longest gaps, at `most` so many of each, in the order of time. What is left out is
/// said first.
pub fn timeline(container: &Container<'_>, most: usize) -> Vec<String> {
    let (ends, mut gaps) = (&container.terminations, Vec::from_iter(gaps(container)));
    gaps.sort_by_key(|gap| Reverse(gap.length()));
    let skipped = ends.len().saturating_sub(most);
    let notes = [
        match skipped {
            0 => None,
            1 => Some(format!("End 1 of {} is left out here; -o json lists all", ends.len())),
            _ => Some(format!("Ends 1 to {skipped} of {} are left out here; -o json lists all", ends.len())),
        },
        (gaps.len() > most)
            .then(|| format!("Only the {most} longest of {} gaps are here; -o json lists all", gaps.len())),
    ];
    let number = |index: usize| {
        if ends.len() > 1 { format!("end {} of {}: ", index + 1, ends.len()) } else { String::new() }
    };
    let ends =
        ends.iter().enumerate().skip(skipped).map(|(index, end)| (end.time, number(index) + &end.describe()));
    let gaps = gaps
        .iter()
        .take(most)
        .map(|gap| (gap.from, format!("gap of {}: {}", duration(gap.length()), gap.cause)));
    let kills = container.child_kills.iter().rev().take(most).map(|kill| (kill.time, kill.describe()));
    let mut entries: Vec<_> = gaps.chain(ends).chain(kills).collect();
    entries.sort_by_key(|(time, _)| *time);
    let entries = entries.iter().map(|(time, what)| format!("{}  {what}", wording::time(*time)));
    notes.into_iter().flatten().chain(entries).collect()
}

/// To paste into the container's spec.
pub fn resources(advice: &Advice) -> Option<String> {
    // It takes the place of the whole block, so it also has the values that stay.
    let [cpu, memory, memory_limit, cpu_limit] = advice.values.quantities();
    let list = |name: &str, cpu: Option<String>, memory: Option<String>| {
        let lines = [("cpu", cpu), ("memory", memory)].into_iter();
        let lines: String =
            lines.filter_map(|(name, value)| Some(format!("\n    {name}: {}", value?))).collect();
        if lines.is_empty() { lines } else { format!("\n  {name}:{lines}") }
    };
    advice.has_values().then(|| {
        format!("resources:{}{}", list("requests", cpu, memory), list("limits", cpu_limit, memory_limit))
    })
}

pub fn basis(advice: &Advice) -> Vec<String> {
    let [cpu, memory, _] = advice.quantities();
    let [cpu_basis, memory_basis] = [advice.cpu_basis(), advice.memory_basis()];
    let line = |name, value, basis| match value {
        Some(value) => format!("{name} {value} is {basis}."),
        None => format!("{name} has no advice: {basis}."),
    };
    let lines = if !advice.has_values() && cpu_basis == memory_basis {
        vec![format!("None: {cpu_basis}.")]
    } else {
        vec![line("CPU", cpu, cpu_basis), line("Memory", memory, memory_basis)]
    };
    [lines, advice.remarks()].concat()
}

/// The rows under [`COMPARISON_HEADINGS`].
pub fn changes(comparison: &Comparison) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for pair @ Pair { baseline, current, .. } in &comparison.containers {
        for metric in [Metric::Cpu, Metric::Memory] {
            let figure = pair.figure(metric);
            let figures = [figure.of(baseline), figure.of(current)];
            let change = match figures {
                _ if metric == Metric::Cpu && pair.inconclusive.is_some() => Some("inconclusive".to_owned()),
                [Some(before), Some(after)] => {
                    change_percent(before, after).map(|change| format!("{change:+.1}%"))
                }
                _ => None,
            };
            let [before, after] =
                figures.map(|value| value.map_or("-".to_owned(), |value| figure.show(value)));
            let name = if metric == Metric::Cpu { pair.container.clone() } else { String::new() };
            rows.push([name, figure.name().to_owned(), before, after, change.unwrap_or_default()]);
        }
        let counts = [
            ("OOM kills".to_owned(), baseline.oom_kills, current.oom_kills),
            (format!("{}s", pair.source.noun()), baseline.usage.samples, current.usage.samples),
        ];
        for (name, before, after) in counts.into_iter().filter(|(_, before, after)| before + after > 0) {
            rows.push([String::new(), name, before.to_string(), after.to_string(), String::new()]);
        }
    }
    rows
}

pub fn doubts(comparison: &Comparison) -> Vec<String> {
    let doubt =
        |pair: &Pair| Some(format!("The CPU of {} is inconclusive: {}.", pair.container, pair.inconclusive?));
    comparison.containers.iter().filter_map(doubt).collect()
}
