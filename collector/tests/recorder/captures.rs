//! What a real metrics-server and kubelet said, replayed second by second.

use jiff::Timestamp;
use podmonitor_api::State;
use podmonitor_api::settings::Settings;
use podmonitor_client::watch::Seen;
use podmonitor_collector::recorder::Input;
use serde_json::Value;

use crate::harness::{Harness, no_sample};

const ALL: [&str; 6] = [
    "five-second-job",
    "job-with-init-container",
    "one-container-restarts",
    "oom-between-samples",
    "pod-replaced",
    "steady-with-sidecar",
];

/// With `restarting`, the collector is also restarted before each line.
fn replay_with(name: &str, restarting: bool) -> Harness {
    let text = std::fs::read_to_string(format!("tests/captures/{name}.jsonl")).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let at = |line: &Value| line["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let (mut harness, mut metrics, mut pod) =
        (Harness::new(at(&lines[0]), Settings::default()), no_sample(), None);
    for line in &lines {
        harness
            .run_until(at(line).duration_since(harness.epoch).unsigned_abs().as_secs(), |_| metrics.clone());
        if restarting {
            harness.restart();
        }
        match (line["api"].as_str().unwrap(), u16::try_from(line["code"].as_u64().unwrap()).unwrap()) {
            ("pod", code) => pod = (code == 200).then(|| line["body"].clone()),
            (_, code) => metrics = (code, line["body"].clone()),
        }
        match &pod {
            Some(pod) => harness.see(pod),
            None => harness.step(Input::Pod(Box::new(Seen::Absent))),
        }
        // Besides its own polls the recorder gets every reply of the capture, so that none passes untested.
        harness.answer(&metrics);
    }
    harness.run_until(harness.mono.as_secs() + 15, |_| metrics.clone());
    harness
}

fn replay(name: &str) -> Harness {
    replay_with(name, false)
}

/// The times of day of one container's rows.
fn times(harness: &Harness, container: &str) -> Vec<String> {
    harness
        .rows()
        .iter()
        .filter(|row| row.contains(&format!(",{container},")))
        .map(|row| row[11..19].to_owned())
        .collect()
}

#[test]
fn a_steady_pod_has_a_row_per_container_per_sample_its_sidecar_included() {
    let harness = replay("steady-with-sidecar");
    assert_eq!(["app", "cache", "proxy"].map(|container| times(&harness, container).len()), [17; 3]);
    assert_eq!(harness.rows()[0], "2026-12-25T09:42:27Z,default,web,app,100.049469,274432,15");
    assert_eq!(
        harness.event_fields("Resources", &["container", "role"]),
        ["proxy sidecar", "app null", "cache null"]
    );
    assert!(harness.gaps().is_empty());
}

#[test]
fn a_five_second_job_has_its_events_and_no_row() {
    let harness = replay("five-second-job");
    assert!(harness.rows().is_empty() && harness.gaps().is_empty());
    assert_eq!(harness.event_fields("ContainerTerminated", &["exit_code", "reason"]), ["0 Completed"]);
    assert_eq!(harness.event_fields("PodFinished", &["phase"]), ["Succeeded"]);
    let standing = harness.recorder.status();
    assert!(
        standing.state == State::Finished && standing.message.contains("before the metrics API had a sample")
    );
    assert_eq!(harness.recorder.next_poll(), None);
}

#[test]
fn an_init_containers_reading_is_its_own() {
    let harness = replay("job-with-init-container");
    assert_eq!(times(&harness, "setup"), ["09:43:27"]);
    assert_eq!(times(&harness, "main").len(), 4);
    assert_eq!(
        harness.event_fields("ContainerTerminated", &["container", "exit_code"]),
        ["setup 0", "main 0"]
    );
}

#[test]
fn a_container_that_is_down_has_no_row_and_a_scrape_without_the_pod_is_a_gap() {
    let harness = replay("one-container-restarts");
    let (steady, flaky) = (times(&harness, "steady"), times(&harness, "flaky"));
    assert_eq!(
        steady.iter().filter(|time| !flaky.contains(time)).collect::<Vec<_>>(),
        ["09:45:12", "09:46:27"]
    );
    assert_eq!(steady.len(), 13);
    assert_eq!(harness.gaps()[0], "09:43:42 09:44:12 NoSample");
    assert_eq!(
        harness.event_fields("ContainerTerminated", &["exit_code", "restart_count"]),
        ["3 0", "3 1", "3 2"]
    );
    assert_eq!((harness.recorder.summary().restarts(), harness.recorder.summary().oom_kills), (2, 0));
}

#[test]
fn an_oom_kill_that_no_sample_shows_is_recorded_with_its_limit() {
    let harness = replay("oom-between-samples");
    assert_eq!(
        harness.event_fields("ContainerTerminated", &["time", "reason", "memory_limit_bytes"]),
        ["09:44:02 OOMKilled 67108864", "09:45:23 OOMKilled 67108864"]
    );
    assert_eq!(harness.gaps(), ["09:43:57 09:44:27 NoSample", "09:45:12 09:45:57 NoSample"]);
    assert_eq!(harness.rows().len(), 12);
    assert!(harness.recorder.summary().peak_memory.0 < 1 << 20);
}

#[test]
fn the_old_pods_sample_is_not_given_to_the_new_pod() {
    let harness = replay("pod-replaced");
    assert_eq!(harness.rows().len(), 14);
    assert_eq!(
        harness.rows()[3..5].iter().map(|row| &row[11..19]).collect::<Vec<_>>(),
        ["09:43:42", "09:44:12"]
    );
    assert_eq!(
        harness.event_fields("PodDeleted", &["uid"])[0],
        harness.event_fields("PodStarted", &["uid"])[0]
    );
    assert_eq!(harness.event_fields("PodStarted", &["time"])[1], "09:43:48");
    assert!(harness.gaps().is_empty());
}

#[test]
fn restarting_the_collector_changes_no_row_and_no_event_of_the_pod() {
    for name in ALL {
        let (steady, restarted) = (replay(name), replay_with(name, true));
        assert_eq!(steady.rows(), restarted.rows(), "{name}");
        for kind in [
            "PodStarted",
            "PodFinished",
            "PodDeleted",
            "Resources",
            "ContainerStarted",
            "ContainerTerminated",
        ] {
            assert_eq!(steady.events(kind), restarted.events(kind), "{name}");
        }
    }
}
