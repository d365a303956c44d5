//! The main job, as the README shows it.

use podmonitor_tests::{Monitor, TestNamespace, assert_has, eventually, kubectl, workload};
use serde_json::json;

#[test]
fn a_known_load_is_recorded_digit_for_digit() {
    let ns = TestNamespace::new("load");
    ns.kubectl(&["apply", "-f", "samples/web.yaml", "-f", "samples/podmonitor.yaml"]);
    let monitor = Monitor::existing(&ns, "web");
    monitor.wait_state("Recording");
    monitor.wait_samples(10);

    let recording = monitor.recording();
    recording.assert_matches_served(&ns.served("web"));
    // The first samples may catch the containers still starting.
    let cpu = &recording.column("app", "cpu_millicores")[3..];
    let mean = cpu.iter().sum::<f64>() / f64::from(u32::try_from(cpu.len()).unwrap());
    assert!((85.0..=115.0).contains(&mean), "{cpu:?}");
    let sidecar = &recording.column("cache", "memory_bytes")[3..];
    assert!(sidecar.iter().all(|bytes| (48.0..=52.0).contains(&(bytes / 1_048_576.0))), "{sidecar:?}");

    let table = ns.kubectl(&["get", "pm", "-o", "wide"]);
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        lines[0].join(" "),
        "NAME POD COLLECTOR STATE CPU MEMORY OOMS SAMPLED AGE STORAGE SAMPLES RESTARTS"
    );
    assert_eq!(
        [&lines[1][..4], &[lines[1][9], lines[1][11]]].concat(),
        ["web", "web", "pm-web", "Recording", "pvc/pm-web", "0"]
    );
    let logs = ns.kubectl(&["logs", "pm-web"]);
    for time in recording.times() {
        assert_has!(logs, format!("{time}  web/app  cpu="));
    }
    assert!(ns.kubectl(&["exec", "pm-web", "--", "cat", "/data/usage.log"]).contains(&recording.rows[0]));
    assert_has!(monitor.sh("cat /data/collector.log"), "Recording: recording pod web");
    let events = ns.kubectl(&["events", "--for=pm/web"]);
    assert!(events.contains("Created claim pm-web") && events.contains("Created pod pm-web"), "{events}");

    let copy = tempfile::tempdir().unwrap();
    ns.kubectl(&["cp", "pm-web:/data", copy.path().to_str().unwrap()]);
    assert_has!(std::fs::read_to_string(copy.path().join("usage.log")).unwrap(), recording.rows[0]);

    ns.kubectl(&["delete", "pm", "web"]);
    for child in [
        "pods/pm-web",
        "persistentvolumeclaims/pm-web",
        "serviceaccounts/podmonitor-collector",
        "rolebindings/podmonitor-collector",
    ] {
        ns.wait_gone(child);
    }
}

#[test]
fn a_monitor_made_before_its_pod_waits_and_then_records() {
    let ns = TestNamespace::new("early");
    ns.apply(&workload::idle("web-7d9c"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    eventually("it offers a hint", || {
        monitor.wait_state("WaitingForPod") == "no pod web; did you mean web-7d9c?"
    });
    assert!(ns.served("web").is_empty());
    ns.apply(&workload::idle("web"));
    monitor.wait_state("Recording");
    monitor.wait_samples(2);
    monitor.recording().assert_matches_served(&ns.served("web"));
}

#[test]
fn a_monitor_in_the_operators_namespace_records_a_pod_of_another() {
    let (shop, system) = (TestNamespace::named("shop"), TestNamespace::system());
    shop.apply(&workload::idle("web"));
    kubectl(&["apply", "-f", "samples/other-namespace.yaml"]);
    let monitor = Monitor::existing(&system, "shop-web");
    monitor.wait_state("Recording");
    monitor.recording().assert_matches_served(&shop.served("web"));
    assert_eq!(shop.served("web")[0].user, "system:serviceaccount:podmonitor-system:podmonitor-collector");
    assert!(shop.names("rolebindings").is_empty());
    system.kubectl(&["delete", "pm", "shop-web"]);
}

#[test]
fn the_load_test_sample_records_one_container_on_a_claim() {
    let ns = TestNamespace::new("sample");
    ns.apply(&workload::pair("web"));
    ns.kubectl(&["apply", "-f", "samples/load-test.yaml"]);
    let monitor = Monitor::existing(&ns, "load-test");
    monitor.wait_state("Recording");
    assert_eq!(monitor.status()["storage"], "pvc/pm-load-test");
    assert!(monitor.recording().column("proxy", "memory_bytes").is_empty());
    for line in monitor.logs().lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).is_ok(), "not JSON: {line}");
    }
}
