//! Kills for memory: what the samples can and cannot tell of them, and what `--no-oom` makes of each.

use serde_json::json;

use crate::fixture::{Fixture, MI, at};

/// Thirty samples in Mi, under a limit.
fn samples(limit: &str, memory: impl Fn(u64) -> u64) -> Fixture {
    let fixture = Fixture::new().pod_of(0, "Deployment/web").limits(0, "1", limit).restart(0, 0);
    fixture.samples("app", 0..30, |index| (5.0, memory(index.unsigned_abs()) * MI))
}

fn killed(limit: &str, memory: impl Fn(u64) -> u64) -> Fixture {
    samples(limit, memory).end(30, 137, "OOMKilled")
}

#[test]
fn a_leak_gets_its_rate_and_no_higher_limit() {
    let fixture = killed("256Mi", |index| 16 + 8 * index);
    fixture.assert_cause("Leak", false, &["32Mi a minute", "A higher limit only delays it", "8m longer"]);
    let advice = &fixture.first()["advice"];
    assert_eq!([&advice["memory_request"], &advice["memory_limit"]], [&json!(null); 2]);
    fixture.report(&[]).assert(0, "find the leak");
}

#[test]
fn a_memory_backed_volume_is_named_as_a_suspect() {
    let volumes = json!({"type": "ContainerDescribed", "memory_volumes": ["scratch"]});
    let fixture = killed("256Mi", |index| 16 + 8 * index).event(0, Some("app"), volumes);
    fixture.assert_cause("Leak", false, &["memory-backed volume scratch", "deleting the pod"]);
}

#[test]
fn a_spike_is_named_only_where_the_samples_rule_growth_out() {
    killed("256Mi", |_| 20).assert_cause("Spike", false, &["rule out steady growth"]);
    // It had begun to climb at the last sample, or the last sample is old, or there are too few.
    killed("256Mi", |index| if index == 29 { 110 } else { 20 }).assert_cause(
        "OutOfMemory",
        true,
        &["Either"],
    );
    samples("256Mi", |_| 20).end(60, 137, "OOMKilled").assert_cause("OutOfMemory", true, &["Either"]);
    let brief = Fixture::new().limits(0, "1", "256Mi").samples("app", 8..10, |_| (5.0, 20 * MI));
    brief.end(10, 137, "OOMKilled").assert_cause("OutOfMemory", true, &["Either"]);
}

#[test]
fn a_run_is_not_judged_by_the_samples_of_another() {
    let next_run = Fixture::new().limits(0, "1", "256Mi").end(10, 137, "OOMKilled").restart(10, 1);
    let fixture = next_run.samples("app", 11..40, |_| (5.0, 20 * MI));
    fixture.assert_cause("OutOfMemory", true, &["no sample of this run"]);
    fixture.report(&[]).assert_lacks("sudden");
    let after_leak = killed("256Mi", |index| 16 + 8 * index).restart(30, 1);
    after_leak.end_of_run(1, 30..34, 137, "OOMKilled").assert_cause(
        "OutOfMemory",
        true,
        &["no sample of this run"],
    );
}

#[test]
fn a_span_that_begins_late_still_has_the_whole_run_for_the_cause() {
    killed("256Mi", |index| 16 + 8 * index).report(&["--since", &at(29)]).assert(0, "from a leak");
}

#[test]
fn a_kill_far_below_the_limit_does_not_claim_that_the_limit_was_reached() {
    let fixture = killed("1Gi", |_| 100);
    fixture.assert_cause("OutOfMemory", true, &["reached that limit unseen", "a cgroup above the pod"]);
    assert_eq!(fixture.first()["advice"]["memory_limit"], json!(null));
    fixture.report(&[]).assert_lacks("at its limit");
    fixture.report(&["--max-memory=512Mi"]).assert(3, "nothing shows how much it held");
    fixture.report(&["--no-oom"]).assert(1, "1 OOM kill");
}

