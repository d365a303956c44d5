use serde_json::{Value, json};

use crate::fixture::{Fixture, MI, at};

fn advice(fixture: &Fixture) -> Value {
    let advice = &fixture.first()["advice"];
    json!([advice["cpu_request"], advice["memory_request"], advice["memory_limit"]])
}

#[test]
fn advice_is_p95_and_the_peak_with_headroom_rounded_up() {
    let fixture = Fixture::steady(119.000_001, 100 * MI);
    assert_eq!(advice(&fixture), json!(["120m", "115Mi", null]));
    fixture.report(&[]).assert(0, "Under a day of data");
    assert_eq!(advice(&Fixture::steady(0.2, MI)), json!(["10m", "16Mi", null]));
}

#[test]
fn samples_never_lower_a_limit_and_never_add_one() {
    let limited = |memory| Fixture::steady(50.0, 20 * MI).limits(0, "1", memory);
    assert_eq!(advice(&limited("256Mi")), json!(["50m", "23Mi", "256Mi"]));
    limited("256Mi").report(&[]).assert(0, "The limit stays at 256Mi, because samples miss");
    limited("256Mi").report(&["--lower-limits"]).assert(0, "limits: cpu: 1000m memory: 256Mi");
    assert_eq!(advice(&limited("200M"))[2], "200M");
    assert_eq!(advice(&limited("21Mi")), json!(["50m", "23Mi", "40Mi"]));
    let unlimited = Fixture::steady(50.0, 20 * MI).event(0, Some("app"), json!({"type": "Resources"}));
    assert_eq!(advice(&unlimited), json!(["50m", "23Mi", null]));
    unlimited.report(&[]).assert(0, "It has no known limit, and none is advised");
}

#[test]
fn a_report_keeps_an_equal_request_and_makes_no_pod_guaranteed() {
    let with = |request| {
        let resources = json!({"type": "Resources", "requests": {"cpu": "50m", "memory": request},
            "limits": {"cpu": "50m", "memory": "100Mi"}});
        |peak| advice(&Fixture::steady(47.0, peak * MI).event(0, Some("app"), resources))
    };
    assert_eq!(with("100Mi")(20), json!(["50m", "100Mi", "100Mi"]));
    assert_eq!(with("50Mi")(88), json!(["50m", "99Mi", "100Mi"]));
}

#[test]
fn advice_for_an_earlier_span_does_not_undo_a_later_raise_of_the_limit() {
    let fixture = Fixture::steady(50.0, 20 * MI).limits(0, "1", "64Mi").limits(40, "1", "512Mi");
    let report = fixture.report(&["--until", &at(30), "-o", "json"]).json();
    assert_eq!(report["containers"][0]["advice"]["memory_limit"], "512Mi");
}

#[test]
fn a_container_that_a_newer_pod_lacks_is_gone_and_gets_no_advice() {
    let fixture = Fixture::new().pod_of(0, "Pod/web").samples("app", 0..60, |_| (50.0, MI));
    let fixture = fixture.samples("old", 0..30, |_| (50.0, MI)).pod_of(30, "Pod/web");
    let containers = fixture.report(&["-o", "json"]).json()["containers"].take();
    let summary = |it: &Value| json!([it["container"], it["gone"], it["advice"]["cpu_request"]]);
    assert_eq!(summary(&containers[0]), json!(["app", false, "50m"]));
    assert_eq!(summary(&containers[1]), json!(["old", true, null]));
    fixture.report(&[]).assert(0, "web/old (gone from newer pods)");
}

#[test]
fn a_whole_day_needs_no_caution() {
    let fixture = Fixture::new().samples("app", 0..5760, |_| (50.0, MI));
    assert_eq!(fixture.first()["advice"]["cautions"], json!([]));
}

#[test]
fn a_kill_gives_a_lower_bound_from_the_limit_then_in_force_at_any_number_of_samples() {
    let fixture = Fixture::new().limits(0, "1", "256Mi").samples("app", 0..2, |_| (50.0, 200 * MI));
    let fixture = fixture.end(2, 137, "OOMKilled");
    assert_eq!(advice(&fixture), json!([null, "320Mi", "400Mi"]));
    fixture.report(&[]).assert(0, "320Mi is a lower bound");
    assert_eq!(advice(&fixture.limits(3, "1", "1Gi")), json!([null, "320Mi", "1024Mi"]));
}

#[test]
fn a_kill_that_no_sample_saw_coming_leads_the_report_and_gets_no_number() {
    let fixture = Fixture::steady(50.0, MI).limits(0, "1", "64Mi").end(30, 137, "OOMKilled");
    assert_eq!(advice(&fixture), json!(["50m", null, null]));
    let report = fixture.report(&[]);
    assert!(report.stdout.starts_with("web/app ran out of memory, probably in a sudden"), "{report:?}");
    report.assert(0, "7m30s after its start");
}

#[test]
fn a_request_never_passes_the_limit() {
    let throttled = Fixture::steady(103.0, MI).limits(0, "100m", "64Mi");
    assert_eq!(advice(&throttled)[0], "100m");
    throttled.report(&[]).assert(0, "at its limit, so the demand is unknown. Raise the limit");
    assert_eq!(advice(&Fixture::steady(1.0, MI).limits(0, "5m", "64Mi"))[0], "5m");
}

#[test]
fn a_resize_does_not_hide_the_throttling_before_it() {
    let fixture = Fixture::steady(95.0, MI).limits(0, "100m", "64Mi").limits(20, "1", "64Mi");
    assert_eq!(fixture.first()["cpu_at_limit"], true);
    assert_eq!(Fixture::steady(94.9, MI).limits(0, "100m", "64Mi").first()["cpu_at_limit"], false);
}

#[test]
fn advice_takes_twenty_samples() {
    let with = |count| advice(&Fixture::new().samples("app", 0..count, |_| (50.0, 20 * MI)));
    assert_eq!((with(19), with(20)), (json!([null, null, null]), json!(["50m", "23Mi", null])));
}

#[test]
fn the_percentile_and_the_margin_can_be_chosen() {
    let fixture =
        Fixture::new().samples("app", 0..100, |index| (if index < 98 { 100.0 } else { 900.0 }, 100 * MI));
    let advice = |flags: &[&str]| {
        let advice =
            fixture.report(&[flags, &["-o", "json"]].concat()).json()["containers"][0]["advice"].take();
        ["cpu_request", "memory_request"].map(|key| advice[key].clone())
    };
    assert_eq!(advice(&[]), ["100m", "115Mi"]);
    assert_eq!(advice(&["--cpu-percentile", "99", "--memory-margin", "50%"]), ["900m", "150Mi"]);
    fixture.report(&["--memory-margin", "0.15"]).assert(2, "write a whole percentage");
}
