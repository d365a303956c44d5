//! Peaks, advice and budgets from simulated kernel readings.

use std::fs;

use podmonitor_recording::layout::KERNEL_HEADER;
use serde_json::{Value, json};

use crate::fixture::{Fixture, MI, at, run};
use crate::kernel_rows::{Second, heap};

fn sampled(memory: u64) -> Fixture {
    let resources = json!({"type": "Resources", "requests": {"cpu": "200m"}, "limits": {"cpu": "300m", "memory": "256Mi"}});
    Fixture::steady(20.0, memory * MI).pod_of(0, "Deployment/web").event(0, Some("app"), resources)
}

fn hidden_spike() -> Fixture {
    sampled(21).running(0..30, |second| Second { spike: if second % 47 == 0 { 171 } else { 0 }, ..heap(21) })
}

/// With `--lower-limits`.
fn memory_advice(fixture: &Fixture) -> Value {
    let app = fixture.report(&["--lower-limits", "-o", "json"]).json()["containers"][0].take();
    json!([app["advice"]["memory_request"], app["advice"]["memory_limit"], app["advice"]["source"]])
}

#[test]
fn a_spike_between_readings_sets_the_peak_and_the_advice() {
    let (fixture, without) = (hidden_spike(), sampled(21));
    let app = fixture.first();
    assert_eq!(json!([app["kernel"]["peak_bytes"], app["kernel"]["readings"]]), json!([171 * MI, 450]));
    assert!((app["kernel"]["cpu_seconds"].as_f64().unwrap() - 450.0 * 0.0205).abs() < 1e-6);
    assert_eq!(memory_advice(&fixture), json!(["197Mi", "256Mi", "kernel"]));
    assert_eq!(app["advice"]["memory_limit"], "256Mi");
    assert_eq!(app["memory_bytes"], without.first()["memory_bytes"]);
    fixture.report(&["--max-memory", "64Mi"]).assert(1, "171Mi, in spikes");

    let flags = ["--max-memory", "64Mi", "--source", "metrics", "-o", "json"];
    let [with, without] = [fixture, without].map(|it| it.report(&flags).json());
    assert_eq!((&with["containers"], &with["budget"]), (&without["containers"], &without["budget"]));
    assert_eq!(with["containers"][0]["kernel"], Value::Null);
}

#[test]
fn a_span_counts_an_earlier_spike_for_its_advice_but_not_for_its_budget() {
    let report =
        hidden_spike().report(&["--since", &at(10), "--max-memory", "64Mi", "--lower-limits", "-o", "json"]);
    assert_eq!(
        (report.code, &report.json()["containers"][0]["advice"]["memory_request"]),
        (0, &json!("197Mi"))
    );
}

#[test]
fn page_cache_never_raises_a_limit_and_keeps_it_from_being_lowered() {
    let fixture = sampled(130).running(0..30, |second| Second { cache: second.min(246), ..heap(10) });
    assert_eq!(memory_advice(&fixture), json!(["16Mi", "256Mi", "kernel"]));
    fixture.report(&[]).assert(0, "With cache it reached 256Mi, so its need lies between the two");
    fixture.report(&[]).assert_lacks("growing");
}

#[test]
fn shared_memory_counts_once_beside_a_large_cache() {
    let database = Second { shared: 100, cache: 120, ..heap(10) };
    assert_eq!(sampled(130).running(0..30, |_| database).first()["kernel"]["peak_bytes"], 110 * MI);
}

#[test]
fn a_limit_is_not_lowered_while_the_peak_is_in_doubt() {
    for (fixture, why) in [
        (sampled(21).running(0..10, |_| heap(21)), "the kernel readings end before the samples do"),
        (sampled(21).running(0..30, |second| heap(21 + second / 5)), "its memory was still growing"),
        (
            sampled(21).restart(0, 0).readings("app", 0..30, "read", |_| heap(21)).end(30, 1, "Error"),
            "a run that failed",
        ),
    ] {
        fixture.report(&[]).assert(0, why);
        assert_eq!(memory_advice(&fixture)[1], "256Mi");
    }
    let replica =
        hidden_spike().pod("web-2").pod_of(0, "Deployment/web").samples("app", 0..30, |_| (20.0, MI));
    assert_eq!(
        replica.report(&["--lower-limits", "-o", "json"]).json()["workloads"][0]["advice"]["app"]["memory_limit"],
        "256Mi"
    );
}