#[test]
fn the_nodes_event_makes_it_the_nodes_kill_and_raises_no_limit() {
    let fixture = killed("256Mi", |_| 100).listed(30, &[(30, "Node SystemOOM: ")]);
    fixture.assert_cause("NodeMemory", false, &["A higher limit would not help"]);
    assert_eq!(fixture.first()["advice"]["memory_limit"], "256Mi");
    killed("256Mi", |_| 100).listed(30, &[(20, "Node SystemOOM: ")]).assert_cause("Spike", false, &[]);
}

#[test]
fn at_the_pods_limit_the_container_that_held_most_is_named() {
    let resources = |limits| json!({"type": "Resources", "limits": limits});
    let fixture =
        Fixture::steady(1.0, 2 * MI).pod_of(0, "Pod/web").samples("cache", 0..30, |_| (1.0, 90 * MI));
    let fixture = fixture.event(0, None, resources(json!({"memory": "96Mi"})));
    let fixture =
        ["app", "cache"].iter().fold(fixture, |it, name| it.event(0, Some(name), resources(json!({}))));
    let fixture = fixture.end(30, 137, "OOMKilled");
    fixture.assert_cause("PodLimit", false, &["cache held the most: 90Mi", "Make cache use less"]);
    assert_eq!(fixture.first()["advice"]["memory_limit"], json!(null));
}

#[test]
fn an_init_container_that_was_killed_fails_the_gate() {
    let kill =
        json!({"type": "ContainerTerminated", "exit_code": 137, "reason": "OOMKilled", "started_at": at(-1)});
    let resources = json!({"type": "Resources", "role": "init", "limits": {"memory": "32Mi"}});
    let fixture =
        Fixture::steady(1.0, MI).event(-1, Some("migrate"), resources).event(0, Some("migrate"), kill);
    fixture.report(&["--no-oom"]).assert(1, "over web/migrate: 1 OOM kill");
    fixture.report(&[]).assert(0, "TooSmallAtStart");
}

#[test]
fn a_sigkill_close_to_the_limit_is_a_probable_oom_kill() {
    let fixture = samples("256Mi", |_| 249).end(30, 137, "Error").listed(30, &[]);
    fixture.assert_cause("OutOfMemory", false, &["249Mi, of a limit of 256Mi"]);
    fixture.report(&["--no-oom"]).assert(3, "web/app was probably OOM killed");
    fixture.report(&["--max-memory=250Mi"]).assert(3, "at a limit that is over the budget");
    fixture.report(&["--max-memory=256Mi"]).assert(0, "Budget: within");
    samples("256Mi", |_| 230).end(30, 137, "Error").assert_cause("Unknown", false, &[]);
}

#[test]
fn a_reported_kill_counts_at_any_exit_code() {
    let fixture = samples("256Mi", |_| 249).end(30, 0, "OOMKilled");
    fixture.assert_cause("OutOfMemory", false, &["only a child process"]);
    fixture.report(&["--no-oom"]).assert(1, "1 OOM kill");
    samples("256Mi", |_| 1).end(30, 0, "OOMKilled").assert_cause("ChildKilled", false, &["at any time"]);
}

#[test]
fn a_container_that_was_stopped_after_a_child_was_killed_did_not_run_out_of_memory() {
    let stopped = |code| {
        samples("256Mi", |_| 9).pod_event(29, json!({"type": "PodDeleting"})).end(30, code, "OOMKilled")
    };
    for (code, certain) in [(143, true), (0, true), (1, true), (137, false)] {
        stopped(code).assert_cause("ChildKilled", certain, &["itself was stopped on purpose"]);
        stopped(code).report(&["--no-oom"]).assert(1, "1 OOM kill");
    }
    samples("256Mi", |_| 9).end(30, 143, "OOMKilled").assert_cause("ChildKilled", false, &["exit code 143"]);
    let unsampled = Fixture::new().pod_of(0, "Pod/web").limits(0, "1", "256Mi");
    let unsampled = unsampled.pod_event(29, json!({"type": "PodDeleting"})).end(30, 137, "OOMKilled");
    unsampled.assert_cause("OutOfMemory", false, &["was stopping it too"]);
}

