//! `pm-collector` by itself, from a kubeconfig, and what can happen to its process.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use podmonitor_tests::{
    Credentials, Process, Recording, TestNamespace, assert_has, eventually, rounds, run, workload,
};
use serde_json::json;
use tempfile::tempdir;
use test_metrics_server::{Reply, Script};

fn args<'a>(ns: &'a TestNamespace, dir: &'a Path, more: &[&'a str]) -> Vec<&'a str> {
    [&["--pod", "web", "--namespace", &ns.name, "--data-dir", dir.to_str().unwrap()], more].concat()
}

fn start(ns: &TestNamespace, dir: &Path, credentials: &Credentials, more: &[&str]) -> Process {
    Process::spawn("pm-collector", &args(ns, dir, more), credentials)
}

fn running_pod(topic: &str) -> TestNamespace {
    let ns = TestNamespace::new(topic);
    ns.apply(&workload::pair("web"));
    ns.wait_phase("web", "Running");
    ns
}

fn wait_rows(collector: &Process, more: usize) {
    let rows = || collector.stdout().matches("  cpu=").count();
    let wanted = rows() + more;
    eventually("it prints rows", || rows() >= wanted);
}

/// A new sample for each request.
fn flood(ns: &TestNamespace, samples: u32) {
    let start = Timestamp::now().as_second() + 60;
    let sample = |n: u32| {
        let usage = json!({"cpu": format!("{n}n"), "memory": "1Ki"});
        let reply = json!({
            "metadata": {"name": "web", "namespace": ns.name},
            "timestamp": Timestamp::from_second(start + i64::from(n)).unwrap(),
            "window": "1s",
            "containers": [{"name": "proxy", "usage": usage}, {"name": "app", "usage": usage}],
        });
        Reply::json(200, &reply)
    };
    ns.script("web", &Script::sequence((1..=samples).map(sample)));
}

#[test]
fn a_standalone_collector_locks_its_folder_and_exits_at_sigterm() {
    let (ns, dir, credentials) = (running_pod("standalone"), tempdir().unwrap(), Credentials::collector());
    let mut collector = start(&ns, dir.path(), &credentials, &[]);
    wait_rows(&collector, 4);

    let mut second = start(&ns, dir.path(), &credentials, &[]);
    assert!(!second.wait_exit().success());
    assert_has!(second.stderr(), "another collector is writing there");

    ns.script("web", &Script::always(Reply::Hang));
    eventually("a poll hangs", || ns.served("web").iter().any(|served| served.code == 0));
    collector.signal("TERM");
    let signalled = Instant::now();
    assert!(collector.wait_exit().success());
    assert!(signalled.elapsed() < Duration::from_secs(2));
    assert_eq!(Recording::in_folder(dir.path()).rows, Recording::rows_served(&ns.served("web")));
}

#[test]
fn sigkill_at_random_moments_loses_nothing_printed_and_doubles_nothing() {
    let (ns, dir, credentials) = (running_pod("sigkill"), tempdir().unwrap(), Credentials::collector());
    let (kills, mut rng, mut printed) = (rounds(200, 1000), fastrand::Rng::with_seed(3), BTreeSet::new());
    flood(&ns, 2 * kills);
    let options = ["--log-format=CSV", "--max-file-size=1Ki", "--max-files=1000"];
    // The moments centre on the first print, however slow the machine is, so many fall within a write.
    let mut lifetime = Duration::from_millis(50);
    for _ in 0..kills {
        let mut collector = start(&ns, dir.path(), &credentials, &options);
        std::thread::sleep(lifetime.mul_f64(0.5 + rng.f64()));
        collector.kill();
        let rows: Vec<_> =
            collector.stdout().lines().filter(|line| line.starts_with("20")).map(str::to_owned).collect();
        lifetime = lifetime.mul_f64(if rows.is_empty() { 1.1 } else { 0.9 });
        printed.extend(rows);
    }
    let mut last = start(&ns, dir.path(), &credentials, &options[1..]);
    wait_rows(&last, 2);
    last.signal("TERM");
    last.wait_exit();

    let (recording, served) = (Recording::in_folder(dir.path()), Recording::rows_served(&ns.served("web")));
    assert!(
        printed.len() > 50 && recording.files.len() > 5,
        "{} rows in {:?}",
        printed.len(),
        recording.files
    );
    assert!(printed.iter().all(|row| recording.rows.contains(row)));
    // A reply on its way at a kill is in no file, since this source never repeats itself.
    assert_eq!(
        recording.rows,
        served.into_iter().filter(|row| recording.rows.contains(row)).collect::<Vec<_>>()
    );
    recording.assert_holes_have_gaps();
    assert_eq!(
        ["RecordingStarted", "PodStarted", "ContainerStarted"].map(|kind| recording.of_type(kind).len()),
        [1, 1, 2]
    );
}

#[test]
fn nobody_reading_stdout_does_not_stop_the_file() {
    let (ns, dir, credentials) = (running_pod("unread"), tempdir().unwrap(), Credentials::collector());
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut filler = writer.try_clone().unwrap();
    std::thread::spawn(move || std::io::copy(&mut std::io::repeat(b'x'), &mut filler));
    let mut collector =
        Process::spawn_with("pm-collector", &args(&ns, dir.path(), &[]), &credentials, Some(writer.into()));
    eventually("the file grows", || Recording::in_folder(dir.path()).times().len() >= 3);
    collector.signal("TERM");
    let signalled = Instant::now();
    assert!(collector.wait_exit().success() && signalled.elapsed() < Duration::from_secs(2));
}

#[test]
fn a_stuck_loop_ends_the_process() {
    let (ns, dir, credentials) = (running_pod("stuck"), tempdir().unwrap(), Credentials::collector());
    let mut collector = start(&ns, dir.path(), &credentials, &["--stuck-after=30s"]);
    wait_rows(&collector, 2);
    // Opening a FIFO that nobody reads blocks as a hung volume does.
    run("sh", &["-c", "cd $0; mkfifo fifo; mv fifo usage.log", dir.path().to_str().unwrap()], "").unwrap();
    assert_eq!(collector.wait_exit().code(), Some(70));
    assert_has!(collector.stderr(), "stuck for 30s");
}

#[test]
fn rights_taken_away_and_a_replaced_token_are_recovered_from() {
    let (ns, dir) = (running_pod("token"), tempdir().unwrap());
    let account = format!("--serviceaccount={}:recorder", ns.name);
    let bind =
        || ns.kubectl(&["create", "rolebinding", "recorder", "--clusterrole=podmonitor-collector", &account]);
    ns.kubectl(&["create", "serviceaccount", "recorder"]);
    bind();
    let credentials = Credentials::of(&ns.name, "recorder");
    let collector = start(&ns, dir.path(), &credentials, &[]);
    wait_rows(&collector, 2);

    ns.delete("rolebindings/recorder");
    collector.wait_stderr("Forbidden: 403");
    bind();
    wait_rows(&collector, 2);

    ns.delete("serviceaccounts/recorder");
    collector.wait_stderr("Forbidden: 401");
    ns.kubectl(&["create", "serviceaccount", "recorder"]);
    ns.wait_scrapes("web", 3);
    credentials.renew(&ns.name, "recorder");
    wait_rows(&collector, 2);
    let recording = Recording::in_folder(dir.path());
    recording.assert_matches_served(&ns.served("web"));
    assert!(recording.gap_reasons().contains(&"Forbidden"));
}
