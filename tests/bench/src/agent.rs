//! The DaemonSet's agent among 100 real containers, beside netdata, Prometheus and a bare loop.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use podmonitor_tests::private_agent::{PrivateAgent, cgroup_root};
use podmonitor_tests::prometheus::{address, ask_agent};
use podmonitor_tests::runtime::{agent_pod, container_ids, signal_all};
use podmonitor_tests::workload::{self, IDLE};
use podmonitor_tests::{Node, Running, TestNamespace, api, repository, run};
use serde_json::{Value, json};

use crate::figure::Unit::{Bytes, Count, Millicores, Ratio};
use crate::figure::{Figure, MIB};
use crate::netdata::Netdata;
use crate::operator::wait_for_deletions;
use crate::peers::Prometheus;
use crate::process::{Process, millicores_during};

const CONTAINERS: usize = 100;
const CHANGING: usize = 10;
const UNTIL_SIGUSR1: &str = "trap 'exit 0' TERM; trap : USR1; sleep inf & wait";
/// Uses CPU, and holds another amount of memory, every second.
const BUSY: &str =
    "while :; do dd if=/dev/zero bs=$((RANDOM % 2048 + 128))k count=1 2>/dev/null | sleep 0.9; done";
const RING: Duration = Duration::from_mins(15);
const WINDOW: Duration = Duration::from_mins(2);
const SPIKES: i32 = 20;
const BETWEEN_SPIKES: Duration = Duration::from_secs(6);

#[derive(clap::Args)]
pub struct Tools {
    agent: PathBuf,
    image: PathBuf,
    prometheus: PathBuf,
    /// This and libuv are unpacked Debian packages
    netdata: PathBuf,
    libuv: PathBuf,
}

pub fn measure(tools: &Tools, containers_per_pod: usize) -> Vec<Figure> {
    wait_for_deletions();
    let ns = TestNamespace::new("agent");
    let (pods, token) = (start_pods(&ns, containers_per_pod), ns.reader_token());
    let (start, prometheus) = (Instant::now(), Prometheus::scraping(&tools.prometheus, "/metrics/cadvisor"));
    let all =
        api::list("/api/v1/pods?fieldSelector=status.phase=Running").iter().flat_map(container_ids).collect();
    let (netdata, floor) = (Netdata::start(&tools.netdata, &tools.libuv, all), start_floor(&pods));
    let (changing, calm) = pods.split_at(CHANGING / containers_per_pod);
    for pod in changing {
        signal_all(pod, "SIGUSR1");
    }
    let spikes = make_spikes(&ns, &token);
    start_streamed_pod(&ns);

    // The ring fills in its own time. The monitor ends before it is full, since its stream costs the agent too.
    sleep(RING.saturating_sub(start.elapsed() + WINDOW + Duration::from_secs(30)));
    let mut figures = streaming_collector(&ns);
    sleep(RING.saturating_sub(start.elapsed()));
    let agent = Process::of_pod(&agent_pod());
    let processes = [agent, netdata.process(), prometheus.process(), Process::of(&floor)];
    let [cpu, netdata_cpu, prometheus_cpu, floor_cpu] = millicores_during(WINDOW, processes);
    let [rss, netdata_rss, prometheus_rss, _] = processes.map(Process::rss);
    assert!(netdata.has_all(), "netdata has lost a container");
    let ids: Vec<_> = pods.iter().flat_map(container_ids).collect();
    let count = format!("count({})", cadvisor_series("working_set", &ids.join("|")));
    let started = CONTAINERS as f64;
    assert_eq!(prometheus.value(&count, None), Some(started), "Prometheus lacks a container");
    assert!(agent_metric("podmonitor_agent_containers ", &token) > started);

    for pod in calm {
        signal_all(pod, "SIGUSR1");
    }
    // A second agent has only readings of changing containers in its ring.
    let credentials = PrivateAgent::credentials();
    let fresh = PrivateAgent::start_program(&tools.agent, &credentials, &[]);
    // It has dropped the readings of the pause containers by then.
    sleep(Duration::from_secs(15));
    let ring_before = fresh.metric("ring_bytes", &token);
    let [busy_cpu, busy_floor_cpu] = millicores_during(WINDOW, [agent, Process::of(&floor)]);
    let readings = started * WINDOW.as_secs_f64();
    let ring_bytes = (fresh.metric("ring_bytes", &token) - ring_before) as f64 / readings;

    figures.extend([
        Ratio.of("agent_cpu_vs_netdata", cpu / netdata_cpu).at_most(0.08),
        Ratio.of("agent_cpu_vs_prometheus", cpu / prometheus_cpu).at_most(0.6),
        Ratio.of("agent_cpu_vs_floor", busy_cpu / busy_floor_cpu).at_most(1.4),
        Ratio.of("agent_rss_vs_netdata", rss / netdata_rss).at_most(0.35),
        Ratio.of("agent_rss_vs_prometheus", rss / prometheus_rss).at_most(0.15),
        Ratio.of("ring_bytes_per_reading", ring_bytes).at_most(16.0),
        Bytes.of("agent_image_bytes", fs::metadata(&tools.image).unwrap().len() as f64).at_most(5e6),
        Millicores.of("agent_millicores", cpu),
        Millicores.of("agent_millicores_all_changing", busy_cpu),
        Millicores.of("netdata_millicores", netdata_cpu),
        Millicores.of("prometheus_cadvisor_millicores", prometheus_cpu),
        Millicores.of("floor_millicores", floor_cpu),
        Millicores.of("floor_millicores_all_changing", busy_floor_cpu),
        Bytes.of("agent_rss_bytes", rss),
        Bytes.of("netdata_rss_bytes", netdata_rss),
        Bytes.of("prometheus_cadvisor_rss_bytes", prometheus_rss),
    ]);
    figures.extend(missed(&spikes, &ns, &prometheus));
    figures
}

