//! Deaths that are not for memory, and must not be blamed on it.

use serde_json::{Value, json};

use crate::fixture::{Fixture, MI, run};

const PROBE_KILL: &str = "Pod Killing: Container app failed liveness probe, will be restarted";

fn service(memory: u64) -> Fixture {
    Fixture::steady(5.0, memory).pod_of(0, "Deployment/web").limits(0, "1", "256Mi")
}

#[test]
fn a_rollout_is_no_failure_at_any_exit_code_and_any_use_of_memory() {
    for (code, reason, phrase) in [
        (0, "Completed", "exit code 0"),
        (1, "Error", "exit code 1"),
        (143, "Error", "exit code 143"),
        (137, "Error", "killed after the grace period of 30s"),
    ] {
        let fixture = service(250 * MI).pod_event(28, json!({"type": "PodDeleting"})).end(30, code, reason);
        let fixture = fixture.listed(30, &[(28, "ReplicaSet SuccessfulDelete: Deleted pod: web")]);
        let fixture = fixture.pod_event(30, json!({"type": "PodFinished", "phase": "Failed"}));
        fixture.assert_cause("Stopped", true, &["by its ReplicaSet", "no failure", phrase]);
        let report = fixture.report(&["--no-oom"]);
        report.assert(0, "web/app was stopped on purpose");
        for words in ["failed", "If that was memory", "lower bound"] {
            report.assert_lacks(words);
        }
    }
}

#[test]
fn a_drain_and_a_preemption_are_named() {
    for (reason, phrase) in [("EvictionByEvictionAPI", "drained"), ("PreemptionByScheduler", "priority")] {
        let fixture = service(MI).pod_event(29, json!({"type": "PodDeleting", "reason": reason}));
        fixture.end(30, 143, "Error").assert_cause("Stopped", true, &[phrase]);
    }
}

#[test]
fn a_deletion_explains_neither_an_earlier_crash_nor_an_oom_kill() {
    let deleting = || json!({"type": "PodDeleting"});
    service(MI).end(30, 1, "Error").pod_event(31, deleting()).assert_cause("Crashed", true, &[]);
    service(250 * MI).pod_event(29, deleting()).end(30, 137, "OOMKilled").assert_cause(
        "OutOfMemory",
        true,
        &[],
    );
}

#[test]
fn a_recording_of_the_first_release_is_not_certain_of_what_it_does_not_hold() {
    let old = |code| Fixture::steady(5.0, MI).limits(0, "1", "256Mi").end(30, code, "Error");
    old(137).pod_event(30, json!({"type": "PodDeleted"})).assert_cause("Stopped", false, &["was deleted"]);
    old(137).assert_cause("Unknown", false, &["holds no probes or Events"]);
    old(1).assert_cause("Crashed", false, &["holds no probes or Events"]);
    old(139).assert_cause("Crashed", true, &["SIGSEGV"]);
}

#[test]
fn a_kill_for_a_probe_is_named_at_any_exit_code_and_keeps_the_limit() {
    for (code, reason) in [(137, "Error"), (143, "Error"), (1, "Error"), (0, "Completed")] {
        let events = [(28, "Pod Unhealthy: Liveness probe failed: hunter2: timeout"), (28, PROBE_KILL)];
        let fixture = service(MI).with_probe().end(30, code, reason).listed(30, &events);
        fixture.assert_cause("ProbeFailed", true, &["failed liveness probe", "timeout"]);
        assert_eq!(fixture.first()["advice"]["memory_limit"], "256Mi");
        fixture.report(&["--no-oom"]).assert(0, "killed because a probe failed");
        fixture.report(&["-o", "json"]).assert_lacks("hunter2");
    }
}

#[test]
fn a_kill_for_a_probe_is_named_where_nothing_is_restarted() {
    let task = |events: &[(i64, &str)]| {
        Fixture::new().pod_of(0, "Job/build").with_probe().end(30, 137, "Error").listed(30, events)
    };
    let (failure, stop) =
        ((29, "Pod Unhealthy: Liveness probe failed"), (29, "Pod Killing: Stopping container app"));
    task(&[(29, "Pod Killing: Container app failed startup probe")]).assert_cause("ProbeFailed", true, &[]);
    task(&[failure, stop]).assert_cause("ProbeFailed", true, &["Liveness probe failed"]);
    task(&[stop]).assert_cause("ProbeFailed", false, &[]);
    task(&[failure, stop]).pod_event(29, json!({"type": "PodDeleting"})).assert_cause("Stopped", true, &[]);
    task(&[failure, stop, (29, "Pod Evicted: low on memory")]).assert_cause(
        "Evicted",
        true,
        &["low on memory"],
    );
    service(MI).end(30, 137, "Error").listed(30, &[stop]).assert_cause(
        "Stopped",
        false,
        &["No deletion or Event"],
    );
}

