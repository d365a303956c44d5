use std::fs;

use serde_json::json;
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

/// `a` and `b` run together, and `c` takes over from both.
fn rollout() -> TempDir {
    folder(&[
        Fixture::new().pod("a").samples("app", 0..30, |_| (100.0, 100 * MI)),
        Fixture::new().pod("b").samples("app", 0..30, |_| (90.0, 200 * MI)),
        Fixture::new().pod("c").samples("app", 30..60, |_| (50.0, 120 * MI)),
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
    report(&pods, &["-o", "html"]).assert(0, "<td>Total</td>");
}

#[test]
fn a_pod_in_a_gap_adds_nothing() {
    let pods = folder(&[
        Fixture::new().pod("a").samples("app", (0..10).chain(20..30), |_| (1.0, 100 * MI)),
        Fixture::new().pod("b").samples("app", 10..20, |_| (1.0, 70 * MI)),
    ]);
    assert_eq!(report(&pods, &["-o", "json"]).json()["workload"]["total"]["memory_max_bytes"], 100 * MI);
}

#[test]
fn each_value_of_the_advice_is_the_largest_of_any_pod() {
    let pods = rollout();
    let advice = report(&pods, &["-o", "json"]).json()["workload"]["advice"]["app"].take();
    assert_eq!([&advice["cpu_request"], &advice["memory_request"]], ["100m", "230Mi"]);
    assert_eq!(report(&pods, &[]).stdout.matches("Advice for").count(), 1);
    report(&pods, &["--max-memory", "150Mi"]).assert(1, "b/app: peak memory 200Mi is over");
}

#[test]
fn what_one_pod_cannot_advise_is_not_hidden_by_the_others() {
    let calm = || Fixture::new().pod("a").samples("app", 0..30, |_| (1.0, 20 * MI));
    let killed = Fixture::new().pod("b").limits(0, "1", "256Mi").end(3, 137, "OOMKilled");
    let advice = report(&folder(&[calm(), killed]), &["-o", "json"]).json()["workload"]["advice"].take();
    assert_eq!(advice["app"]["memory_request"], json!(null));
    let brief = Fixture::new().pod("b").samples("app", 0..2, |_| (1.0, 90 * MI));
    report(&folder(&[calm(), brief]), &[]).assert(0, "Pod b reached 90Mi");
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