fn start_pods(ns: &TestNamespace, containers_per_pod: usize) -> Vec<Value> {
    let mut spiky = workload::container("app", IDLE);
    spiky["resources"]["limits"] = json!({"memory": "512Mi"});
    ns.apply(&workload::pod("spikes", &[spiky]));
    let names: Vec<_> = (0..CONTAINERS / containers_per_pod).map(|number| format!("web-{number}")).collect();
    let container =
        |number| workload::container(&format!("app-{number}"), &format!("{UNTIL_SIGUSR1}; {BUSY}"));
    let containers: Vec<_> = (0..containers_per_pod).map(container).collect();
    for name in &names {
        ns.apply(&workload::pod(name, &containers));
    }
    ns.wait_phase("spikes", "Running");
    names
        .iter()
        .inspect(|name| ns.wait_phase(name, "Running"))
        .map(|name| ns.get(&format!("pods/{name}")))
        .collect()
}

fn start_floor(pods: &[Value]) -> Running {
    const V1: [&str; 6] = [
        "memory.usage_in_bytes",
        "memory.stat",
        "memory.max_usage_in_bytes",
        "memory.oom_control",
        "cpu.stat",
        "cpuacct.usage",
    ];
    const V2: [&str; 7] = [
        "memory.current",
        "memory.stat",
        "memory.peak",
        "memory.events",
        "cpu.stat",
        "cpu.pressure",
        "memory.pressure",
    ];
    let (program, source) = (api::cluster_dir().join("floor"), repository().join("tests/bench/floor.c"));
    run("cc", &["-O2", "-o", program.to_str().unwrap(), source.to_str().unwrap()], "").unwrap();
    let (mut floor, names) = (Command::new(program), if Node::V1.has_cgroup_v2() { &V2[..] } else { &V1 });
    for (pod, id) in pods.iter().flat_map(|pod| container_ids(pod).into_iter().map(move |id| (pod, id))) {
        let cgroup = format!("kubepods/burstable/pod{}/{id}", pod["metadata"]["uid"].as_str().unwrap());
        floor.args(
            names.iter().map(|name| cgroup_root(name.split('.').next().unwrap()).join(&cgroup).join(name)),
        );
    }
    Running::start(&mut floor)
}

