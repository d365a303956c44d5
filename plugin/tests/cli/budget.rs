use serde_json::json;

use crate::fixture::{Fixture, MI, at, plugin, run};

#[test]
fn the_budget_itself_is_within_and_a_byte_more_is_over() {
    Fixture::steady(500.0, 64 * MI)
        .report(&["--max-memory=64Mi", "--max-cpu=0.5", "--no-oom"])
        .assert(0, "Budget: within");
    Fixture::steady(1.0, 64 * MI + 1).report(&["--max-memory=64Mi"]).assert(1, "67108865 bytes is over");
    Fixture::steady(501.0, MI).report(&["--max-cpu=500m"]).assert(1, "CPU p95 501m is over 500m");
}

#[test]
fn few_samples_can_be_over_but_not_within() {
    let fixture = Fixture::new().samples("app", 0..1, |_| (1.0, 100 * MI));
    fixture.report(&["--max-memory=64Mi"]).assert(1, "Budget: over");
    fixture.report(&["--max-memory=1Gi"]).assert(3, "1 sample, and --min-samples is 3");
    fixture.report(&["--max-memory=1Gi", "--min-samples=1"]).assert(0, "Budget: within");
}

#[test]
fn a_limit_within_the_budget_needs_no_samples() {
    let fixture = Fixture::new().limits(0, "100m", "64Mi").end(1, 0, "Completed");
    fixture.report(&["--max-memory=64Mi", "--max-cpu=1"]).assert(0, "its memory limit of 64Mi is within");
    fixture.report(&["--max-memory=32Mi"]).assert(3, "too short for any sample");
    Fixture::new().report(&["--no-oom"]).assert(3, "no container");
}

#[test]
fn a_kill_counts_as_a_peak_at_the_limit() {
    let fixture = Fixture::steady(1.0, MI).limits(0, "1", "256Mi").end(30, 137, "OOMKilled");
    fixture.report(&["--max-memory=128Mi"]).assert(1, "256Mi (its limit, at an OOM kill)");
    fixture.report(&["--max-memory=256Mi"]).assert(0, "Budget: within");
    fixture.report(&["--no-oom"]).assert(1, "1 OOM kill");
}

#[test]
fn what_is_not_known_is_not_within() {
    Fixture::steady(1.0, MI).gap(-50, 0, "RecordingLost").report(&["--max-memory=1Gi"]).assert(3, "was lost");
    Fixture::steady(1.0, MI)
        .end(30, 137, "OOMKilled")
        .report(&["--max-memory=1Gi"])
        .assert(3, "no known limit");
    let fixture = Fixture::steady(1.0, MI);
    run(&["report", "--from", fixture.file("usage.log").to_str().unwrap(), "--no-oom"])
        .assert(3, "events.log");
}

#[test]
fn an_init_container_counts_only_when_named() {
    let fixture =
        Fixture::steady(1.0, MI).event(0, Some("setup"), json!({"type": "Resources", "role": "init"}));
    fixture.report(&["--max-memory=1Gi"]).assert(0, "Budget: within");
    fixture.report(&["--max-memory=1Gi", "-c", "setup"]).assert(3, "does not show init containers");
    fixture.report(&["--max-memory=1Gi", "-c", "ap"]).assert(2, "no container ap; choose from app, setup");
}

#[test]
fn replicas_are_pooled_and_matched_by_container_name() {
    let before = Fixture::steady(100.0, 100 * MI).pod("web-2").samples("app", 0..30, |_| (200.0, 50 * MI));
    let after = Fixture::new().pod("web-3").samples("app", 0..30, |_| (220.0, 110 * MI));
    let report = after.report(&["--baseline", before.path(), "--max-increase=10%", "-o", "json"]);
    let pair = &report.json()["comparison"]["containers"][0];
    assert_eq!(
        (report.code, &pair["baseline"]["samples"], &pair["cpu_p95_change_percent"]),
        (0, &json!(60), &json!(10.0))
    );
    after.report(&["--baseline", before.path(), "--max-increase=9.9%"]).assert(1, "100Mi → 110Mi (+10.0%)");
}

#[test]
fn one_part_of_a_recording_is_compared_with_another() {
    let fixture = Fixture::steady(100.0, 100 * MI).samples("app", 30..60, |_| (100.0, 150 * MI));
    fixture
        .report(&["--since", &at(30), "--baseline-until", &at(30), "--max-increase=10%"])
        .assert(1, "+50.0%");
}

#[test]
fn throttling_makes_a_comparison_inconclusive() {
    let [before, after] = [99.0, 100.0].map(|cpu| Fixture::steady(cpu, MI).limits(0, "100m", "64Mi"));
    after.report(&["--baseline", before.path(), "--max-increase=10%"]).assert(3, "inconclusive");
}

#[test]
fn a_variable_sets_its_own_commands_flag_unless_the_flag_is_given() {
    let fixture = Fixture::steady(1.0, 64 * MI).limits(0, "1", "64Mi").end(30, 137, "OOMKilled");
    let exit = |variable: &str, value: &str, flags: &[&str]| {
        let mut report = plugin();
        report
            .args(["report", "--from", fixture.path()])
            .args(flags)
            .env(format!("KUBECTL_PM_{variable}"), value);
        report.output().unwrap().status.code().unwrap()
    };
    assert_eq!(exit("REPORT_MAX_MEMORY", "32Mi", &[]), 1);
    assert_eq!(exit("REPORT_MAX_MEMORY", "32Mi", &["--max-memory=64Mi"]), 0);
    assert_eq!(exit("RECORD_MAX_MEMORY", "32Mi", &[]), 0);
    assert_eq!(["1", "true", "0", "maybe"].map(|value| exit("REPORT_NO_OOM", value, &[])), [1, 1, 0, 2]);
}

#[test]
fn a_budget_that_cannot_be_meant_is_refused() {
    let fixture = Fixture::steady(1.0, MI);
    fixture.report(&["--max-memory=512m"]).assert(2, "write 512Mi");
    fixture.report(&["--max-increase=10%"]).assert(2, "--baseline");
    fixture.report(&["--max-increase=0.1", "--baseline", fixture.path()]).assert(2, "such as 10%");
    run(&["record", "web", "--max-memory=1Gi"]).assert(2, "need --wait");
}

#[test]
fn a_span_that_was_never_recorded_neither_passes_nor_replaces_a_baseline() {
    let (fixture, cache) = (Fixture::steady(1.0, MI).limits(0, "1", "64Mi"), Fixture::new());
    fixture.report(&["--since=2030-01-01", "--no-oom"]).assert(3, "nothing was recorded in this span");
    let baseline = cache.file("last");
    fixture.report(&["--since=2030-01-01", "--save", baseline.to_str().unwrap()]).assert(0, "not saved");
    assert!(!baseline.join("usage.log").exists());
}

#[test]
fn a_pod_without_events_does_not_pass_beside_one_that_has_them() {
    let fixture = Fixture::steady(1.0, MI).pod("other").samples("app", 0..30, |_| (1.0, MI));
    fixture.report(&["--no-oom"]).assert(3, "events.log");
}
