//! A new collector image, rolled out in place.

use podmonitor_api::names::COLLECTOR_IMAGE;
use podmonitor_tests::operator::{Operator, ScaledDown, wait_until_no_monitors};
use podmonitor_tests::{
    Monitor, TestNamespace, assert_has, eventually, run, tag_image, try_kubectl, workload,
};
use serde_json::{Value, json};

const NEW: &str = "localhost/podmonitor-collector:next";
const FAILED_IMAGE: &str = "lsalab.nthu/failed-image";
const BROKEN: &str = "localhost/podmonitor-collector:missing";

fn pods(ns: &TestNamespace) -> Vec<Value> {
    ns.list("pods?labelSelector=app.kubernetes.io/name=podmonitor-collector")
}

fn count(pods: &[Value], image: &str) -> usize {
    pods.iter().filter(|pod| pod["spec"]["containers"][0]["image"] == image).count()
}

#[test]
fn an_upgrade_keeps_every_empty_dir_and_a_bad_image_is_rolled_back() {
    wait_until_no_monitors();
    let ns = TestNamespace::new("upgrade");
    ns.apply(&workload::idle("web"));
    let monitors: Vec<_> = (0..5).map(|n| ns.monitor(&format!("m{n}"), &json!({"podName": "web"}))).collect();
    for monitor in &monitors {
        monitor.wait_state("Recording");
    }
    let before: Vec<_> = monitors.iter().map(Monitor::recording).collect();
    let old = monitors[0].pod()["spec"]["containers"][0]["image"].as_str().unwrap().to_owned();
    tag_image(&old, NEW);
    // Neither a pod that only looks like a collector nor another namespace's collector may halt this upgrade.
    let mut impostor = workload::idle("impostor");
    impostor["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "podmonitor-operator"});
    impostor["metadata"]["annotations"] = json!({FAILED_IMAGE: NEW});
    impostor["metadata"]["ownerReferences"] = monitors[0].pod()["metadata"]["ownerReferences"].take();
    ns.apply(&impostor);
    let tenant = TestNamespace::new("tenant");
    let halted = tenant.monitor("web", &json!({"podName": "web"}));
    halted.wait_state("WaitingForPod");

    let _down = ScaledDown::start();

    tenant.kubectl(&["annotate", "pod/pm-web", &format!("{FAILED_IMAGE}={NEW}")]);
    let operator = Operator::start(&["--collector-image", NEW]);
    eventually("all have the new image", || {
        let pods = pods(&ns);
        let on_trial = pods
            .iter()
            .filter(|pod| pod["metadata"]["annotations"]["lsalab.nthu/upgrade"].is_string())
            .count();
        assert!(on_trial <= 3);
        count(&pods, NEW) == 5 && on_trial == 0
    });
    halted.wait_condition("UpToDate", "UpgradeFailed");
    tenant.kubectl(&["delete", "pm/web", "--cascade=foreground"]);
    drop(operator);

    let operator = Operator::start(&["--collector-image", BROKEN, "--upgrade-timeout=15s"]);
    eventually("the first three have the bad image", || count(&pods(&ns), BROKEN) == 3);
    for (monitor, before) in monitors.iter().zip(before) {
        assert_has!(monitor.wait_condition("UpToDate", "UpgradeFailed"), BROKEN);
        monitor.wait_state("Recording");
        monitor.wait_samples(2);
        let recording = monitor.recording();
        assert!(recording.rows.starts_with(&before.rows) && recording.of_type("RecordingStarted").len() == 1);
        recording.assert_holes_have_gaps();
    }
    assert_eq!(count(&pods(&ns), NEW), 5);
    assert_has!(ns.wait_event("UpgradeFailed"), BROKEN);
    assert_has!(operator.process.stderr(), "Upgrading: Moving pod");
    // It fails, since the deployed operator is down.
    assert_has!(try_kubectl(&["pm", "doctor", "-n", &ns.name]).unwrap_err(), "5 UpgradeFailed");
    let writes = operator.proxy.traffic().writes;
    assert_eq!(
        writes.iter().filter(|write| write.starts_with("PATCH") && write.contains("/pods/")).count(),
        6,
        "{writes:?}"
    );
    let late = ns.monitor("late", &json!({"podName": "web"}));
    late.wait_state("Recording");
    assert_eq!(late.pod()["spec"]["containers"][0]["image"], NEW);
}

/// Puts in the collector's place a pod as the operator made them before there was an agent.
fn replace_with_an_earlier_pod(ns: &TestNamespace, monitor: &Monitor<'_>) {
    let uid = |object: Value| object["metadata"]["uid"].as_str().unwrap().to_owned();
    let pod = include_str!("../../operator/tests/pod-before-the-agent.json")
        .replace("MONITOR_UID", &uid(monitor.get()))
        .replace("ACCOUNT_UID", &uid(ns.get("serviceaccounts/podmonitor-collector")))
        .replace("NAMESPACE", &ns.name);
    tag_image(COLLECTOR_IMAGE, "localhost/podmonitor-collector:earlier");
    ns.delete_and_wait("pods/pm-web");
    run("kubectl", &["create", "--namespace", &ns.name, "--filename=-"], &pod).unwrap();
}

#[test]
fn a_pod_from_before_the_agent_keeps_recording_and_says_that_it_needs_a_restart() {
    let ns = TestNamespace::new("earlier-pod");
    let monitor = ns.recorded(json!({}));
    let down = ScaledDown::start();
    replace_with_an_earlier_pod(&ns, &monitor);
    monitor.wait_samples(2);
    let (pod, before) = (monitor.pod_uid(), monitor.recording());
    drop(down);

    eventually("it has the new image", || count(&pods(&ns), COLLECTOR_IMAGE) == 1);
    monitor.set(&json!({"output": {"maxKernelSize": "1Gi"}}));
    monitor.wait_condition("UpToDate", "UpToDate");
    assert_has!(monitor.wait_condition("KernelReadings", "RestartRequired"), "delete the pod");
    monitor.wait_state("Recording");
    monitor.wait_samples(2);
    assert_eq!((monitor.pod_uid(), monitor.collector_restarts()), (pod.clone(), json!(1)));
    assert!(monitor.recording().rows.starts_with(&before.rows));

    ns.delete_and_wait("pods/pm-web");
    monitor.wait_new_collector(&pod);
    monitor.wait_condition("KernelReadings", "Streaming");
}
