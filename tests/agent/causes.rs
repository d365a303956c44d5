//! Real OOM kills, whose causes the kernel's counters make certain. Each has its incident with nothing armed, and a
//! monitor that is made only then reports the same.

use podmonitor_tests::incident::assert_cause;
use podmonitor_tests::{Node, TestNamespace, User, api, assert_has, cases, eventually_within};
use serde_json::{Value, json};

use crate::recorded::{on_both_nodes, record, reported};

on_both_nodes!(
    a_leak_a_spike_a_full_container_and_an_init_container_each_have_their_cause,
    files_in_memory_are_the_cause_of_later_runs_too,
    a_kill_at_the_pods_limit_names_the_container_that_held_most,
    a_killed_child_fails_the_gate,
);

/// Gives the report of `POD/CONTAINER`, once the last entry of its `list` has the cause.
#[track_caller]
fn assert_reported(ns: &TestNamespace, node: Node, subject: &str, list: &str, cause: &str) -> Value {
    assert_cause(&ns.wait_incident(node, subject), cause);
    let pod = subject.split_once('/').unwrap().0;
    ns.monitor(pod, &json!({"podName": pod}));
    reported(ns, node, subject, |it| {
        it[list]
            .as_array()
            .into_iter()
            .flatten()
            .any(|end| end["cause"] == cause && end["certain"] == (cause != "Leak"))
    })
}

fn a_leak_a_spike_a_full_container_and_an_init_container_each_have_their_cause(node: Node) {
    let ns = TestNamespace::new("kernel-causes");
    // The status forgets an init container's failure, so only a monitor that saw it can report it.
    record(&ns, node, cases::init("init"));
    assert_reported(&ns, node, "init/migrate", "terminations", "TooSmallAtStart");
    // Their causes depend on how fast memory grows, so no two start at once.
    for pod in [cases::leak("leak", 45), cases::full("full"), cases::spike("spike")] {
        let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
        ns.start_on(node, pod);
        ns.wait_phase(&name, "Running");
    }
    assert_reported(&ns, node, "spike/app", "terminations", "Spike");
    assert_cause(&ns.wait_incident(node, "full/app"), "OutOfMemory");
    assert_has!(
        assert_reported(&ns, node, "leak/app", "terminations", "Leak")["terminations"],
        "Mi a minute"
    );
    assert_has!(ns.incidents("leak")[0]["spec"]["evidence"], "awk (PID 1) held");
    User::editor(&ns).run("report init --no-oom", 1);
}

fn files_in_memory_are_the_cause_of_later_runs_too(node: Node) {
    let ns = TestNamespace::new("tmpfs");
    ns.start_on(node, cases::tmpfs("web"));
    // Both may die within one second, so their times do not order them.
    let both = eventually_within(node.timeout(), "it dies again", || {
        Some(ns.incidents("web")).filter(|all| all.len() > 1)
    });
    assert!(both.iter().all(|incident| incident["spec"]["cause"] == "Tmpfs"), "{:#}", json!(both));
    assert_has!(json!(both), "left by earlier runs");
    assert_cause(both.iter().find(|incident| incident["spec"]["exitCode"] == 137).unwrap(), "Tmpfs");
    ns.monitor("web", &json!({"podName": "web"}));
    let app = reported(&ns, node, "web/app", |it| it["terminations"][0]["cause"] == "Tmpfs");
    assert_has!(app["terminations"], "Delete the pod");
}

fn a_kill_at_the_pods_limit_names_the_container_that_held_most(node: Node) {
    let ns = TestNamespace::new("pod-limit");
    if api::minor_version() < 34 {
        record(&ns, node, cases::pod_limit("web"));
        reported(&ns, node, "web/cache", |it| {
            it["kernel"]["files_in_memory_bytes"].as_u64() >= Some(85 << 20)
        });
        return assert_eq!(ns.incidents("web").len(), 0);
    }
    ns.start_on(node, cases::pod_limit("web"));
    assert_has!(
        assert_reported(&ns, node, "web/app", "terminations", "PodLimit")["terminations"],
        "cache held the most"
    );
    assert_has!(ns.pm(&["why", "web"]), "cache, last ");
}

fn a_killed_child_fails_the_gate(node: Node) {
    let ns = TestNamespace::new("child");
    ns.start_on(node, cases::child("web"));
    let (list, cause) =
        if node.has_cgroup_v2() { ("terminations", "Spike") } else { ("child_kills", "ChildKilled") };
    let app = assert_reported(&ns, node, "web/app", list, cause);
    assert_eq!((&app["oom_kills"], ns.incidents("web").len()), (&json!(1), 1), "{app:#}");
    let user = User::editor(&ns);
    assert_has!(user.run("report web --no-oom", 1).0, "1 OOM kill");
    let deaths = user.json("why", 0)["deaths"].take();
    assert_eq!(json!([deaths[0]["cause"], deaths[1]]), json!([cause, null]));
}
