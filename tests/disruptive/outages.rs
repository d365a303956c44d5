//! Parts of the cluster go away and come back.

use podmonitor_tests::proxy::Proxy;
use podmonitor_tests::{
    Credentials, Finally, Process, Recording, TestNamespace, assert_has, cluster, eventually, kubectl,
    rounds, try_kubectl, workload,
};
use serde_json::json;

const METRICS_API: &str = "--filename=tests/cluster/metrics-api.yaml";

#[test]
fn without_metrics_server_it_says_what_to_install_and_records_once_it_is() {
    let ns = TestNamespace::new("no-metrics");
    let removed = Finally(|| drop(kubectl(&["apply", METRICS_API])));
    // The Endpoints may go with the Service, before their own turn.
    kubectl(&["delete", METRICS_API, "--ignore-not-found"]);
    ns.apply(&workload::idle("web"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    assert_has!(monitor.wait_state("MetricsNotInstalled"), "install metrics-server");
    drop(removed);
    monitor.wait_state("Recording");
    assert_eq!(monitor.collector_restarts(), 0);
}

#[test]
fn a_metrics_server_that_is_down_or_frozen_is_a_gap() {
    let ns = TestNamespace::new("metrics-down");
    let monitor = ns.recorded(json!({}));
    for (stop, start) in [(&["hold"][..], &["release"][..]), (&["signal", "STOP"], &["signal", "CONT"])] {
        let command =
            |words: &[&str]| drop(cluster(&[&words[..1], &["metrics-server"], &words[1..]].concat()));
        let stopped = Finally(|| command(start));
        command(stop);
        monitor.wait_state("MetricsUnavailable");
        drop(stopped);
        monitor.wait_state("Recording");
    }
    let recording = monitor.recording();
    recording.assert_holes_have_gaps();
    assert!(recording.gap_reasons().contains(&"MetricsUnavailable"), "{:?}", recording.events);
}

#[test]
fn a_collector_survives_a_minute_without_the_api_server() {
    let ns = TestNamespace::new("api-down");
    let monitor = ns.recorded(json!({}));
    let stopped = Finally(|| {
        cluster(&["release", "kube-apiserver"]);
        eventually("the API server is back", || try_kubectl(&["get", "--raw=/readyz"]).is_ok());
    });
    cluster(&["hold", "kube-apiserver"]);
    // The length of the outage is the fault itself.
    std::thread::sleep(std::time::Duration::from_secs(rounds(60, 300).into()));
    drop(stopped);

    monitor.wait_log("Gap");
    // Both watches are back.
    monitor.set(&json!({"interval": "1s"}));
    monitor.wait_log("SettingsChanged");
    ns.delete("pods/web");
    monitor.wait_state("WaitingForPod");
    let recording = monitor.recording();
    recording.assert_matches_served(&ns.served("web"));
    assert_eq!((recording.gap_reasons()[0], monitor.collector_restarts()), ("MetricsUnavailable", json!(0)));
}

#[test]
fn a_watch_that_expires_misses_no_event() {
    let (ns, dir, proxy) =
        (TestNamespace::new("expiry"), tempfile::tempdir().unwrap(), Proxy::start(Credentials::collector()));
    proxy.set(|traffic| traffic.expire_watches = true);
    let args = ["--pod=web", "--namespace", &ns.name, "--data-dir", dir.path().to_str().unwrap()];
    let collector = Process::spawn("pm-collector", &args, &proxy.credentials);
    ns.apply(&workload::idle("web"));
    eventually("it records", || collector.stdout().contains("cpu="));
    ns.delete("pods/web");
    eventually("it sees the deletion", || collector.stdout().contains("PodDeleted"));
    assert!(proxy.traffic().expired >= 2);
    assert_eq!(Recording::in_folder(dir.path()).of_type("PodStarted").len(), 1);
    assert!(!collector.stderr().contains("WARN"), "{}", collector.stderr());
}
