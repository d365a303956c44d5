use std::io;

use serde_json::json;

use crate::fixture::{Fixture, MI, at, plugin};

#[test]
fn means_and_percentiles_are_weighted_by_time() {
    let fixture = Fixture::new();
    let header = podmonitor_recording::sample::HEADER;
    fixture.write(
        "usage.log",
        format!("{header}{},default,web,app,100,10,10\n{},default,web,app,200,30,30\n", at(0), at(2)),
    );
    let container = fixture.first();
    assert_eq!(
        container["cpu_millicores"],
        json!({"mean": 175.0, "p50": 200.0, "p95": 200.0, "p99": 200.0, "max": 200.0})
    );
    assert_eq!(container["memory_bytes"], json!({"mean": 25.0, "p50": 30, "p95": 30, "p99": 30, "max": 30}));
}

#[test]
fn a_gap_is_not_covered_and_costs_no_core_hours() {
    let fixture = Fixture::new().samples("app", (0..240).chain(480..720), |_| (500.0, MI)).gap(
        239,
        480,
        "CollectorDown",
    );
    fixture.report(&[]).assert(0, "480 samples over 2h, 66.6% coverage, 1 gap, 1.00 core-hours");
    fixture.report(&[]).assert(0, "gap of 1h: the collector was down");
}

#[test]
fn a_recorded_gap_is_listed_though_the_next_window_spans_it() {
    for window in [120, 300] {
        let fixture = Fixture::steady(1.0, MI).gap(29, 37, "MetricsUnavailable");
        let rows = std::fs::read_to_string(fixture.file("usage.log")).unwrap();
        fixture.write("usage.log", format!("{rows}{},default,web,app,1,{MI},{window}\n", at(37)));
        let container = fixture.first();
        assert_eq!(
            container["gaps"],
            json!([{"from": at(29), "to": at(37), "cause": "the metrics API was down"}])
        );
        assert_eq!(container["covered_seconds"], 30.0 * 15.0 + 120.0);
    }
}

#[test]
fn what_the_settings_skip_is_no_gap() {
    let settings =
        |interval, suspend| json!({"type": "SettingsChanged", "interval": interval, "suspend": suspend});
    let fixture = Fixture::steady(1.0, MI).event(29, None, settings("5m", false));
    let fixture = fixture.samples("app", [49, 69, 500].into_iter(), |_| (1.0, MI));
    let container =
        fixture.event(70, None, settings("5m", true)).event(499, None, settings("5m", false)).first();
    assert_eq!((&container["gaps"], &container["covered_seconds"]), (&json!([]), &json!(71.0 * 15.0)));
}

#[test]
fn restarts_add_up_over_the_pods_of_one_name_and_follow_the_span() {
    let fixture = Fixture::steady(1.0, MI).restart(0, 0).restart(5, 2);
    let fixture =
        fixture.event(10, None, json!({"type": "PodStarted", "uid": "2"})).restart(10, 0).restart(20, 1);
    assert_eq!(fixture.first()["restarts"], 3);
    fixture.report(&["--since", &at(10), "--until", &at(25)]).assert(0, "15 samples");
    fixture.report(&["--since", &at(10)]).assert(0, "1 restart,");
}

#[test]
fn exit_137_alone_is_no_oom_kill() {
    let fixture = Fixture::steady(1.0, MI).end(30, 137, "Error");
    fixture.report(&["--no-oom"]).assert(0, "web/app ended for an unknown reason");
}

#[test]
fn many_ends_are_numbered_and_the_text_says_which_it_leaves_out() {
    let fixture = (0..8).fold(Fixture::steady(1.0, MI).limits(0, "1", "64Mi"), |fixture, run| {
        let start = i64::from(run) * 3;
        fixture.restart(start, run).end_of_run(run, start..start + 2, 137, "OOMKilled")
    });
    let text = fixture.report(&[]);
    text.assert(0, &format!("Ends 1 to 3 of 8 are left out here; -o json lists all {} end 4 of 8", at(11)));
    text.assert(0, "end 8 of 8");
    let page = fixture.report(&["-o", "html"]);
    (1..=8).for_each(|number| page.assert(0, &format!("end {number} of 8")));
    page.assert_lacks("left out");
}

#[test]
fn a_job_without_samples_is_never_zero() {
    let fixture = Fixture::new().end(1, 0, "Completed");
    fixture.report(&[]).assert(0, "too short for any sample: it ran for 15s");
    let container = fixture.first();
    assert_eq!((&container["samples"], &container["memory_bytes"]["max"]), (&json!(0), &json!(null)));
    assert!(container["advice"].is_object());
}

#[test]
fn the_checkpoint_tells_of_limits_and_kills_in_dropped_files() {
    let fixture = Fixture::steady(1.0, 200 * MI);
    let kill = json!({"time": at(-5), "namespace": "default", "pod": "web", "container": "app",
        "type": "ContainerTerminated", "exit_code": 137, "reason": "OOMKilled", "memory_limit_bytes": 256 * MI});
    let app = json!({"restart_count": 3, "resources": {"limits": {"memory": "256Mi"}}});
    let pod = json!({"target": {"namespace": "default", "pod": "web"}, "containers": {"app": app}});
    let cursor = json!({"after": "", "offset": 0});
    let summary = json!({"oom_kills": 3, "last_oom_kill": kill, "pod": pod});
    fixture
        .write("checkpoint.json", json!({"summary": summary, "usage": cursor, "events": cursor}).to_string());
    for phrase in ["256Mi (78%)", "3 restarts", "leave out 2 OOM kills"] {
        fixture.report(&["--no-oom"]).assert(1, phrase);
    }
}

#[test]
fn text_fits_100_columns_and_holds_no_escape() {
    let name = format!("\x1b[2J{}", "x".repeat(150));
    let fixture = Fixture::steady(1e9, u64::MAX >> 1).samples(&name, 0..30, |_| (1.0, MI)).end(
        30,
        1,
        "\x1b]0;title\x07",
    );
    let report = fixture.report(&["--baseline", fixture.path(), "--max-memory=1Mi"]);
    report.assert(1, "\\u{1b}[2J");
    assert!(!(report.stdout.clone() + &report.stderr).contains(['\x1b', '\x07']));
    assert_eq!(report.stdout.lines().find(|line| line.chars().count() > 100), None);
}

#[test]
fn a_closed_pipe_is_no_error_and_keeps_the_verdict() {
    let fixture = Fixture::new().samples("app", 0..5000, |_| (1.0, 2 * MI));
    let commands = [
        ("report --max-memory=1Mi", 1),
        ("report -ojson", 0),
        ("report -ohtml", 0),
        ("export --format=csv", 0),
    ];
    for (command, code) in commands {
        let (_, writer) = io::pipe().unwrap();
        let output = plugin()
            .args(command.split(' '))
            .args(["--from", fixture.path()])
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(code), &b""[..]), "{command}");
    }
}
