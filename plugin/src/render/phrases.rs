//! The words that the formats of a report share.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::budget::{Check, Comparison, Judgement, Pair};
use podmonitor_analysis::report::{AllPods, Finding};
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::usage::{Gap, KernelUsage};
use podmonitor_analysis::wording::{self, count, duration};
use podmonitor_analysis::{Container, Report, Source};
use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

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

/// Such as `a, b and 3 more`.
pub fn first_few(names: &[impl AsRef<str>], most: usize) -> String {
    let first = names.iter().take(most).map(|name| printable(name.as_ref())).join(", ");
    if names.len() > most { format!("{first} and {} more", names.len() - most) } else { first }
}

pub fn period(report: &Report<'_>) -> String {
    report.from.zip(report.to).map_or("no samples".to_owned(), |(from, to)| span(from, to))
}

pub fn span(from: Timestamp, to: Timestamp) -> String {
    format!("{} to {} ({})", wording::time(from), wording::time(to), duration(elapsed(from, to)))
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

/// What kernel readings show of one container, under labels.
pub fn kernel(container: &Container<'_>) -> Vec<(&'static str, String)> {
    let Some(kernel) = &container.kernel else { return Vec::new() };
    let throttling = match (kernel.throttling.describe(), kernel.throttling.throttled_periods) {
        (_, Some(0)) => " It was not throttled.".to_owned(),
        (Some(words), _) => format!(" It was {words}."),
        _ => String::new(),
    };
    let highest = kernel.points.iter().map(|it| it.cpu).max();
    let highest = highest.map(|it| format!(" The table has means of 15 s; its busiest reading took {it}."));
    let cpu = kernel
        .cpu_seconds
        .map(|seconds| format!("{seconds:.2} CPU seconds.{throttling}{}", highest.unwrap_or_default()));
    let all = [("Peak", peak(kernel)), ("Held", parts(kernel)), ("Used", cpu)];
    all.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

fn peak(kernel: &KernelUsage<'_>) -> Option<String> {
    let peak = kernel.peak_bytes?;
    let sentence = match kernel.highest_reading_bytes.filter(|_| kernel.peaks_in_spikes()) {
        Some(level) => format!("{peak}, in spikes. No reading here caught more than {level}."),
        None => format!("{peak}."),
    };
    let caveat = match (kernel.high_water_bytes, kernel.mark_above_need()) {
        (None, _) => " This kernel has no high-water mark, so it is the peak of the readings.".to_owned(),
        (_, Some(mark)) => format!(" With cache it reached {mark}, so its need lies between the two."),
        _ => String::new(),
    };
    Some(sentence + &caveat)
}

fn parts(kernel: &KernelUsage<'_>) -> Option<String> {
    let some = |it: Bytes| if it.0 == 0 { "no".to_owned() } else { format!("{it} of") };
    let (heap, files, cache) =
        (kernel.heap_bytes?, some(kernel.files_in_memory_bytes?), some(kernel.cache_bytes?));
    Some(format!("Up to {heap} of heap, {files} shared memory or files in memory, and {cache} cache."))
}

pub fn total_note(workload: &AllPods) -> String {
    let used = workload.total.core_hours.map(|hours| format!("{} in all. ", show_core_hours(hours)));
    used.unwrap_or_default()
        + "The total adds up what ran at the same moment. CPU max is of means over 15 s or a sample's window."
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
    let (which, are) =
        if skipped == 1 { ("End 1".to_owned(), "is") } else { (format!("Ends 1 to {skipped}"), "are") };
    let notes = [
        (skipped > 0).then(|| format!("{which} of {} {are} left out here", ends.len())),
        (gaps.len() > most).then(|| format!("Only the {most} longest of {} gaps are here", gaps.len())),
    ];
    let ends = ends.iter().enumerate().skip(skipped).map(|(index, end)| match ends.len() {
        1 => (end.time, end.describe()),
        all => (end.time, format!("end {} of {all}: {}", index + 1, end.describe())),
    });
    let gaps =
        gaps.iter().take(most).map(|it| (it.from, format!("gap of {}: {}", duration(it.length()), it.cause)));
    let kills = container.child_kills.iter().rev().take(most).map(|kill| (kill.time, kill.describe()));
    let entries = gaps.chain(ends).chain(kills).sorted_by_key(|(time, _)| *time);
    let entries = entries.map(|(time, what)| format!("{}  {what}", wording::time(time)));
    notes.into_iter().flatten().map(|note| note + "; -o json lists all").chain(entries).collect()
}

/// To paste into the container's spec.
pub fn resources(advice: &Advice) -> Option<String> {
    // It takes the place of the whole block, so it also has the values that stay.
    let [cpu, memory, memory_limit, cpu_limit] = advice.values.quantities();
    let mut yaml = vec!["resources:".to_owned()];
    for (list, cpu, memory) in [("requests", cpu, memory), ("limits", cpu_limit, memory_limit)] {
        yaml.extend((cpu.is_some() || memory.is_some()).then(|| format!("  {list}:")));
        yaml.extend(cpu.map(|it| format!("    cpu: {it}")));
        yaml.extend(memory.map(|it| format!("    memory: {it}")));
    }
    advice.has_values().then(|| yaml.join("\n"))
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

pub fn doubts(comparison: &Comparison) -> Vec<String> {
    let doubt =
        |pair: &Pair| Some(format!("The CPU of {} is inconclusive: {}.", pair.container, pair.inconclusive?));
    comparison.containers.iter().filter_map(doubt).collect()
}

pub fn worst_first(judgement: &Judgement) -> Vec<&Check> {
    judgement.checks.iter().sorted_by_key(|check| Reverse(check.verdict)).collect()
}

/// A check's detail, with its source where the report has more than one.
pub fn check(check: &Check, report: &Report<'_>) -> String {
    match check.source.filter(|_| report.containers.iter().any(|it| it.source() == Source::Kernel)) {
        Some(source) => format!("{} (from {}s)", check.detail, source.noun()),
        None => check.detail.clone(),
    }
}

/// What a report without any kernel readings cannot show.
pub fn without_agent(report: &Report<'_>) -> Option<&'static str> {
    let text = "These are samples of the metrics API. The node agent would add the spikes between them, throttling, \
        short runs and killed child processes.";
    (!report.containers.is_empty() && report.containers.iter().all(|it| it.kernel.is_none())).then_some(text)
}
