//! Real OOM kills, whose causes the kernel's counters make certain.

use podmonitor_tests::workload::{self, IDLE, OUTGROW_THE_LIMIT};
use podmonitor_tests::{Node, TestNamespace, User, api, assert_has};
use serde_json::{Value, json};

use crate::recorded::{container, has_cgroup_v2, on_both_nodes, record, reported};

on_both_nodes!(
    a_leak_a_spike_and_an_init_container_each_have_their_cause,
    files_in_memory_are_the_cause_of_later_runs_too,
    a_kill_at_the_pods_limit_names_the_container_that_held_most,
    a_killed_child_fails_the_gate,
);

/// Waits until the end with this index has the cause, with certainty.
#[track_caller]
fn certain_end(ns: &TestNamespace, node: Node, subject: &str, index: usize, cause: &str) -> Value {
    let has_cause = |it: &Value| {
        it["terminations"][index]["cause"] == cause && it["terminations"][index]["certain"] == true
    };
    reported(ns, node, subject, has_cause)["terminations"][index].take()
}

fn once(containers: &[Value]) -> Value {
    let mut pod = workload::pod("web", containers);
    pod["spec"]["restartPolicy"] = json!("Never");
    pod
}

fn with_volume(mut container: Value) -> Value {
    container["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/scratch"}]);
    container
}

fn a_leak_a_spike_and_an_init_container_each_have_their_cause(node: Node) {
    let ns = TestNamespace::new("kernel-causes");
    let leak =
        r#"exec awk 'BEGIN { s = sprintf("%1400000s", ""); while (1) { a[i++] = s i; system("sleep 1") } }'"#;
    let spike = format!("sleep 25; {OUTGROW_THE_LIMIT}");
    record(&ns, node, once(&[container("leak", "64Mi", leak), container("spike", "64Mi", &spike)]));
    let mut init = workload::idle("init");
    let migrate =
        format!("[ -e /scratch/tried ] && exit; touch /scratch/tried; sleep 3; {OUTGROW_THE_LIMIT}");
    init["spec"]["initContainers"] = json!([with_volume(container("migrate", "32Mi", &migrate))]);
    init["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    record(&ns, node, init);

    certain_end(&ns, node, "init/migrate", 0, "TooSmallAtStart");
    certain_end(&ns, node, "web/spike", 0, "Spike");
    assert_has!(certain_end(&ns, node, "web/leak", 0, "Leak")["evidence"], "Mi a minute");
    let user = User::editor(&ns);
    user.run("report init --no-oom", 1);
    let death = user.json("why web", 0)["deaths"][0].take();
    assert_eq!(json!([death["cause"], death["certain"]]), json!(["Leak", true]));
}

fn files_in_memory_are_the_cause_of_later_runs_too(node: Node) {
    let ns = TestNamespace::new("tmpfs");
    let write = r#"exec awk 'BEGIN { s = sprintf("%2000000s", ""); while (1) { print s >> "/scratch/f"; fflush(); system("sleep 1") } }'"#;
    let mut pod = workload::pod("web", &[with_volume(container("app", "48Mi", write))]);
    pod["spec"]["volumes"] =
        json!([{"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}]);
    record(&ns, node, pod);
    assert_has!(certain_end(&ns, node, "web/app", 0, "Tmpfs")["remedy"], "Delete the pod");
    assert_has!(certain_end(&ns, node, "web/app", 1, "Tmpfs")["evidence"], "left by earlier runs");
}

fn a_kill_at_the_pods_limit_names_the_container_that_held_most(node: Node) {
    let ns = TestNamespace::new("pod-limit");
    let fill = format!(
        "dd if=/dev/zero of=/scratch/a bs=1M count=70; sleep 10; dd if=/dev/zero of=/scratch/b bs=1M count=15; {IDLE}"
    );
    let hold = r#"exec awk 'BEGIN { s = sprintf("%16000000s", ""); system("sleep inf") }'"#;
    let mut pod = once(&[workload::container("app", hold), with_volume(workload::container("cache", &fill))]);
    pod["spec"]["containers"].as_array_mut().unwrap().iter_mut().for_each(|it| it["resources"] = json!({}));
    pod["spec"]["resources"] = json!({"limits": {"memory": "96Mi"}});
    pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {"medium": "Memory"}}]);
    record(&ns, node, pod);
    if api::minor_version() >= 34 {
        assert_has!(certain_end(&ns, node, "web/app", 0, "PodLimit")["evidence"], "cache held the most");
    } else {
        // An older server drops the pod's limit, so nothing is killed.
        reported(&ns, node, "web/cache", |it| {
            it["kernel"]["files_in_memory_bytes"].as_u64() >= Some(85 << 20)
        });
    }
}

fn a_killed_child_fails_the_gate(node: Node) {
    let ns = TestNamespace::new("child");
    record(&ns, node, once(&[container("app", "48Mi", &format!("sleep 25; ({OUTGROW_THE_LIMIT}); {IDLE}"))]));
    // On cgroup v2 the kubelet has the kernel kill the whole container.
    let (list, cause) =
        if has_cgroup_v2(node) { ("terminations", "Spike") } else { ("child_kills", "ChildKilled") };
    let app = reported(&ns, node, "web/app", |app| {
        app[list][0]["cause"] == cause && app[list][0]["certain"] == true
    });
    assert_eq!(app["oom_kills"], 1, "{app:#}");
    let user = User::editor(&ns);
    assert_has!(user.run("report web --no-oom", 1).0, "1 OOM kill");
    assert_eq!(user.json("why", 0)["deaths"][0]["cause"], cause);
}
