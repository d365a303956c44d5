//! What a pipeline uses: noise, saved baselines, and the summary for a pull request.

use std::fs;

use crate::fixture::{Fixture, MI, Run};

fn compare(before: &Fixture, after: &Fixture, flags: &[&str]) -> Run {
    after.report(&[&["--baseline", before.path(), "--max-increase=10%"], flags].concat())
}

#[test]
fn a_small_rise_fails_unless_noise_is_ignored_and_then_names_the_flag() {
    let four = |cpu, memory| Fixture::new().samples("app", 0..4, |_| (cpu, memory * MI));
    for after in [four(18.0, 20), four(13.0, 27)] {
        compare(&four(13.0, 20), &after, &[]).assert(1, "--ignore-noise");
        compare(&four(13.0, 20), &after, &["--ignore-noise"]).assert(0, "is ignored");
    }
    for after in [four(23.0, 20), four(13.0, 28)] {
        compare(&four(13.0, 20), &after, &[]).assert_lacks("--ignore-noise");
        compare(&four(13.0, 20), &after, &["--ignore-noise"]).assert(1, "Budget: over");
    }
}

#[test]
fn a_rise_that_the_scatter_could_explain_cannot_be_told() {
    let jumpy =
        |more| Fixture::new().samples("app", 0..6, |i| (if i % 2 == 0 { 100.0 } else { 200.0 } + more, MI));
    compare(&jumpy(0.0), &jumpy(30.0), &[]).assert(1, "--ignore-noise");
    compare(&jumpy(0.0), &jumpy(30.0), &["--ignore-noise"])
        .assert(3, "scatter of the samples could explain it");
}

#[test]
fn a_regular_cycle_is_no_noise() {
    for (period, step) in [(2, 100), (10, 11)] {
        let cycle = |percent| {
            Fixture::new().samples("app", 0..40, |i| {
                (1.0, (100 + i.unsigned_abs() % period * step) * percent * MI / 100)
            })
        };
        compare(&cycle(100), &cycle(130), &["--ignore-noise"]).assert(1, "+30.0%");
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