#[test]
fn throttling_is_a_finding_and_keeps_the_cpu_request() {
    let fixture = sampled(21).running(0..30, |_| Second { throttled: 4, ..heap(21) });
    let app = fixture.first();
    assert_eq!(
        json!([app["kernel"]["throttled_percent"], app["advice"]["cpu_request"]]),
        json!([40.0, "200m"])
    );
    fixture.report(&[]).assert(0, "web/app was throttled in 1800 of 4500 CPU periods (40%)");
    assert_eq!(hidden_spike().first()["advice"]["cpu_request"], "21m");
}

#[test]
fn a_start_of_milliseconds_above_the_cpu_limit_is_not_throttling() {
    for (window, expected) in [("0.088", false), ("5", true)] {
        let fixture = Fixture::new().limits(0, "100m", "64Mi").restart(0, 0);
        let row = format!("{},default,web,app,{window},191,0,0,1,1,0,0,1,0,0,0,,,id-000000000000,,", at(1));
        fixture.append("kernel.log", &format!("{KERNEL_HEADER}{row}\n"));
        let findings = fixture.report(&["-o", "json"]).json()["findings"].to_string();
        assert_eq!(findings.contains("is at its limit"), expected, "{findings}");
    }
}

#[test]
fn a_run_that_was_read_to_its_end_needs_no_samples() {
    let job = |end| {
        Fixture::new()
            .pod_of(0, "Job/once")
            .limits(0, "1", "1Gi")
            .restart(0, 0)
            .readings("app", 0..1, end, |_| heap(150))
            .end(1, 0, "Completed")
    };
    let budget = |end, most| job(end).report(&["--max-memory", most, "--min-samples", "99"]);
    budget("read", "64Mi").assert(1, "peak memory 150Mi is over 64Mi (from kernel readings)");
    budget("read", "200Mi").assert(0, "within 200Mi");
    budget("missed", "200Mi").assert(3, "ended before its peak was read");
    assert_eq!(memory_advice(&job("read")), json!(["173Mi", "300Mi", "kernel"]));
}

#[test]
fn a_comparison_uses_a_source_that_both_sides_have() {
    let (spiky, without, calm) = (hidden_spike(), sampled(21), sampled(21).running(0..30, |_| heap(21)));
    let against = |baseline: &str| spiky.report(&["--baseline", baseline, "--max-increase", "10%"]);
    against(without.path()).assert(0, "21Mi → 21Mi (+0.0%), with +10% allowed (from samples)");
    let saved = without.file("saved");
    calm.report(&["--save", saved.to_str().unwrap()]).assert(0, "Saved");
    against(saved.to_str().unwrap()).assert(1, "21Mi → 171Mi");
}

#[test]
fn a_table_of_kernel_readings_reads_the_same_after_a_spreadsheet() {
    let fixture = hidden_spike();
    let clean = fs::read_to_string(fixture.file("kernel.log")).unwrap();
    let figures = |text: &str| {
        let report = run(&["report", "--from", &fixture.write("table.csv", text), "-o", "json"]);
        assert_eq!(report.stderr, "");
        report.json()["containers"][0]["kernel"].take()
    };
    let expected = figures(&clean);
    assert_eq!(expected["peak_bytes"], 171 * MI);
    let each_line = |change: fn(Vec<&str>) -> String| {
        clean.lines().map(|line| change(line.split(',').collect()) + "\r\n").collect::<String>()
    };
    assert_eq!(figures(&each_line(|cells| cells.join(";").replace(".5;", ",5;"))), expected);
    assert_eq!(figures(&each_line(|cells| cells.into_iter().rev().collect::<Vec<_>>().join("\t"))), expected);
    assert_eq!(figures(&each_line(|cells| cells[..14].join(","))), expected);
    assert_eq!(figures(&format!("\u{feff}{clean}{clean}")), expected);
    let short = fixture.write("short.csv", each_line(|cells| cells[..12].join(",")));
    run(&["report", "--from", &short]).assert(2, "there is no column peak_bytes");
}

#[test]
fn a_report_without_the_agent_says_what_it_would_add() {
    sampled(21).report(&[]).assert(0, "The node agent would add");
    hidden_spike().report(&[]).assert_lacks("would add");
}