#[test]
fn with_a_probe_and_no_event_a_signal_is_no_certain_crash() {
    let probed = |code| service(MI).with_probe().end(30, code, "Error");
    probed(143).listed(30, &[]).assert_cause("Crashed", false, &["drops Events"]);
    probed(137).listed(30, &[]).assert_cause("Unknown", false, &["liveness probe"]);
    probed(137).listed(30, &[(-9, PROBE_KILL)]).assert_cause("ProbeFailed", false, &["this very kill"]);
    probed(1).listed(30, &[]).assert_cause("Crashed", true, &[]);
    probed(1).assert_cause("Crashed", false, &["are not known"]);
    probed(0).assert_cause("Unknown", false, &["are not known"]);
    assert_eq!(probed(0).listed(30, &[]).first()["terminations"][0]["cause"], Value::Null);
}

#[test]
fn the_kubelets_other_kills_are_given_in_its_words() {
    let failed = |reason: &str| json!({"type": "PodFinished", "phase": "Failed", "reason": reason, "message": "its words"});
    let killed = || service(250 * MI).end(30, 137, "Error");
    killed().pod_event(30, failed("Evicted")).assert_cause("Evicted", true, &["its words"]);
    killed().pod_event(30, failed("DeadlineExceeded")).assert_cause("DeadlineExceeded", true, &["its words"]);
    killed().pod_event(30, failed("Terminated")).assert_cause("Stopped", true, &["its words"]);
    let with_event = |event| killed().listed(30, &[(29, event)]);
    with_event("Pod FailedPostStartHook: its words").assert_cause("HookFailed", true, &["its words"]);
    with_event("Pod Killing: Container app definition changed").assert_cause("Stopped", true, &["changed"]);
    let of_job = with_event("Job DeadlineExceeded: its words").pod_event(28, json!({"type": "PodDeleting"}));
    of_job.assert_cause("DeadlineExceeded", true, &["its words", "the Job's activeDeadlineSeconds"]);
}

#[test]
fn a_start_error_has_the_runtimes_words() {
    let failed = |message: &str| {
        let end = json!({"type": "ContainerTerminated", "exit_code": 128, "reason": "StartError", "message": message});
        Fixture::new().pod_of(0, "Pod/web").limits(0, "1", "4Mi").event(0, Some("app"), end)
    };
    failed("exec: nope: not found").assert_cause("StartError", true, &["exec: nope: not found"]);
    failed("exec: nope: not found").report(&["--no-oom"]).assert(0, "could not be started");
    failed("container init was OOM-killed").report(&["--no-oom"]).assert(1, "Raise the limit");
}

#[test]
fn a_stored_termination_message_is_quoted_only_if_it_cannot_be_the_log() {
    for (reason, own) in [("Error", true), ("Error", false), ("Unknown", false)] {
        let end = json!({"type": "ContainerTerminated", "exit_code": 1, "reason": reason, "message": "hunter2", "own_message": own});
        let fixture = service(MI).event(30, Some("app"), end);
        for format in ["text", "json", "html", "markdown"] {
            let report = fixture.report(&["-o", format]);
            assert_eq!((report.code, report.stdout.contains("hunter2")), (0, own), "{report:#?}");
        }
    }
}

#[test]
fn a_restart_of_all_containers_is_no_kill() {
    let fixture = service(250 * MI).end(30, 137, "RestartingAllContainers");
    fixture.assert_cause("Stopped", true, &["restartPolicyRules"]);
    fixture.report(&["--no-oom"]).assert(0, "no OOM kill");
}

#[test]
fn a_sidecar_that_is_killed_after_the_main_container_was_stopped() {
    let finished = json!({"type": "ContainerTerminated", "exit_code": 0, "reason": "Completed"});
    let sidecar = |code| {
        let fixture = Fixture::new().pod_of(0, "Job/build").event(9, Some("main"), finished.clone());
        fixture.event(0, Some("app"), json!({"type": "Resources", "role": "sidecar"})).end(11, code, "Error")
    };
    sidecar(137).assert_cause("Stopped", true, &["sidecar"]);
    sidecar(4).listed(11, &[]).assert_cause("Crashed", true, &[]);
}

#[test]
fn a_container_that_finishes_has_the_keys_of_a_cause_and_no_cause() {
    let end = service(MI).end(30, 0, "Completed").first()["terminations"][0].take();
    let keys = ["cause", "certain", "evidence", "remedy"].map(|key| end.get(key).cloned());
    assert_eq!(keys, [Value::Null, json!(true), json!([]), Value::Null].map(Some));
}

#[test]
fn stored_recordings_keep_their_causes() {
    let causes = |folder: &str| {
        let report = run(&["report", "-o", "json", "--from", &format!("../recording/tests/{folder}")]).json();
        let last_end = |it: &Value| it["terminations"].as_array().unwrap().last().unwrap().clone();
        let ends = report["containers"].as_array().unwrap().iter().map(last_end);
        ends.map(|end| json!([end["cause"], end["certain"]])).collect::<Value>()
    };
    assert_eq!(causes("format-1"), json!([["Spike", false], [null, false]]));
    assert_eq!(causes("format-1-evidence"), json!([["ProbeFailed", true], ["Stopped", true]]));
}
