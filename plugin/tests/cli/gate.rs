//! What a pipeline uses: noise, saved baselines, and the summary for a pull request.

use std::fs;

use serde_json::json;

use crate::fixture::{Fixture, MI, Run};
use crate::kernel_rows::{Second, heap};

fn compare(before: &Fixture, after: &Fixture, flags: &[&str]) -> Run {
    after.report(&[&["--baseline", before.path(), "--max-increase=10%"], flags].concat())
}

const STRICT: &[&str] = &["--ignore-noise=false"];

#[test]
fn a_small_rise_passes_unless_noise_counts_and_then_names_the_flag() {
    let four = |cpu, memory| Fixture::new().samples("app", 0..4, |_| (cpu, memory * MI));
    for after in [four(18.0, 20), four(13.0, 24)] {
        compare(&four(13.0, 20), &after, STRICT).assert(1, "--ignore-noise=false");
        compare(&four(13.0, 20), &after, &[]).assert(0, "is ignored");
        compare(&four(13.0, 20), &after, &["--ignore-noise"]).assert(0, "is ignored");
    }
    for after in [four(23.0, 20), four(13.0, 26)] {
        compare(&four(13.0, 20), &after, STRICT).assert_lacks("--ignore-noise");
        compare(&four(13.0, 20), &after, &[]).assert(1, "Budget: over");
    }
    compare(&four(13.0, 1), &four(13.0, 7), &[]).assert(0, "A rise under 7Mi is ignored");
    compare(&four(13.0, 60), &four(13.0, 68), &[]).assert(1, "Budget: over");
}

#[test]
fn a_rise_that_the_scatter_could_explain_cannot_be_told() {
    let jumpy =
        |more| Fixture::new().samples("app", 0..6, |i| (if i % 2 == 0 { 100.0 } else { 200.0 } + more, MI));
    compare(&jumpy(0.0), &jumpy(30.0), STRICT).assert(1, "--ignore-noise");
    compare(&jumpy(0.0), &jumpy(30.0), &[]).assert(3, "scatter of the samples could explain it");
}

/// A run of a minute, whose memory rises to `peak` Mi. It works at `millicores` for its first `seconds`.
fn job(millicores: u32, seconds: u64, peak: u64) -> Fixture {
    let second = |second| Second {
        millicores: if second <= seconds { millicores } else { 0 },
        throttled: if second <= seconds { 10 } else { 0 },
        ..heap(peak * second / 60)
    };
    let started = Fixture::new().pod_of(0, "Job/build").restart(0, 0);
    started.readings("app", 0..4, "read", second).end(4, 0, "Completed")
}

#[test]
fn completed_runs_compare_their_cpu_time_however_it_was_spread_or_throttled() {
    let before = job(200, 30, 100);
    compare(&before, &job(1000, 6, 100), STRICT).assert(0, "CPU time 6.03s → 6.03s");
    compare(&before, &job(260, 30, 100), &[]).assert(0, "is ignored");
    compare(&before, &job(260, 30, 100), STRICT).assert(1, "CPU time 6.03s → 7.83s");
    compare(&before, &job(200, 60, 100), &[]).assert(1, "CPU time 6.03s → 12.03s");
    compare(&before, &job(200, 30, 130), &[]).assert(1, "100Mi → 130Mi");
}

#[test]
fn samples_show_twice_the_cpu_time_of_a_steady_run_but_not_a_burst_that_the_baseline_missed() {
    let sampled = |first, rest| {
        let started = Fixture::new().pod_of(0, "Job/build").restart(0, 0);
        started.samples("app", 2..5, |i| (if i == 2 { first } else { rest }, MI)).end(4, 0, "Completed")
    };
    compare(&sampled(100.0, 100.0), &sampled(200.0, 200.0), &[]).assert(1, "CPU time 6.00s → 12.00s");
    compare(&sampled(1.0, 1.0), &sampled(200.0, 1.0), &[]).assert(3, "time that was not measured");
}

#[test]
fn memory_and_cpu_each_have_their_own_budget() {
    let (before, after) = (job(200, 30, 100), job(400, 30, 120));
    let gate = |most| after.report(&["--baseline", before.path(), "--max-increase", most]);
    gate("memory=20%").assert(0, "100Mi → 120Mi");
    gate("memory=19%").assert(1, "with +19% allowed");
    gate("cpu=100%").assert(0, "with +100% allowed");
    gate("cpu=100%,10%").assert(1, "(+20.0%), with +10% allowed");
    gate("cpu=90%,memory=20%").assert(1, "with +90% allowed");
    gate("disk=10%").assert(2, "only cpu and memory");
}

