//! The operator among thousands of pods and monitors. No node takes those pods, so none of them runs.

use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use podmonitor_api::names::{COLLECTOR, MANAGED_BY_LABEL};
use podmonitor_tests::{Monitor, TestNamespace, api, eventually, eventually_within, workload};
use serde_json::{Value, json};

use crate::figure::Unit::{Bytes, Count, Ratio, Seconds};
use crate::figure::{Figure, MIB};
use crate::operator::{self, Overheard};
use crate::process::Process;
use crate::simulated::in_parallel;

/// The operator's default.
const CONCURRENCY: usize = 16;
const TIMEOUT: Duration = Duration::from_mins(15);
/// Longer than the operator waits before it tries anything again.
const WINDOW_AFTER_RESTART: Duration = Duration::from_secs(25);

pub fn measure(program: &Path) -> Vec<Figure> {
    let strangers = TestNamespace::new("strangers");
    let mut figures = among_strangers(&strangers);

    let (few, bare, many) =
        (TestNamespace::new("few"), TestNamespace::new("bare"), TestNamespace::new("many"));
    let operator = operator::in_pod();
    add_monitors(&few, 0..100);
    let (rss_100, template) = (operator.rss(), Monitor::existing(&few, &name(0)).pod());
    drop(few);
    operator::wait_for_deletions();

    let direct = add_pods_like(&bare, &template, 1000);
    let cpu_before = operator.cpu();
    let through_monitors = add_monitors(&many, 0..1000);
    let (rss_1000, cpu) = (operator.rss(), operator.cpu().saturating_sub(cpu_before));
    add_monitors(&many, 1000..5000);
    let rss_5000 = operator.rss();
    let (early_slope, late_slope) = ((rss_1000 - rss_100) / 900.0, (rss_5000 - rss_1000) / 4000.0);
    figures.extend([
        Count.of(
            "set_cpu_millis_per_pod_event_5000",
            cpu_per_pod_event(&many, operator).as_secs_f64() * 1000.0,
        ),
        Bytes.of("operator_rss_bytes_1000", rss_1000).at_most(40.0 * MIB),
        // What a monitor adds above 1,000, over what it adds below. The allocator grows by steps, hence the tenth.
        Ratio.of("operator_rss_slope_5000_vs_1000", late_slope / early_slope).at_most(1.1),
        Ratio.of("pods_for_1000_monitors_vs_direct", through_monitors.div_duration_f64(direct)).at_most(4.0),
        Count.of("operator_writes_after_restart", writes_after_restart(program) as f64).at_most(0.0),
        Bytes.of("operator_rss_bytes_100", rss_100),
        Bytes.of("operator_rss_bytes_5000", rss_5000),
        Bytes.of("operator_restart_peak_rss_bytes_5000", operator::restarted().peak_rss()),
        Seconds.of("pods_for_1000_monitors_seconds", through_monitors.as_secs_f64()),
        Seconds.of("pods_direct_1000_seconds", direct.as_secs_f64()),
        Seconds.of("operator_cpu_seconds_for_1000_monitors", cpu.as_secs_f64()),
    ]);
    figures
}

/// The larger of two: the operator that ran while the pods came, and one that started among them.
fn among_strangers(ns: &TestNamespace) -> Vec<Figure> {
    operator::wait_for_deletions();
    let operator = operator::restarted();
    let alone = operator.rss();
    create(ns, "pods", 0..5000, |name| {
        let mut pod = workload::idle(name);
        pod["spec"]["schedulerName"] = json!("none");
        pod
    });
    let among = operator.rss().max(operator::restarted().rss());
    vec![Ratio.of("operator_rss_with_5000_strangers_vs_none", among / alone).at_most(1.05)]
}

/// Of a set that matches nothing, among the monitors and collectors of this namespace.
fn cpu_per_pod_event(ns: &TestNamespace, operator: Process) -> Duration {
    const EVENTS: u32 = 40;
    let spec = json!({"selector": {"matchLabels": {"app": "none"}}});
    ns.apply(&json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodMonitorSet", "metadata": {"name": "idle"}, "spec": spec}));
    eventually("the set has a status", || ns.get("podmonitorsets/idle")["status"].is_object());
    let before = operator.cpu();
    for number in 0..EVENTS {
        let mut pod = workload::idle(&format!("other-{number}"));
        pod["spec"]["schedulerName"] = json!("none");
        api::send("POST", &api::path(&ns.name, "pods"), &pod).unwrap();
        // Longer than the operator waits to take several as one.
        thread::sleep(Duration::from_millis(400));
    }
    let used = operator.cpu().saturating_sub(before);
    ns.delete("podmonitorsets/idle");
    used / EVENTS
}

/// Returns how long it took until each had its pod, once each also says that the pod is pending.
fn add_monitors(ns: &TestNamespace, numbers: Range<usize>) -> Duration {
    let start = Instant::now();
    create(ns, "podmonitors", numbers.clone(), |name| {
        Monitor::manifest(name, &json!({"podName": name, "collector": {"nodeSelector": {"pool": "none"}}}))
    });
    eventually_within(TIMEOUT, "each monitor has its pod", || (count_pods(ns) == numbers.end).then_some(()));
    let took = start.elapsed();
    for number in numbers {
        Monitor::existing(ns, &name(number)).wait_state("CollectorPending");
    }
    took
}

/// Returns how long it took to create them, once the scheduler is done with them too.
fn add_pods_like(ns: &TestNamespace, collector: &Value, count: usize) -> Duration {
    api::send("POST", &api::path(&ns.name, "serviceaccounts"), &json!({"metadata": {"name": COLLECTOR}}))
        .unwrap();
    let mut labels = collector["metadata"]["labels"].clone();
    labels[MANAGED_BY_LABEL] = json!("pm-bench");
    let annotations = &collector["metadata"]["annotations"];
    let start = Instant::now();
    create(
        ns,
        "pods",
        0..count,
        |name| json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": collector["spec"]}),
    );
    let took = start.elapsed();
    for number in 0..count {
        let pod = format!("pods/{}", name(number));
        eventually("the scheduler has refused the pod", || ns.get(&pod)["status"]["conditions"].is_array());
    }
    took
}

fn writes_after_restart(program: &Path) -> usize {
    let mut operator = Overheard::start(program);
    let probe = operator::wait_caught_up();
    thread::sleep(WINDOW_AFTER_RESTART);
    let (of_probe, others): (Vec<_>, Vec<_>) =
        operator.writes().into_iter().partition(|write| write.contains(&probe));
    assert!(!of_probe.is_empty(), "the proxy does not see the operator's writes");
    others.len()
}

fn name(number: usize) -> String {
    format!("web-{number}")
}

fn create(
    ns: &TestNamespace,
    resource: &str,
    numbers: Range<usize>,
    manifest: impl Fn(&str) -> Value + Sync,
) {
    let path = api::path(&ns.name, resource);
    in_parallel(CONCURRENCY, numbers, |number| {
        api::send("POST", &path, &manifest(&name(number))).unwrap();
    });
}

/// Without listing them, which would slow the API server that is being timed.
fn count_pods(ns: &TestNamespace) -> usize {
    let page = ns.get("pods?limit=1");
    let remaining = page["metadata"]["remainingItemCount"].as_u64().unwrap_or_default();
    page["items"].as_array().map_or(0, Vec::len) + usize::try_from(remaining).unwrap()
}
