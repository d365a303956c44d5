//! `/metrics`: a few series for each container, and the agent's own health. They are made anew for each scrape.

use std::collections::BTreeMap;

use podmonitor_analysis::kernel;
use podmonitor_analysis::readings::metric::float;
use prometheus::{Counter, CounterVec, Gauge, GaugeVec, Opts, Registry, TextEncoder};

use crate::clock::{Now, SECOND};
use crate::store::{PodEntry, Run, Store, Totals};

const PEAK_SPAN: u64 = 60 * SECOND;
/// A container that has ended keeps its series this long, so that its last kill is scraped.
const KEPT_AFTER_END: u64 = 300 * SECOND;
const LABELS: [&str; 3] = ["namespace", "pod", "container"];

/// What the server counts.
pub struct Requests {
    pub streams: usize,
    pub reviews: u64,
    pub refusals: u64,
}

pub fn render(node: &str, store: &Store, requests: &Requests, now: Now) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("podmonitor".to_owned()), None)?;
    add_containers(&registry, store, now)?;
    let info = Opts::new("agent_info", "Always 1. Its labels name the agent's node and version.");
    let info =
        Gauge::with_opts(info.const_label("node", node).const_label("version", env!("CARGO_PKG_VERSION")))?;
    info.set(1.0);
    registry.register(Box::new(info))?;
    let health = store.health;
    let read_at = health.read_at.map_or(0, |at| at.wall.unsigned_abs() / SECOND);
    for (name, help, value) in [
        ("agent_containers", "Containers that are being read.", health.containers as u64),
        (
            "agent_skipped_containers",
            "Containers past the limit, which are not read.",
            health.skipped_containers as u64,
        ),
        ("agent_last_reading_timestamp_seconds", "When the containers were last read.", read_at),
        ("agent_pod_watch_up", "1 while the agent can watch its node's pods.", health.is_watching.into()),
        ("agent_ring_bytes", "The memory that the readings take.", health.bytes as u64),
        ("agent_streams", "Open streams.", requests.streams as u64),
    ] {
        let gauge = Gauge::new(name, help)?;
        gauge.set(float(value));
        registry.register(Box::new(gauge))?;
    }
    for (name, help, value) in [
        (
            "agent_evicted_runs_total",
            "Ended containers that were dropped early for lack of memory.",
            health.evicted_runs,
        ),
        (
            "agent_unnamed_runs_total",
            "Containers that were dropped because no pod's status named them.",
            health.unnamed_runs,
        ),
        ("agent_incidents_total", "Incidents that it has made.", health.incidents),
        (
            "agent_skipped_incidents_total",
            "Deaths that got no incident, because of a bound or a refusal.",
            health.skipped_incidents,
        ),
        (
            "agent_token_reviews_total",
            "Tokens that were sent to the API server for review.",
            requests.reviews,
        ),
        (
            "agent_refused_requests_total",
            "Requests that were refused for their token or for a limit.",
            requests.refusals,
        ),
    ] {
        let counter = Counter::new(name, help)?;
        counter.inc_by(float(value));
        registry.register(Box::new(counter))?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

fn add_containers(registry: &Registry, store: &Store, now: Now) -> prometheus::Result<()> {
    let help = "The most memory that the container needed in the last minute, spikes included and page cache left out.";
    let peaks = GaugeVec::new(Opts::new("container_memory_peak_bytes", help), &LABELS)?;
    let help = "While a leak is suspected, the time until the container reaches its memory limit.";
    let leaks = GaugeVec::new(Opts::new("container_memory_leak_seconds_left", help), &LABELS)?;
    let counter = |name: &str, help: &str| CounterVec::new(Opts::new(name, help), &LABELS);
    let counters = [
        counter("container_cpu_periods_total", "CPU periods in which the container ran under a limit.")?,
        counter("container_cpu_throttled_periods_total", "Those of them in which it was throttled.")?,
        counter("container_oom_kills_total", "OOM kills, of the container or of a process in it.")?,
    ];
    for (labels, pod) in containers(store, now) {
        let runs = pod.runs.iter().filter(|run| run.container() == Some(labels[2]));
        if let Some(left) =
            runs.clone().filter(|run| run.ended_at.is_none()).find_map(|run| run.time_to_limit)
        {
            leaks.with_label_values(&labels).set(left.as_secs_f64());
        }
        if let Some(peak) = runs.filter_map(|run| recent_peak(run, now)).max() {
            peaks.with_label_values(&labels).set(float(peak));
        }
        let Totals { periods, throttled_periods, oom_kills } = pod.totals(labels[2]);
        for (counter, value) in counters.iter().zip([periods, throttled_periods, oom_kills]) {
            counter.with_label_values(&labels).inc_by(float(value));
        }
    }
    registry.register(Box::new(peaks))?;
    registry.register(Box::new(leaks))?;
    counters.into_iter().try_for_each(|counter| registry.register(Box::new(counter)))
}

/// By their labels. Of two pods that had the same name, the later one counts.
fn containers(store: &Store, now: Now) -> BTreeMap<[&str; 3], &PodEntry> {
    let mut pods: Vec<_> = store.pods().filter_map(|pod| Some((pod, pod.names.as_ref()?))).collect();
    pods.sort_by_key(|(pod, _)| pod.runs.last().map(|run| run.found_at));
    let series = pods.into_iter().flat_map(|(pod, names)| {
        let recent =
            pod.runs.iter().filter(move |run| run.ended_at.is_none_or(|end| now.mono < end + KEPT_AFTER_END));
        recent.filter_map(move |run| Some(([&*names.namespace, &*names.name, run.container()?], pod)))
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