#[test]
fn an_evicted_pod_is_over_if_that_was_for_its_own_use_and_else_cannot_be_told() {
    let running = || Fixture::steady(1.0, MI).pod_of(0, "Job/build");
    let end = |kind, reason, message| json!({"type": kind, "reason": reason, "message": message});
    let short = "The node was low on resource: memory. Container app was using 90Mi, request is";
    for (code, message) in [
        (1, r#"Usage of EmptyDir volume "scratch" exceeds the limit "8Mi". "#.to_owned()),
        (1, r#"Container app exceeded its local ephemeral storage limit "8Mi". "#.to_owned()),
        (1, "Pod ephemeral local storage usage exceeds the total limit of containers 8Mi. ".to_owned()),
        (1, format!("{short} 16Mi, has larger consumption of memory. ")),
        (3, format!("{short} 0, has larger consumption of memory. ")),
        (3, "The node had condition: [DiskPressure]. ".to_owned()),
    ] {
        let evicted = running().pod_event(30, end("PodFinished", "Evicted", message.clone()));
        evicted.report(&["--max-memory=1Gi"]).assert(code, message.trim_end_matches(['.', ' ']));
    }
    let drain = || end("PodDeleting", "EvictionByEvictionAPI", "Eviction API: evicting".to_owned());
    running().pod_event(30, drain()).report(&["--max-memory=1Gi"]).assert(3, "cut its run short");
    let finished = running().pod_event(30, json!({"type": "PodFinished", "phase": "Succeeded"}));
    finished.pod_event(40, drain()).report(&["--max-memory=1Gi"]).assert(0, "Budget: within");
}

#[test]
fn an_eviction_counts_once_though_the_pod_succeeded_and_only_an_event_tells_of_it() {
    const WORDS: &str = r#"Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". "#;
    let judged = |second, end| {
        let ended =
            Fixture::steady(1.0, MI).pod_of(0, "Job/build").end(30, 0, "Completed").pod_event(30, end);
        ended.listed(30, &[(second, &format!("Pod Evicted: {WORDS}"))]).report(&["--max-memory=1Gi"])
    };
    let succeeded = || json!({"type": "PodFinished", "phase": "Succeeded"});
    judged(29, succeeded()).assert(1, "evicted for its own use");
    judged(31, succeeded()).assert(0, "Budget: within");
    let told_twice = judged(29, json!({"type": "PodFinished", "reason": "Evicted", "message": WORDS}));
    assert_eq!(told_twice.stdout.matches("evicted for its own use").count(), 1);
}

#[test]
fn a_regular_cycle_is_no_noise() {
    for (period, step) in [(2, 100), (10, 11)] {
        let cycle = |percent| {
            Fixture::new().samples("app", 0..40, |i| {
                (1.0, (100 + i.unsigned_abs() % period * step) * percent * MI / 100)
            })
        };
        compare(&cycle(100), &cycle(130), &[]).assert(1, "+30.0%");
    }
}

#[test]
fn a_pipeline_runs_one_command_and_only_a_passing_run_becomes_the_baseline() {
    let scratch = Fixture::new();
    let baseline = scratch.file("cache/baseline");
    let flags = [
        "--baseline",
        baseline.to_str().unwrap(),
        "--save",
        baseline.to_str().unwrap(),
        "--max-increase=10%",
    ];
    let gate = |memory| {
        Fixture::steady(100.0, memory * MI).report(&[&flags[..], &["--allow-missing-baseline"]].concat())
    };
    Fixture::steady(100.0, MI).report(&flags).assert(2, "add --allow-missing-baseline");
    gate(100).assert(0, "it has no baseline yet");
    fs::write(baseline.join("notes.txt"), "mine").unwrap();
    gate(105).assert(0, "100Mi → 105Mi");
    gate(200).assert(1, "was not saved");
    gate(200).assert(1, "105Mi → 200Mi");
    assert_eq!(fs::read_to_string(baseline.join("notes.txt")).unwrap(), "mine");
}

#[test]
fn a_damaged_baseline_is_not_a_missing_one() {
    let (fixture, damaged) = (Fixture::steady(1.0, MI), Fixture::new());
    damaged.write("usage.log", "not a table\n");
    compare(&damaged, &fixture, &["--allow-missing-baseline"]).assert(2, "there is no header");
}

#[test]
fn a_saved_run_reports_as_the_run_did_and_never_replaces_it() {
    let (fixture, saved) =
        (Fixture::steady(1.5, MI).limits(0, "1", "64Mi").end(30, 137, "OOMKilled"), Fixture::new());
    fixture.report(&["--save", saved.path()]).assert(0, "Saved this run");
    assert_eq!(saved.first(), fixture.first());
    fixture.report(&["--save", fixture.path()]).assert(2, "would overwrite the run's own recording");
}

#[test]
fn names_stay_text_in_markdown() {
    let name = "a|<img src=x>[b](http://c)@d *e* `f` #1";
    let fixture = Fixture::steady(1.0, 2 * MI).samples(name, 0..30, |_| (1.0, 2 * MI)).end(30, 1, name);
    let summary = fixture.report(&["-o", "markdown", "--max-memory=1Mi"]);
    summary.assert(1, "### PodMonitor: budget over");
    summary.assert(1, "| over | web/app | peak memory 2Mi is over 1Mi |");
    summary.assert(1, r"a\|\<img src=x\>\[b\](http:&#8288;//c)@&#8288;d \*e\* \`f\` #&#8288;1");
    let raw = ["a|", " <img", "[b]", "http://", "@d", "*e*", "`f`", "#1"];
    assert_eq!(raw.iter().find(|markup| summary.stdout.contains(**markup)), None, "{}", summary.stdout);
}
