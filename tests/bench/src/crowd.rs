//! 100 real collectors on the node: what they miss, whether they move in step, and what each costs.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use podmonitor_tests::workload::pair;
use podmonitor_tests::{Monitor, Running, TestNamespace, api, eventually_within};
use serde_json::json;
use test_metrics_server::API_PATH;

use crate::daemon_set::without_agent;
use crate::figure::Unit::{Bytes, Count, Millicores, Ratio};
use crate::figure::{Figure, millicores};
use crate::operator::{Overheard, wait_caught_up, wait_for_deletions};
use crate::peers::Prometheus;
use crate::process::Process;
use crate::published::Published;

const COLLECTORS: usize = 100;
/// Fewer than the collectors, since starting pods is what takes the time, and a collector works alone anyway.
const TARGETS: usize = 10;
const WINDOW: Duration = Duration::from_mins(5);
/// In step, all would act within one second. At random, the busiest second of polls has about a fifth of them.
const MOST_IN_A_SECOND: f64 = COLLECTORS as f64 / 4.0;

pub fn measure(prometheus: &Path, operator: &Path) -> Vec<Figure> {
    let _no_agent = without_agent();
    let (ns, prometheus) = (TestNamespace::new("crowd"), Prometheus::start(prometheus));
    let monitors = record(&ns);
    // Only now: 110 pods starting can stall the API server past the Lease, and nothing would restart this one.
    let mut operator = Overheard::start(operator);
    wait_caught_up();
    wait_for_deletions();
    let collectors: Vec<_> = monitors.iter().map(|monitor| Process::of_pod(&monitor.pod())).collect();
    let parts = [
        ("collector", collectors.clone()),
        ("shim", collectors.iter().map(|collector| collector.parent().unwrap()).collect()),
        ("pause", collectors.iter().map(|collector| collector.sibling()).collect()),
        ("prometheus", vec![prometheus.process()]),
    ];
    let cpu = |(_, all): &(&str, Vec<Process>)| all.iter().map(|process| process.cpu()).sum::<Duration>();

    let (since, start, before) = (Timestamp::now(), Instant::now(), parts.each_ref().map(cpu));
    let earlier_writes = operator.writes().len();
    let (published, status_writes) = changes_during(&ns, || {
        Published::during(WINDOW, &[format!("{API_PATH}/namespaces/{}/pods?labelSelector=target", ns.name)])
    });
    let (until, operator_writes) = (Timestamp::now(), operator.writes().len() - earlier_writes);
    let costs = std::array::from_fn(|n| {
        let (name, all) = &parts[n];
        let each = |total: f64| total / all.len() as f64;
        let memory = each(all.iter().map(|process| process.pss()).sum());
        Cost {
            name,
            memory,
            cpu: each(millicores(cpu(&parts[n]).saturating_sub(before[n]), start.elapsed())),
        }
    });
    prometheus.assert_recorded(&ns.name);

    let served = (0..TARGETS).flat_map(|n| ns.served(&target(n)));
    let polls: Vec<_> = served.map(|served| served.at).filter(|at| (since..until).contains(at)).collect();
    let in_second = |second| polls.iter().filter(|at| at.as_second() == second).count();
    let each_second = (since.as_second()..until.as_second()).map(in_second);
    eprintln!("Polls in each second: {:?}", each_second.collect::<Vec<_>>());
    let wrong: usize =
        monitors.iter().enumerate().map(|(n, monitor)| published.wrong_in(monitor, &target(n))).sum();
    let samples: usize = (0..COLLECTORS).map(|n| published.arrivals(&target(n)).len()).sum();
    let per_second = |times: &[Timestamp]| times.len() as f64 / until.duration_since(since).as_secs_f64();
    let mut figures = vec![
        Count.of("crowd_samples_wrong", wrong as f64).at_most(0.0),
        Count
            .of("crowd_polls_in_busiest_second", in_busiest_second(polls.clone()) as f64)
            .at_most(MOST_IN_A_SECOND),
        Count
            .of("crowd_status_writes_in_busiest_second", in_busiest_second(status_writes.clone()) as f64)
            .at_most(MOST_IN_A_SECOND),
        Count.of("operator_writes_settled", operator_writes as f64).at_most(0.0),
        Count.of("crowd_samples_published", samples as f64),
        Ratio.of("crowd_polls_per_second", per_second(&polls)),
        Ratio.of("crowd_status_writes_per_second", per_second(&status_writes)),
        Bytes.of("monitor_json_bytes", monitors[0].get().to_string().len() as f64),
        Bytes.of("collector_pod_json_bytes", monitors[0].pod().to_string().len() as f64),
    ];
    figures.extend(break_even(&costs));
    figures
}

