//! `/metrics`: a few series for each container, and the agent's own health. They are made anew for each scrape.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use podmonitor_analysis::kernel;
use podmonitor_analysis::readings::float;

use crate::agent::Agent;
use crate::clock::{self, Now, SECOND};
use crate::store::{PodEntry, Run, Store, Totals};

const PEAK_SPAN: u64 = 60 * SECOND;
/// A container that has ended keeps its series this long, so that its last kill is scraped.
const KEPT_AFTER_END: u64 = 300 * SECOND;
const LABELS: [&str; 3] = ["namespace", "pod", "container"];

pub fn render(agent: &Agent, store: &Store, streams: usize) -> Result<String, fmt::Error> {
    let mut page = String::new();
    add_containers(&mut page, store, clock::now())?;
    let help = "Always 1. Its labels name the agent's node and version.";
    add(
        &mut page,
        "agent_info",
        help,
        ["node", "version"],
        [([&*agent.node, env!("CARGO_PKG_VERSION")], 1.0)],
    )?;
    let mut own = |name, help, value| add(&mut page, name, help, [], [([], float(value))]);
    let (health, counts) = (store.health, &agent.counts);
    own("agent_containers", "Containers that are being read.", health.containers as u64)?;
    let help = "Containers past the limit, which are not read.";
    own("agent_skipped_containers", help, health.skipped_containers as u64)?;
    let read_at = health.read_at.map_or(0, |at| at.wall.unsigned_abs() / SECOND);
    own("agent_last_reading_timestamp_seconds", "When the containers were last read.", read_at)?;
    own("agent_pod_watch_up", "1 while the agent can watch its node's pods.", health.is_watching.into())?;
    own("agent_ring_bytes", "The memory that the readings take.", health.bytes as u64)?;
    own("agent_streams", "Open streams.", streams as u64)?;
    let help = "Ended containers that were dropped early for lack of memory.";
    own("agent_evicted_runs_total", help, health.evicted_runs)?;
    let help = "Containers that were dropped because no pod's status named them.";
    own("agent_unnamed_runs_total", help, health.unnamed_runs)?;
    own("agent_incidents_total", "Incidents that it has made.", counts.incidents.load(Relaxed))?;
    let help = "Deaths that got no incident, because of a bound or a refusal.";
    own("agent_skipped_incidents_total", help, counts.skipped_incidents.load(Relaxed))?;
    let help = "Tokens that were sent to the API server for review.";
    own("agent_token_reviews_total", help, counts.reviews.load(Relaxed))?;
    let help = "Requests that were refused for their token or for a limit.";
    own("agent_refused_requests_total", help, counts.refusals.load(Relaxed))?;
    Ok(page)
}

fn add_containers(page: &mut String, store: &Store, now: Now) -> fmt::Result {
    let all = containers(store, now);
    let mut of_runs = |name, help, value: &dyn Fn(&Run) -> Option<f64>| {
        let series = all.iter().filter_map(|(labels, pod)| {
            let runs = pod.named_runs().filter(|(name, _)| *name == labels[2]);
            Some((*labels, runs.filter_map(|(_, run)| value(run)).reduce(f64::max)?))
        });
        add(page, name, help, LABELS, series)
    };
    let help = "The most memory that the container needed in the last minute, spikes included and page cache left out.";
    of_runs("container_memory_peak_bytes", help, &|run| recent_peak(run, now).map(float))?;
    let help = "While a leak is suspected, the time until the container reaches its memory limit.";
    of_runs("container_memory_leak_seconds_left", help, &|run| {
        Some(run.progress.checks.time_to_limit.filter(|_| run.ended_at.is_none())?.as_secs_f64())
    })?;
    let rescued = || all.iter().filter(|(labels, pod)| pod.ceiling(labels[2]).is_some());
    let raises =
        rescued().map(|(labels, pod)| (*labels, float(pod.rescues.get(labels[2]).map_or(0, |it| it.raises))));
    add(
        page,
        "container_memory_raises_total",
        "Times that its memory limit was raised to rescue it.",
        LABELS,
        raises,
    )?;
    let at_ceiling = rescued().map(|(labels, pod)| (*labels, f64::from(pod.is_at_ceiling(labels[2]))));
    add(
        page,
        "container_memory_at_ceiling",
        "1 once it has needed all that its annotation allows.",
        LABELS,
        at_ceiling,
    )?;
    let mut total = |name, help, value: fn(Totals) -> u64| {
        let series = all.iter().map(|(labels, pod)| (*labels, float(value(pod.totals(labels[2])))));
        add(page, name, help, LABELS, series)
    };
    let help = "CPU periods in which the container ran under a limit.";
    total("container_cpu_periods_total", help, |it| it.periods)?;
    let help = "Those of them in which it was throttled.";
    total("container_cpu_throttled_periods_total", help, |it| it.throttled_periods)?;
    total("container_oom_kills_total", "OOM kills, of the container or of a process in it.", |it| {
        it.oom_kills
    })
}

/// As Prometheus has it, a name that ends in `_total` is a counter's.
///
/// A metrics library would first build a kilobyte for each series, and the allocator would keep that. The labels are
/// names that Kubernetes has checked, so Rust quotes them as Prometheus does.
fn add<'a, const N: usize>(
    page: &mut String,
    name: &str,
    help: &str,
    labels: [&str; N],
    series: impl IntoIterator<Item = ([&'a str; N], f64)>,
) -> fmt::Result {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(page, "# HELP podmonitor_{name} {help}\n# TYPE podmonitor_{name} {kind}")?;
    series.into_iter().try_for_each(|(values, value)| {
        let pairs = labels
            .iter()
            .zip(values)
            .sorted()
            .format_with(",", |(label, value), f| f(&format_args!("{label}={value:?}")));
        if N == 0 {
            writeln!(page, "podmonitor_{name} {value}")
        } else {
            writeln!(page, "podmonitor_{name}{{{pairs}}} {value}")
        }
    })
}

/// By their labels. Of two pods that had the same name, the later one counts.
fn containers(store: &Store, now: Now) -> BTreeMap<[&str; 3], &PodEntry> {
    let mut pods: Vec<_> =
        store.pods.values().filter_map(|entry| Some((entry, entry.pod.as_ref()?))).collect();
    pods.sort_by_key(|(entry, _)| entry.runs.last().map(|run| run.found_at));
    let is_recent =
        move |(_, run): &(_, &Run)| run.ended_at.is_none_or(|end| now.mono < end + KEPT_AFTER_END);
    let series = pods.into_iter().flat_map(|(entry, pod)| {
        entry
            .named_runs()
            .filter(is_recent)
            .map(move |(name, _)| ([pod.namespace(), pod.name(), name], entry))
    });
    series.collect()
}

fn recent_peak(run: &Run, now: Now) -> Option<u64> {
    // A few earlier readings show whether the high-water mark rose within the minute.
    let (since, margin) = (now.wall - PEAK_SPAN.cast_signed(), 10 * SECOND);
    let readings: Vec<_> = run.ring.after(since - margin.cast_signed()).collect();
    let has_start = run.has_start && now.mono < run.found_at + PEAK_SPAN + margin;
    let needs = kernel::Run::of(&readings).needs(has_start).zip(&readings);
    needs.filter(|(_, reading)| reading.millis > since).filter_map(|(need, _)| need).max()
}
