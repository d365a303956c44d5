//! A metrics API that misbehaves, as scripted in the test metrics server.

use jiff::SignedDuration;
use podmonitor_tests::{Monitor, Recording, TestNamespace, assert_has, eventually, workload};
use serde_json::{Value, json};
use test_metrics_server::{Reply, Script};

#[track_caller]
fn assert_whole(ns: &TestNamespace, monitor: &Monitor<'_>) -> Recording {
    monitor.wait_samples(2);
    let recording = monitor.recording();
    recording.assert_matches_served(&ns.served("web"));
    assert_eq!(monitor.collector_restarts(), 0);
    recording
}

#[test]
fn every_kind_of_failure_is_named_survived_and_marked_as_a_gap() {
    let ns = TestNamespace::new("failures");
    let monitor = ns.recorded(json!({}));
    let failures = [
        (Reply::unavailable(), "MetricsUnavailable", "503"),
        (Reply::not_installed(), "MetricsNotInstalled", "install metrics-server"),
        (Reply::status(403, "Forbidden", "not for you"), "Forbidden", "not for you"),
        (
            Reply::html(200, "<html>\nSign in\x1b[2J</html>"),
            "MetricsUnavailable",
            r"<html>\nSign in\u{1b}[2J",
        ),
        (Reply::CutOff, "MetricsUnavailable", "the metrics API fails"),
        (Reply::Huge { bytes: 100_000_000 }, "MetricsUnavailable", "larger than 1 MiB"),
    ];
    for (reply, state, words) in failures.clone() {
        ns.script("web", &Script::always(reply));
        assert_has!(monitor.wait_state(state), words);
        ns.script("web", &Script::default());
        monitor.wait_state("Recording");
    }
    // Long enough for a hole, which two quick failures need not be.
    ns.script("web", &Script::default().times(7, Reply::not_installed()));
    monitor.wait_log("Gap");
    let recording = assert_whole(&ns, &monitor);
    assert!(recording.gap_reasons().contains(&"MetricsNotInstalled"), "{:?}", recording.events);
    assert_eq!(monitor.logs().matches("WARN  Forbidden").count(), 1);
}

#[test]
fn a_reply_that_never_comes_is_given_up_on_and_retry_after_is_kept() {
    let ns = TestNamespace::new("slow");
    let monitor = ns.recorded(json!({}));
    ns.script("web", &Script::sequence([Reply::Hang, Reply::too_many_requests(7)]));
    monitor.wait_log("reason=MetricsUnavailable");
    assert_whole(&ns, &monitor);
    let served = ns.served("web");
    let throttled = served.iter().position(|served| served.code == 429).unwrap();
    assert!(served[throttled + 1].at.duration_since(served[throttled].at) >= SignedDuration::from_secs(7));
}

#[test]
fn an_impossible_reading_costs_only_its_own_row() {
    let ns = TestNamespace::new("readings");
    let monitor = ns.recorded(json!({}));
    let entry = |name: &str| json!({"name": name, "usage": {"cpu": "777m", "memory": "1Mi"}});
    // Container 0 is `app`.
    for (script, reason) in [
        (Script::default().replace("/containers/0/usage/cpu", "-513m"), "cpu -513m is negative"),
        (Script::default().remove("/containers/0/usage/memory"), "memory is missing"),
        (Script::default().replace("/containers/0/usage/cpu", "18446744074"), "cpu 18446744074 is too large"),
        (Script::default().insert("/containers/-", entry("app")), "the reply names it twice"),
        (Script::default().replace("/containers/0", entry("")), "the pod has no such container"),
    ] {
        ns.script("web", &script);
        monitor.wait_log(reason);
        monitor.wait_samples(2);
        let recording = monitor.recording();
        assert!(
            recording.rows.iter().rev().take(3).all(|row| row.contains(",proxy,")),
            "{:?}",
            recording.rows
        );
        assert_eq!(
            recording.of_type("ReadingRejected").iter().filter(|event| event["reason"] == reason).count(),
            1
        );
    }
    ns.script("web", &Script::default().replace("/containers", Value::Null));
    monitor.wait_state("WaitingForMetrics");
    ns.script("web", &Script::default().replace("/window", "soon"));
    monitor.wait_samples(1);
    let recording = monitor.recording();
    assert!(recording.rows.last().unwrap().ends_with(','));
    assert!(recording.gap_reasons().contains(&"NoSample"));
    assert!(!recording.rows.iter().any(|row| row.contains(",777,")));
}

#[test]
fn a_node_clock_ten_minutes_off_loses_no_sample() {
    for seconds in [600, -600] {
        let ns = TestNamespace::new("skew");
        ns.script("web", &Script::default().shift(seconds));
        assert_whole(&ns, &ns.recorded(json!({})));
    }
}

#[test]
fn a_clock_step_is_recorded_and_loses_no_sample() {
    let ns = TestNamespace::new("step");
    let monitor = ns.recorded(json!({}));
    for (seconds, steps) in [(-600, 1), (0, 2)] {
        monitor.wait_samples(2);
        ns.script("web", &Script::default().shift(seconds));
        eventually("the step is recorded", || monitor.logs().matches("ClockStepped").count() == steps);
    }
    assert_whole(&ns, &monitor);
}

#[test]
fn two_replicas_give_no_doubled_row() {
    let ns = TestNamespace::new("replicas");
    ns.apply(&workload::idle("web"));
    ns.script("web", &Script::default().period(6).two_replicas().replace("/window", "2s"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    eventually("the timestamps have gone back and forth", || {
        let times: Vec<_> =
            ns.served("web").iter().filter_map(|s| Some(s.sample()?["timestamp"].to_string())).collect();
        times.windows(2).filter(|pair| pair[1] < pair[0]).count() >= 3
    });
    let recording = monitor.recording();
    assert!(
        recording.rows.len() >= 3 && recording.rows.is_sorted_by(|a, b| a[..20] < b[..20]),
        "{:?}",
        recording.rows
    );
    assert!(recording.of_type("ClockStepped").is_empty());
}

#[test]
fn a_source_that_computes_on_demand_is_recorded_every_15_seconds() {
    let ns = TestNamespace::new("on-demand");
    ns.script("web", &Script::default().on_demand());
    let monitor = ns.recorded(json!({}));
    let recording = assert_whole(&ns, &monitor);
    let times = recording.times();
    assert!(
        times.windows(2).all(|pair| (14..=17).contains(&pair[1].duration_since(pair[0]).as_secs())),
        "{times:?}"
    );
    assert!(recording.of_type("Gap").is_empty());
}