fn target(monitor: usize) -> String {
    format!("target-{}", monitor % TARGETS)
}

/// The monitors are made at once, as a PodMonitorSet or a node's restart would have it.
fn record(ns: &TestNamespace) -> Vec<Monitor<'_>> {
    let create = |resource, manifest| api::send("POST", &api::path(&ns.name, resource), &manifest).unwrap();
    for n in 0..TARGETS {
        let mut pod = pair(&target(n));
        pod["metadata"]["labels"] = json!({"target": ""});
        create("pods", pod);
    }
    let monitors: Vec<_> = (0..COLLECTORS).map(|n| Monitor::existing(ns, &format!("monitor-{n}"))).collect();
    for (n, monitor) in monitors.iter().enumerate() {
        create("podmonitors", Monitor::manifest(&monitor.name, &json!({"podName": target(n)})));
    }
    let records = |monitor: &Monitor<'_>| {
        let conditions = monitor.status()["conditions"].as_array()?.clone();
        conditions
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["reason"] == "Recording")
            .then_some(())
    };
    for monitor in &monitors {
        // Longer than a test would wait: this one's turn may come after all the others'.
        eventually_within(Duration::from_mins(10), "all record", || records(monitor));
    }
    monitors
}

/// What `work` returns, and the time of each change to a monitor meanwhile.
fn changes_during<T>(ns: &TestNamespace, work: impl FnOnce() -> T) -> (T, Vec<Timestamp>) {
    let mut watch = Running::start(
        Command::new("kubectl")
            .args(["get", "pm", "--watch-only", "--output=name", "--namespace", &ns.name])
            .env("KUBECONFIG", api::cluster_dir().join("admin.conf"))
            .stdout(Stdio::piped()),
    );
    let lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let changes = thread::spawn(|| lines.map_while(Result::ok).map(|_| Timestamp::now()).collect());
    let result = work();
    assert!(watch.0.try_wait().unwrap().is_none(), "the watch of the monitors has ended early");
    drop(watch);
    (result, changes.join().unwrap())
}

fn in_busiest_second(mut times: Vec<Timestamp>) -> usize {
    times.sort();
    let from =
        |first: usize| times[first..].partition_point(|at| *at < times[first] + SignedDuration::from_secs(1));
    (0..times.len()).map(from).max().expect("nothing happened")
}

/// Of one process.
struct Cost<'a> {
    name: &'a str,
    memory: f64,
    cpu: f64,
}

fn break_even(costs: &[Cost<'_>; 4]) -> Vec<Figure> {
    let [collector, shim, pause, prometheus] = costs;
    // Prometheus would have a pod too.
    let memory = |main: &Cost<'_>| main.memory + shim.memory + pause.memory;
    let cpu = |main: &Cost<'_>| main.cpu + shim.cpu + pause.cpu;
    let parts = costs.iter().flat_map(|Cost { name, memory, cpu }| {
        [
            Bytes.of(&format!("crowd_{name}_pss_bytes"), *memory),
            Millicores.of(&format!("crowd_{name}_millicores"), *cpu),
        ]
    });
    let totals = [
        Bytes.of("monitor_pss_bytes", memory(collector)),
        Millicores.of("monitor_millicores", cpu(collector)),
        Count.of("break_even_pods_by_memory", (memory(prometheus) / memory(collector)).floor()),
        Count.of("break_even_pods_by_cpu", (cpu(prometheus) / cpu(collector)).floor()),
    ];
    parts.chain(totals).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_second_need_not_begin_on_a_whole_one() {
        let times = [5000, 900, 1100, 1899, 1900].map(|at| Timestamp::from_millisecond(at).unwrap());
        assert_eq!(in_busiest_second(times.into()), 3);
    }
}