#[test]
fn a_limit_that_it_held_more_than_was_not_in_force() {
    let fixture = killed("32Mi", |_| 127);
    fixture.assert_cause("OutOfMemory", true, &["no known limit"]);
    assert_eq!(fixture.first()["terminations"][0]["memory_limit_bytes"], json!(null));
}

#[test]
fn growth_is_never_denied_whatever_its_shape() {
    let late = Fixture::new().limits(0, "1", "512Mi");
    let late =
        late.samples("app", 0..480, |index| (1.0, (100 + 57 * (index - 473).max(0).unsigned_abs()) * MI));
    late.end(480, 137, "OOMKilled").assert_cause("Leak", false, &["Mi a minute"]);
    let stairs = killed("256Mi", |index| 60 + index / 8 * 60);
    stairs.assert_cause("OutOfMemory", true, &["had risen from 60Mi to 240Mi", "only delays"]);
    assert!(stairs.first()["advice"]["cautions"].to_string().contains("no limit is enough"));
    let then_a_jump = killed("512Mi", |index| 20 + 9 * index);
    then_a_jump.assert_cause("OutOfMemory", true, &["had risen from 20Mi to 281Mi", "36Mi a minute"]);
    assert_eq!(then_a_jump.first()["advice"]["memory_limit"], json!(null));
}

#[test]
fn advice_says_when_no_sample_shows_that_the_limit_was_reached() {
    let cautions = |memory| killed("256Mi", |_| memory).first()["advice"]["cautions"].to_string();
    assert_eq!([200, 250].map(|memory| cautions(memory).contains("If the node ran out")), [true, false]);
}

#[test]
fn a_container_that_had_settled_was_not_too_small_to_start() {
    let settled = Fixture::new().limits(0, "1", "64Mi").samples("app", 0..2, |_| (1.0, MI));
    settled.end(1, 137, "OOMKilled").assert_cause("OutOfMemory", true, &[]);
}

#[test]
fn an_end_that_the_collector_missed_is_no_pass() {
    let missed = samples("256Mi", |_| 20).gap(29, 50, "CollectorDown");
    let missed = missed.end_of_run(1, 35..40, 1, "Error").restart(41, 2);
    missed.report(&["--no-oom"]).assert(3, "1 end unaccounted for");
    missed.report(&["--no-oom", "--until", &at(0)]).assert_lacks("unaccounted");
    let seen = samples("256Mi", |_| 20).end(30, 1, "Error").restart(31, 1);
    seen.report(&["--no-oom"]).assert(0, "no OOM kill");
}

#[test]
fn a_pod_that_vanished_while_it_ran_is_no_pass() {
    let vanished = samples("256Mi", |_| 20).pod_event(31, json!({"type": "PodDeleted"}));
    vanished.report(&["--no-oom"]).assert(3, "1 end unaccounted for");
    let forced = samples("256Mi", |_| 20).pod_event(31, json!({"type": "PodDeleting"}));
    let forced = forced.pod_event(31, json!({"type": "PodDeleted", "phase": "Running"}));
    forced.report(&["--no-oom"]).assert(3, "1 end unaccounted for");
    let lost = samples("256Mi", |_| 20).end(30, 137, "ContainerStatusUnknown");
    lost.report(&["--no-oom"]).assert(3, "1 end unaccounted for");
}

#[test]
fn restarts_from_long_before_the_recording_do_not_fail_it() {
    let fixture = Fixture::steady(1.0, MI).pod_of(-1000, "Deployment/web").restart(-500, 4);
    fixture.report(&["--no-oom"]).assert(0, "no OOM kill");
}
