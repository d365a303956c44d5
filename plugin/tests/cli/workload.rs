use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{Fixture, MI, Run, run};

/// A folder for each pod.
fn folder(pods: &[Fixture]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (index, pod) in pods.iter().enumerate() {
        let place = folder.path().join(format!("pod-{index}"));
        run(&["export", "--from", pod.path(), "-o", place.to_str().unwrap()]).assert(0, "Copied");
    }
    folder
}

fn report(folder: &TempDir, flags: &[&str]) -> Run {
    run(&[&["report", "--from", folder.path().to_str().unwrap()], flags].concat())
}

/// A pod of the Deployment `web`.
fn replica(name: &str) -> Fixture {
    Fixture::new().pod(name).pod_of(0, "Deployment/web")
}

/// `a` and `b` run together, and `c` takes over from both.
fn rollout() -> TempDir {
    folder(&[
        replica("a").samples("app", 0..30, |_| (100.0, 100 * MI)),
        replica("b").samples("app", 0..30, |_| (90.0, 200 * MI)),
        replica("c").samples("app", 30..60, |_| (50.0, 120 * MI)),
    ])
}

#[test]
fn the_total_adds_up_only_what_ran_together() {
    let pods = rollout();
    let workload = report(&pods, &["-o", "json"]).json()["workload"].take();
    assert_eq!(workload["pods"].as_array().unwrap().len(), 3);
    assert_eq!(workload["pods"][2]["memory_max_bytes"], 120 * MI);
    let total = &workload["total"];
    assert_eq!([&total["samples"], &total["memory_max_bytes"]], [90, 300 * MI]);
    assert_eq!([&total["cpu_mean_millicores"], &total["cpu_max_millicores"]], [120.0, 190.0]);
    report(&pods, &[]).assert(0, "Total 90 120m 190m 300Mi 0 0");
    report(&pods, &["-o", "html"]).assert(0, ">Total</td>");
}

#[test]
fn a_pod_in_a_gap_adds_nothing() {
    let pods = folder(&[
        replica("a").samples("app", (0..10).chain(20..30), |_| (1.0, 100 * MI)),
        replica("b").samples("app", 10..20, |_| (1.0, 70 * MI)),
    ]);
    assert_eq!(report(&pods, &["-o", "json"]).json()["workload"]["total"]["memory_max_bytes"], 100 * MI);
}

#[test]
fn each_value_of_the_advice_is_the_largest_of_any_pod() {
    let pods = rollout();
    let advice = report(&pods, &["-o", "json"]).json()["workload"]["advice"]["app"].take();
    assert_eq!([&advice["cpu_request"], &advice["memory_request"]], ["100m", "210Mi"]);
    assert_eq!(report(&pods, &[]).stdout.matches("Advice for").count(), 1);
    report(&pods, &["--max-memory", "150Mi"]).assert(1, "b/app: peak memory 200Mi is over");
}

#[test]
fn what_one_pod_cannot_advise_is_not_hidden_by_the_others() {
    let calm = || replica("a").samples("app", 0..30, |_| (1.0, 20 * MI));
    let killed = replica("b").limits(0, "1", "256Mi").end(3, 137, "OOMKilled");
    let advice = report(&folder(&[calm(), killed]), &["-o", "json"]).json()["workload"]["advice"].take();
    assert_eq!(advice["app"]["memory_request"], json!(null));
    let brief = replica("b").samples("app", 0..2, |_| (1.0, 90 * MI));
    report(&folder(&[calm(), brief]), &[])
        .assert(0, "Memory 95Mi is the p95 of its hourly peaks, 90Mi, × 1.05 (pod b)");
}

#[test]
fn unrelated_workloads_get_advice_of_their_own() {
    let pod = |name: &str, workload: Option<&str>, memory| {
        let fixture = Fixture::new().pod(name).samples("app", 0..30, |_| (100.0, memory * MI));
        workload.into_iter().fold(fixture, |fixture, workload| fixture.pod_of(0, workload))
    };
    // Where a recording has no owner, the pod's name has to tell.
    let pods = folder(&[
        pod("db-0", Some("StatefulSet/db"), 1000),
        pod("web-7d9c5b6f4-x2k8p", Some("Deployment/web"), 100),
        pod("web-5c6d7f8b9-bbbbb", None, 200),
        pod("web-admin-x2k8p", None, 20),
    ]);
    let workloads = report(&pods, &["-o", "json"]).json()["workloads"].take();
    let summary = |it: &Value| json!([it["kind"], it["name"], it["advice"]["app"]["memory_request"]]);
    assert_eq!(
        json!(workloads.as_array().unwrap().iter().map(summary).collect::<Vec<_>>()),
        json!([["StatefulSet", "db", "1150Mi"], ["Deployment", "web", "210Mi"], [null, "web-admin", "23Mi"]])
    );
    for subject in ["statefulset/db", "deployment/web, from its busiest pod", "web-admin"] {
        report(&pods, &[]).assert(0, &format!("Advice for app of {subject} resources:"));
    }
}

#[test]
fn advice_in_a_rollout_lowers_the_limit_of_no_running_pod() {
    let pod = |name, limit| replica(name).limits(0, "1", limit).samples("app", 0..30, |_| (1.0, MI));
    let report = report(&folder(&[pod("a", "512Mi"), pod("b", "128Mi")]), &["-o", "json"]).json();
    assert_eq!(report["workloads"][0]["advice"]["app"]["memory_limit"], "512Mi");
}

#[test]
fn advice_in_a_rollout_is_for_the_newest_pods_template() {
    let pod = |name, start, [request, limit]: [&str; 2]| {
        let resources =
            json!({"type": "Resources", "requests": {"memory": request}, "limits": {"memory": limit}});
        let pod =
            Fixture::new().pod(name).pod_of(start, "Deployment/web").event(start, Some("app"), resources);
        pod.samples("app", start..40, |_| (1.0, 100 * MI))
    };
    let pods = folder(&[pod("old", 0, ["128Mi", "1Gi"]), pod("new", 10, ["512Mi", "512Mi"])]);
    let advice = report(&pods, &["-o", "json"]).json()["workloads"][0]["advice"]["app"].take();
    assert_eq!([&advice["memory_request"], &advice["memory_limit"]], ["512Mi", "512Mi"]);
}

#[test]
fn an_export_keeps_a_folder_for_each_pod() {
    let (pods, copy) = (rollout(), tempfile::tempdir().unwrap());
    let export =
        |flags: &[&str]| run(&[&["export", "--from", pods.path().to_str().unwrap()], flags].concat());
    export(&["-o", copy.path().to_str().unwrap()]).assert(0, "Copied 3 recordings");
    let usage = |folder: &TempDir| fs::read(folder.path().join("pod-1/usage.log")).unwrap();
    assert_eq!(usage(&copy), usage(&pods));
    assert_eq!(export(&["--format", "jsonl"]).stdout.lines().count(), 90);
}

#[test]
fn a_wait_needs_an_end() {
    run(&["record", "deploy/web", "--wait"]).assert(2, "add --for");
}