/// The value on the first line of the agent's `/metrics` that has `series`.
fn agent_metric(series: &str, token: &str) -> f64 {
    let url = format!("http://{}/metrics", address(&agent_pod()));
    let page = ask_agent(&url, token);
    let line = page.lines().find(|line| !line.starts_with('#') && line.contains(series)).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

/// The local cluster's cAdvisor does not reach containerd, so it labels a container only with its cgroup.
fn cadvisor_series(metric: &str, container_ids: &str) -> String {
    format!("container_memory_{metric}_bytes{{id=~'.*/({container_ids})'}}")
}

struct Spike {
    /// From just before it until the next, in seconds since 1970.
    seconds: Range<i64>,
    bytes: f64,
    by_agent: f64,
    by_netdata: f64,
}

/// Each is 7% higher than the last, so the last one's size is no answer for it.
fn make_spikes(ns: &TestNamespace, token: &str) -> Vec<Spike> {
    let id = container_ids(&ns.get("pods/spikes")).remove(0);
    let series = format!("memory_peak_bytes{{container=\"app\",namespace={:?},pod=\"spikes\"}}", ns.name);
    let spike = |number| {
        let (bytes, start) = ((60.0 * 1.07_f64.powi(number)).round() * MIB, Timestamp::now().as_second());
        ns.kubectl(&[
            "exec",
            "spikes",
            "--",
            "dd",
            "if=/dev/zero",
            "of=/dev/null",
            &format!("bs={bytes}"),
            "count=1",
        ]);
        sleep(BETWEEN_SPIKES);
        let seconds = start..Timestamp::now().as_second();
        Spike {
            by_agent: agent_metric(&series, token),
            by_netdata: Netdata::highest_memory(&id, &seconds),
            seconds,
            bytes,
        }
    };
    (0..SPIKES).map(spike).collect()
}

fn missed(spikes: &[Spike], ns: &TestNamespace, prometheus: &Prometheus) -> [Figure; 4] {
    let count = |seen: &dyn Fn(&Spike) -> f64| {
        spikes.iter().filter(|spike| (seen(spike) / spike.bytes - 1.0).abs() > 0.05).count() as f64
    };
    let id = container_ids(&ns.get("pods/spikes")).remove(0);
    let scraped = |metric: &str, Spike { seconds, .. }: &Spike| {
        let series = cadvisor_series(metric, &id);
        let query = format!("max_over_time({series}[{}s])", seconds.end - seconds.start);
        prometheus.value(&query, Some(seconds.end)).unwrap_or(0.0)
    };
    [
        Count.of("agent_spikes_missed", count(&|it| it.by_agent)).at_most(0.0),
        Count.of("netdata_spikes_missed", count(&|it| it.by_netdata)),
        Count.of("prometheus_spikes_missed", count(&|it| scraped("working_set", it))),
        Count.of("prometheus_spikes_missed_by_max_usage", count(&|it| scraped("max_usage", it))),
    ]
}

/// It has five changing containers.
fn start_streamed_pod(ns: &TestNamespace) {
    let containers = ["a", "b", "c", "d", "e"].map(|name| workload::container(name, BUSY));
    ns.apply(&workload::pod("streamed", &containers));
    ns.wait_phase("streamed", "Running");
}

/// The collector of that pod, once it has written the 10 minutes that the agent held. Both are deleted afterwards.
fn streaming_collector(ns: &TestNamespace) -> Vec<Figure> {
    let monitor = ns.monitor("streamed", &json!({"podName": "streamed"}));
    monitor.wait_condition("KernelReadings", "Streaming");
    monitor.wait_state("Recording");
    let collector = Process::of_pod(&monitor.pod());
    let [cpu, shim_cpu] = millicores_during(WINDOW, [collector, collector.parent().unwrap()]);
    let peak = collector.peak_rss();
    ns.delete("podmonitors/streamed");
    ns.delete("pods/streamed");
    ns.wait_gone("pods/pm-streamed");
    ns.wait_gone("pods/streamed");
    vec![
        Ratio.of("streaming_collector_cpu_vs_shim", cpu / shim_cpu).at_most(1.0),
        Bytes.of("streaming_collector_peak_rss_bytes", peak).at_most(16.0 * MIB),
        Millicores.of("streaming_collector_millicores", cpu),
    ]
}
