//! What happens to the recorded pod is in the recording.

use podmonitor_tests::workload::{IDLE, OUTGROW_THE_LIMIT, WAIT_FOR_GO, container};
use podmonitor_tests::{Monitor, TestNamespace, User, api, assert_has, eventually, workload};
use serde_json::{Value, json};

fn restart_count(ns: &TestNamespace) -> Value {
    ns.get("pods/web")["status"]["containerStatuses"][0]["restartCount"].clone()
}

#[test]
fn a_finished_job_leaves_a_readable_file_and_no_more_polling() {
    let ns = TestNamespace::new("job");
    let mut spec = workload::pod_spec(&[container("app", WAIT_FOR_GO)]);
    spec["restartPolicy"] = json!("Never");
    ns.apply(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "build"}, "spec": {"template": {"spec": spec}}}));
    eventually("the Job has a pod", || !ns.names("pods").is_empty());
    let pod = ns.names("pods").remove(0);
    ns.apply(&workload::idle("witness"));
    let monitor = ns.monitor("build", &json!({"podName": pod}));
    monitor.wait_state("Recording");
    ns.go(&pod);
    assert_has!(monitor.wait_state("Finished"), "succeeded");

    // A poll may have been under way.
    ns.wait_scrapes("witness", 1);
    let served = ns.served(&pod);
    ns.wait_scrapes("witness", 4);
    assert_eq!(ns.served(&pod).len(), served.len());
    let recording = monitor.recording();
    recording.assert_matches_served(&served);
    assert_eq!(recording.of_type("PodFinished")[0]["phase"], "Succeeded");
    assert_eq!(recording.of_type("ContainerTerminated")[0]["exit_code"], 0);

    // Neither the Job's removal nor the loss of the emptyDir starts it again.
    ns.kubectl(&["delete", "job", "build", "--cascade=foreground"]);
    ns.delete_and_wait(&format!("pods/{}", monitor.collector()));
    ns.wait_event("RecordingLost");
    monitor.wait_state("Finished");
}

#[test]
fn a_real_oom_kill_is_in_the_log_the_file_the_table_and_an_event() {
    let ns = TestNamespace::new("oom");
    ns.apply(&workload::pod(
        "web",
        &[container("app", &format!("{WAIT_FOR_GO}; sleep 1; {OUTGROW_THE_LIMIT}"))],
    ));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_state("Recording");
    ns.go("web");

    assert_has!(ns.wait_event("OOMKilled"), "with a limit of 64Mi");
    eventually("the restart is counted", || monitor.status()["restarts"] == 1);
    assert_eq!(monitor.status()["lastOOMKill"]["container"], "app");
    assert_eq!(ns.kubectl(&["get", "pm", "--no-headers"]).split_whitespace().nth(6), Some("1"));
    assert_has!(
        monitor.logs(),
        "web/app  ContainerTerminated  exit_code=137  memory_limit=64Mi  reason=OOMKilled"
    );
    let recording = monitor.recording();
    let [kill] = recording.of_type("ContainerTerminated")[..] else { panic!("{:?}", recording.events) };
    assert_eq!((&kill["reason"], &kill["memory_limit_bytes"]), (&json!("OOMKilled"), &json!(64 << 20)));
    assert_eq!(recording.of_type("ContainerStarted").len(), 2);
}

