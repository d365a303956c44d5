//! The profiles that the agents of both nodes write of real workloads.

use podmonitor_tests::sizing::{of_kind, oversized, plant_profile};
use podmonitor_tests::workload::{IDLE, pod_spec};
use podmonitor_tests::{
    Node, TestNamespace, assert_has, cases, eventually, eventually_some, eventually_within,
};
use serde_json::{Value, json};

use crate::recorded::MI;

fn advised(ns: &TestNamespace, subject: &str) -> Value {
    let answer = podmonitor_tests::try_kubectl(&[
        "pm",
        "advise",
        "-n",
        &ns.name,
        subject,
        "--lower-limits",
        "-o",
        "json",
    ])
    .unwrap_or_default();
    serde_json::from_str::<Value>(&answer).unwrap_or_default()["workloads"][0]["containers"][0].clone()
}

/// In Mi.
fn wait_peak(ns: &TestNamespace, node: Node, profile: &str, peak: f64) -> Value {
    eventually_within(node.timeout(), &format!("{profile} has a peak of {peak}"), || {
        let spec = ns.get(&format!("usageprofiles/{profile}"))["spec"].clone();
        let highest =
            spec["containers"][0]["days"].as_array()?.iter().filter_map(|day| day["peak"].as_u64()).max();
        (json!(highest).as_f64()? / MI - peak).abs().le(&6.0).then_some(spec)
    })
}

#[test]
fn a_deployments_profile_spans_both_nodes_and_a_rollout() {
    let ns = TestNamespace::new("profile");
    let on = |node: Node, size: u32| {
        let mut spec = pod_spec(&[oversized(
            "app",
            &format!("sleep 3; dd if=/dev/zero of=/dev/null bs={size}M count=1; {IDLE}"),
        )]);
        spec["containers"][0]["resources"]["requests"]["memory"] = json!("256Mi");
        node.place(&mut spec);
        ns.apply(&of_kind("Deployment", "web", spec));
    };
    on(Node::V1, 100);
    let first = wait_peak(&ns, Node::V1, "deployment-web", 100.0);
    let _turn = Node::reserve_vm();
    on(Node::V2, 150);
    let second = wait_peak(&ns, Node::V2, "deployment-web", 150.0);
    assert_eq!(first["containers"][0]["firstSeen"], second["containers"][0]["firstSeen"]);
    assert_eq!(ns.names("usageprofiles"), ["deployment-web"]);
    assert_eq!(second["containers"][0]["versions"].as_array().unwrap().len(), 2, "{second:#}");
    let table = ns.kubectl(&["get", "pmp"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(table, "NAME KIND WORKLOAD SEEN PEAK CPU PEAK MEMORY AGE deployment-web Deployment web ");
    // A peak is written sooner than the minute that advice needs.
    eventually_within(Node::V2.timeout(), "it has advice", || {
        advised(&ns, "deployment/web")["advice"]["memory_limit"].is_string().then_some(())
    });
    let app = advised(&ns, "deployment/web");
    assert!(
        app["provisional"] == true && app["advice"]["memory_request"].as_str().unwrap().starts_with("17"),
        "{app:#}"
    );
}

#[test]
fn a_cron_jobs_profile_counts_its_runs_and_a_damaged_one_starts_anew() {
    let ns = TestNamespace::new("profile-runs");
    let mut cron_job = of_kind(
        "CronJob",
        "export",
        pod_spec(&[oversized("app", "dd if=/dev/zero of=/dev/null bs=50M count=1; sleep 1")]),
    );
    cron_job["spec"]["suspend"] = json!(true);
    ns.apply(&cron_job);
    plant_profile(&ns.name, "CronJob", "export", &["app"], 400, 2);
    ns.kubectl(&[
        "patch",
        "pmp/cronjob-export",
        "--type=json",
        "-p",
        r#"[{"op": "replace", "path": "/spec/containers/0/firstSeen", "value": "x"}]"#,
    ]);
    let run = |name| ns.kubectl(&["create", "job", name, "--from=cronjob/export"]);
    run("first");
    wait_peak(&ns, Node::V1, "cronjob-export", 50.0);
    eventually("the reset has an Event", || !ns.pod_events("cronjob-export", "ProfileReset").is_empty());
    // A peak is written sooner than the run counts, and until then there is no figure to be provisional.
    eventually("it has one run", || advised(&ns, "cronjob/export")["runs"] == 1);
    assert_eq!(advised(&ns, "cronjob/export")["provisional"], true);
    run("second");
    run("third");
    eventually("it has three runs", || advised(&ns, "cronjob/export")["runs"].as_u64() >= Some(3));
    let app = advised(&ns, "cronjob/export");
    assert!(app["runs"] == 3 && app["provisional"] == false, "{app:#}");
}

#[test]
fn a_workload_that_dies_after_its_limit_was_lowered_is_sent_back() {
    let ns = TestNamespace::new("setback");
    let with_limit = |limit: &str| {
        let mut spec = pod_spec(&[oversized(
            "app",
            &format!("dd if=/dev/zero of=/dev/null bs=60M count=1 || exit 1; {IDLE}"),
        )]);
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": "20m"}, "limits": {"memory": limit}});
        Node::V1.place(&mut spec);
        ns.apply(&of_kind("Deployment", "web", spec));
    };
    with_limit("300Mi");
    wait_peak(&ns, Node::V1, "deployment-web", 60.0);
    with_limit("40Mi");
    let app = eventually_some("it has a risk of having died", || {
        Some(advised(&ns, "deployment/web")).filter(|it| it["risk"] == "died")
    });
    assert_eq!([&app["go_back_to"]["memory_limit"], &app["advice"]["memory_limit"]], ["300Mi"; 2], "{app:#}");
}

#[test]
fn files_that_an_init_container_left_in_memory_count_for_the_container_that_mounts_them() {
    let ns = TestNamespace::new("profile-files");
    let mut pod = cases::once("web", "sleep 3");
    pod["spec"]["containers"][0] = oversized("app", "sleep 3");
    pod["spec"]["initContainers"] =
        json!([oversized("fetch", "dd if=/dev/zero of=/scratch/a bs=1M count=80; sleep 1")]);
    ns.start_on(Node::V1, cases::with_volume(pod, &json!({"medium": "Memory"})));
    eventually("app has a part", || {
        ns.get("usageprofiles/pod-web")["spec"]["containers"][0]["name"] == "app"
    });
    wait_peak(&ns, Node::V1, "pod-web", 82.0);
}
