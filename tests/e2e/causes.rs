//! Real deaths under a real collector, and the causes that a report then names.

use podmonitor_tests::workload::{self, IDLE, OUTGROW_THE_LIMIT, WAIT_FOR_GO, container, controller};
use podmonitor_tests::{
    Monitor, TestNamespace, User, api, assert_has, cluster, eventually, eventually_some, set,
};
use serde_json::{Value, json};

/// Once the monitor has finished, the container `app` of its report.
fn app_at_the_end(ns: &TestNamespace, monitor: &Monitor<'_>) -> Value {
    monitor.wait_state("Finished");
    let report = User::editor(ns).json(&format!("report {} -c app", monitor.name), 0);
    report["containers"][0].clone()
}

/// Makes the pod `web` and its monitor, and waits for some samples.
fn record<'a>(ns: &'a TestNamespace, pod: &Value) -> Monitor<'a> {
    // Not by kubectl, which would refuse a field that an older server drops.
    api::send("POST", &api::path(&ns.name, "pods"), pod).unwrap();
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_samples(5);
    monitor
}

#[test]
fn a_rollout_is_stopped_on_purpose() {
    let ns = TestNamespace::new("cause-rollout");
    let user = User::editor(&ns);
    ns.apply(&controller("Deployment", "web", "exec sleep inf"));
    assert_has!(user.run("report deployment/web", 2).1, "no set records deployment/web");
    user.run("record deployment/web", 0);
    set::wait_counts(&ns, "web", [1, 1, 0, 0, 0]);
    ns.kubectl(&["rollout", "restart", "deployment/web"]);
    set::wait_counts(&ns, "web", [1, 1, 1, 0, 0]);

    let (report, end) = eventually_some("the owner's Event is recorded", || {
        let report = user.json("report deployment/web --no-oom", 0);
        let end = report["containers"].as_array()?.iter().find_map(|it| it["terminations"].get(0))?.clone();
        end["evidence"].to_string().contains("by its ReplicaSet").then_some((report, end))
    });
    assert_eq!(json!([end["exit_code"], end["cause"], end["certain"]]), json!([137, "Stopped", true]));
    assert_eq!(json!([report["workloads"][0]["kind"], report["workloads"][1]]), json!(["Deployment", null]));
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report:#}");
    assert_has!(user.run("export deployment/web --format csv", 0).0, "timestamp,");
    // The pod is gone, so only its recording can tell.
    assert_eq!(user.json("why deployment/web", 0)["deaths"][0]["cause"], "Stopped");
}

#[test]
fn a_kill_for_a_probe_is_recorded_with_the_kubelets_events() {
    let ns = TestNamespace::new("cause-probe");
    let mut pod = workload::once("web", "exec sleep inf");
    let probe = json!({"exec": {"command": ["test", "!", "-e", "/tmp/go"]}, "periodSeconds": 1, "timeoutSeconds": 30});
    pod["spec"]["containers"][0]["livenessProbe"] = probe;
    let monitor = record(&ns, &pod);
    ns.go("web");
    let end = &app_at_the_end(&ns, &monitor)["terminations"][0];
    assert_eq!(json!([end["cause"], end["certain"]]), json!(["ProbeFailed", true]), "{end:#}");
}

#[test]
fn a_leak_is_named_by_report_and_by_why() {
    let ns = TestNamespace::new("cause-leak");
    let leak =
        r#"exec awk 'BEGIN { s = sprintf("%1500000s", ""); while (1) { a[i++] = s i; system("sleep 1") } }'"#;
    let monitor = record(&ns, &workload::once("web", &format!("{WAIT_FOR_GO}; {leak}")));
    ns.go("web");
    let app = app_at_the_end(&ns, &monitor);
    assert_eq!(app["terminations"][0]["cause"], "Leak", "{app:#}");
    assert_eq!(app["advice"]["memory_limit"], Value::Null);
    let answer = ns.pm(&["why", "web"]);
    assert_has!(answer, "Mi a minute");
    assert_has!(answer, "A higher limit only delays it");
}

#[test]
fn a_limit_that_the_spec_does_not_show_is_not_taken_for_the_containers() {
    let ns = TestNamespace::new("cause-above");
    let mut pod = workload::once("web", &format!("{WAIT_FOR_GO}; sleep 1; {OUTGROW_THE_LIMIT}"));
    pod["spec"]["containers"][0]["resources"]["limits"]["memory"] = json!("1Gi");
    let monitor = record(&ns, &pod);
    // The pod's cgroup is the only one above the container that holds no other test's pod.
    let uid = ns.get("pods/web")["metadata"]["uid"].as_str().unwrap().to_owned();
    let files = format!("-path '*/pod{uid}/memory.limit_in_bytes' -o -path '*/pod{uid}/memory.max'");
    cluster(&["node", "sh", "-c", &format!("echo 80M > $(find /sys/fs/cgroup {files} 2>/dev/null)")]);
    ns.go("web");
    let app = app_at_the_end(&ns, &monitor);
    assert_eq!(app["terminations"][0]["cause"], "OutOfMemory", "{app:#}");
    assert_has!(app["terminations"][0]["evidence"], "or the node or a cgroup above the pod ran out");
    assert_eq!(app["advice"]["memory_limit"], Value::Null);
}

#[test]
fn a_kill_at_the_pods_limit_names_the_container_that_held_most_where_the_cluster_has_such_limits() {
    let ns = TestNamespace::new("cause-pod");
    let fill = format!("dd if=/dev/zero of=/scratch/a bs=1M count=70 && touch /tmp/full; {IDLE}");
    let mut containers = [
        container("app", &format!("{WAIT_FOR_GO}; sleep 1; {OUTGROW_THE_LIMIT}")),
        container("cache", &fill),
    ];
    for container in &mut containers {
        container["resources"] = json!({});
    }
    containers[1]["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/scratch"}]);
    let mut pod = workload::pod("web", &containers);
    pod["spec"]["restartPolicy"] = json!("Never");
    pod["spec"]["resources"] = json!({"limits": {"memory": "96Mi"}});
    pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {"medium": "Memory"}}]);
    let monitor = record(&ns, &pod);
    eventually("the cache is full", || {
        ns.try_kubectl(&["exec", "web", "-c", "cache", "--", "test", "-e", "/tmp/full"]).is_ok()
    });
    monitor.wait_samples(3);
    ns.go("web");
    monitor.wait_log("web/app  ContainerTerminated");
    let end = User::editor(&ns).json("report web -c app", 0)["containers"][0]["terminations"][0].take();
    if api::minor_version() >= 34 {
        assert_eq!(end["cause"], "PodLimit", "{end:#}");
        assert_has!(end["evidence"], "cache held the most");
    } else {
        assert_eq!(json!([end["exit_code"], end["cause"]]), json!([0, null]));
    }
}
