//! A recording in a temporary folder, and a way to run the plugin on it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use jiff::Timestamp;
use podmonitor_recording::sample::HEADER;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const MI: u64 = 1 << 20;
pub const PERIOD: i64 = 15;
/// 2026-12-25T09:00:00Z
pub const START: i64 = 1_798_189_200;

/// The time of sample number `index`.
pub fn at(index: i64) -> String {
    Timestamp::from_second(START + index * PERIOD).unwrap().to_string()
}

pub struct Fixture {
    folder: TempDir,
    pub pod: String,
}

impl Fixture {
    pub fn new() -> Self {
        let fixture = Self { folder: tempfile::tempdir().unwrap(), pod: "web".to_owned() };
        fixture.append("usage.log", HEADER);
        fixture.event(0, None, json!({"type": "RecordingStarted", "format": 1, "recording_id": "1"}))
    }

    /// Thirty samples of the container `app`.
    pub fn steady(millicores: f64, memory: u64) -> Self {
        Self::new().samples("app", 0..30, |_| (millicores, memory))
    }

    /// What follows is of this pod.
    pub fn pod(self, pod: &str) -> Self {
        Self { pod: pod.to_owned(), ..self }
    }

    pub fn samples(
        self,
        container: &str,
        indices: impl Iterator<Item = i64>,
        usage: impl Fn(i64) -> (f64, u64),
    ) -> Self {
        let row = |index| {
            let (millicores, memory) = usage(index);
            format!("{},default,{},{container},{millicores},{memory},{PERIOD}\n", at(index), self.pod)
        };
        self.append("usage.log", &indices.map(row).collect::<String>());
        self
    }

    pub fn event(self, index: i64, container: Option<&str>, mut event: Value) -> Self {
        let shared = [("time", json!(at(index))), ("namespace", json!("default")), ("pod", json!(self.pod))];
        for (key, value) in shared.into_iter().chain([("container", json!(container))]) {
            event[key] = value;
        }
        self.append("events.log", &format!("{event}\n"));
        self
    }

    pub fn limits(self, index: i64, cpu: &str, memory: &str) -> Self {
        self.event(index, Some("app"), json!({"type": "Resources", "limits": {"cpu": cpu, "memory": memory}}))
    }

    /// `app`, which started with the recording, ends.
    pub fn end(self, index: i64, exit_code: i32, reason: &str) -> Self {
        self.end_of_run(0, 0..index, exit_code, reason)
    }

    /// The run of `app` with this restart count ends.
    pub fn end_of_run(self, count: u32, life: Range<i64>, exit_code: i32, reason: &str) -> Self {
        let end = json!({"type": "ContainerTerminated", "restart_count": count, "exit_code": exit_code,
            "reason": reason, "started_at": at(life.start)});
        self.event(life.end, Some("app"), end)
    }

    /// The pod starts, and is described. Without this, a recording is as the first release made it.
    pub fn pod_of(self, index: i64, workload: &str) -> Self {
        let (kind, name) = workload.split_once('/').unwrap();
        let (uid, policy) = (format!("{}-{index}", self.pod), if kind == "Job" { "Never" } else { "Always" });
        let described = json!({"type": "PodDescribed", "uid": uid, "workload": {"kind": kind, "name": name},
            "restart_policy": policy, "grace_seconds": 30});
        self.event(index, None, json!({"type": "PodStarted", "uid": uid})).event(index, None, described)
    }

    /// An event that names the pod that started with the recording.
    pub fn pod_event(self, index: i64, mut event: Value) -> Self {
        event["uid"] = json!(format!("{}-0", self.pod));
        self.event(index, None, event)
    }

    pub fn with_probe(self) -> Self {
        self.event(0, Some("app"), json!({"type": "ContainerDescribed", "probes": ["liveness"]}))
    }

    /// The Kubernetes Events for the end of `app`'s first run, each as `(time, "KIND REASON: message")`.
    pub fn listed(self, index: i64, events: &[(i64, &str)]) -> Self {
        let event = |(time, text): &(i64, &str)| {
            let (about, message) = text.split_once(": ").unwrap();
            let (kind, reason) = about.split_once(' ').unwrap();
            json!({"kind": kind, "reason": reason, "message": message, "first": at(*time), "last": at(*time)})
        };
        let events: Vec<_> = events.iter().map(event).collect();
        self.event(index, Some("app"), json!({"type": "EventsListed", "events": events}))
    }

    pub fn restart(self, index: i64, count: u32) -> Self {
        self.event(index, Some("app"), json!({"type": "ContainerStarted", "restart_count": count}))
    }

    pub fn gap(self, from: i64, to: i64, reason: &str) -> Self {
        self.event(to, None, json!({"type": "Gap", "from": at(from), "to": at(to), "reason": reason}))
    }

    pub fn append(&self, name: &str, text: &str) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.file(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    pub fn path(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.file(name), content).unwrap();
        self.file(name).to_str().unwrap().to_owned()
    }

    pub fn report(&self, flags: &[&str]) -> Run {
        run(&[&["report", "--from", self.path()], flags].concat())
    }

    /// The first container of the JSON report.
    pub fn first(&self) -> Value {
        self.report(&["-o", "json"]).json()["containers"][0].take()
    }

    /// Asserts the cause of the first container's last end, and that its evidence or remedy has each phrase.
    #[track_caller]
    pub fn assert_cause(&self, cause: &str, certain: bool, phrases: &[&str]) {
        let end = self.first()["terminations"].as_array().unwrap().last().unwrap().clone();
        assert_eq!((&end["cause"], &end["certain"]), (&json!(cause), &json!(certain)), "{end:#}");
        let words = format!("{} {}", end["evidence"], end["remedy"]);
        for phrase in phrases {
            assert!(words.contains(phrase), "no {phrase:?} in {end:#}");
        }
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn assert_lacks(&self, phrase: &str) {
        assert!(!self.words().contains(phrase), "did not want {phrase:?}: {self:#?}");
    }

    fn words(&self) -> String {
        self.stdout.split_whitespace().chain(self.stderr.split_whitespace()).collect::<Vec<_>>().join(" ")
    }

    /// Wherever the lines were wrapped.
    #[track_caller]
    pub fn assert(&self, code: i32, phrase: &str) {
        assert!(
            self.code == code && self.words().contains(phrase),
            "wanted {code} and {phrase:?}: {self:#?}"
        );
    }
}

pub fn plugin() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-pm"));
    // Files need no cluster, and no test may reach the user's.
    command.env("PODMONITOR_KUBECONFIG", "/nonexistent").env_remove("CLICOLOR_FORCE");
    command
}

pub fn run(arguments: &[&str]) -> Run {
    let output = plugin().args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), stdout, stderr }
}