#[test]
fn kills_while_the_collector_was_down_are_found_afterwards() {
    let ns = TestNamespace::new("absent");
    let forge = r"printf 'bye\n2026-12-25T09:42:27Z  web/app  cpu=9m\033[2J' >/dev/termination-log";
    ns.apply(&workload::pod(
        "web",
        &[container("app", &format!("{WAIT_FOR_GO}; sleep 1; {forge}; exit 137"))],
    ));
    let monitor = ns.monitor("web", &json!({"podName": "web", "storage": {"size": "1Gi"}}));
    monitor.wait_state("Recording");
    monitor.set(&json!({"collector": {"nodeSelector": {"no": "such-node"}}}));
    assert_has!(monitor.wait_state("CollectorPending"), "cannot be scheduled");
    for count in 1..=2 {
        ns.go("web");
        eventually("the container is back", || restart_count(&ns) == count);
    }
    monitor.set(&json!({"collector": null}));
    monitor.wait_state("Recording");
    let logs = monitor.logs();
    assert_has!(logs, r"bye\n2026-12-25T09:42:27Z  web/app  cpu=9m\u{1b}[2J");
    assert!(!logs.contains('\x1b') && !logs.contains("\n2026-12-25T09:42:27Z"), "{logs}");

    // A further restart of the collector tells nothing twice.
    let old = monitor.pod_uid();
    ns.delete("pods/pm-web");
    monitor.wait_new_collector(&old);
    let recording = monitor.recording();
    let [end] = recording.of_type("ContainerTerminated")[..] else { panic!("{:?}", recording.events) };
    assert_eq!(
        [&end["exit_code"], &end["reason"], &end["restart_count"]],
        [&json!(137), &json!("Error"), &json!(1)]
    );
    assert_eq!(recording.gap_reasons()[0], "CollectorDown");
    assert_eq!([&monitor.status()["restarts"], &monitor.status()["oomKills"]], [2, 0]);
    assert_has!(User::editor(&ns).run("report web --no-oom", 3).0, "1 end unaccounted for");
}

#[test]
fn a_deleted_pod_is_waited_for_and_its_successor_recorded() {
    let ns = TestNamespace::new("successor");
    let monitor = ns.recorded(json!({}));
    ns.kubectl(&["delete", "pod", "web"]);
    monitor.wait_state("WaitingForPod");
    ns.apply(&workload::idle("web"));
    monitor.wait_state("Recording");
    let recording = monitor.recording();
    let started = recording.of_type("PodStarted");
    assert_eq!(recording.of_type("PodDeleted")[0]["uid"], started[0]["uid"]);
    assert_eq!(started[1]["uid"], ns.get("pods/web")["metadata"]["uid"]);
    assert!(recording.column("app", "memory_bytes").len() > recording.column("proxy", "memory_bytes").len());
}

/// Each that was recorded for the container, or with `Null` for the pod.
fn recorded_limits(monitor: &Monitor<'_>, container: &Value) -> Vec<Value> {
    let recording = monitor.recording();
    let events = recording.of_type("Resources").into_iter().filter(|event| event["container"] == *container);
    events.map(|event| event["limits"].clone()).collect()
}

#[test]
fn the_limits_in_force_are_recorded_and_not_those_that_are_only_asked_for() {
    let ns = TestNamespace::new("resizing");
    let monitor = ns.recorded(json!({}));
    let resize = |resources: Value| {
        let patch = json!({"spec": {"containers": [{"name": "app", "resources": resources}]}}).to_string();
        ns.try_kubectl(&["patch", "pod", "web", "--subresource=resize", "-p", &patch])
    };
    let mut expected = vec![json!({"cpu": "100m", "memory": "64Mi"})];

    let grown = resize(json!({"limits": {"memory": "96Mi"}}));
    // Before 1.33 there is no resize, and the status has no limits: they can only come from the spec.
    assert_eq!(grown.is_ok(), api::minor_version() >= 33, "{grown:?}");
    if grown.is_ok() {
        monitor.wait_log("limits.memory=96Mi");
        expected.push(json!({"cpu": "100m", "memory": "96Mi"}));
        // No node has this much, so it stays a wish.
        resize(json!({"limits": {"cpu": "900"}, "requests": {"cpu": "900"}})).unwrap();
        eventually("the kubelet declines", || {
            ns.get("pods/web")["status"].to_string().contains("PodResizePending")
        });
    }
    monitor.wait_samples(2);
    assert_eq!(recorded_limits(&monitor, &json!("app")), expected);
}

#[test]
fn pod_level_resources_are_recorded_without_a_container_where_the_cluster_has_them() {
    let ns = TestNamespace::new("pod-level");
    let mut pod = workload::pod("web", &[container("app", IDLE)]);
    pod["spec"]["containers"][0]["resources"] = json!({});
    pod["spec"]["resources"] = json!({"limits": {"memory": "80Mi"}});
    // Not by kubectl, which would refuse the field that a server before 1.34 drops.
    api::send("POST", &api::path(&ns.name, "pods"), &pod).unwrap();
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_state("Recording");
    let expected = (api::minor_version() >= 34).then(|| json!({"memory": "80Mi"}));
    assert_eq!(recorded_limits(&monitor, &Value::Null), Vec::from_iter(expected));
}
