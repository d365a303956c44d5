//! A PodMonitor and its collector, as a user sees them.

use serde_json::{Value, json};

use crate::namespace::TestNamespace;
use crate::recording::{DUMP, Recording};
use crate::wait::{eventually, eventually_some};
use crate::{api, workload};

pub struct Monitor<'a> {
    pub(crate) ns: &'a TestNamespace,
    pub name: String,
}

impl<'a> Monitor<'a> {
    pub fn existing(ns: &'a TestNamespace, name: &str) -> Self {
        Self { ns, name: name.to_owned() }
    }

    /// It asks for an emptyDir, as the cluster has only so many volumes. `"storage": null` leaves the choice to the operator.
    pub fn manifest(name: &str, spec: &Value) -> Value {
        let mut spec = spec.as_object().unwrap().clone();
        if spec.entry("storage").or_insert(json!({"emptyDir": {}})).is_null() {
            spec.remove("storage");
        }
        json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodMonitor", "metadata": {"name": name}, "spec": spec})
    }

    pub fn get(&self) -> Value {
        self.ns.get(&format!("podmonitors/{}", self.name))
    }

    pub fn status(&self) -> Value {
        self.get()["status"].take()
    }

    /// Merges into the spec.
    #[track_caller]
    pub fn set(&self, change: &Value) {
        self.ns.patch(&format!("podmonitors/{}", self.name), &json!({"spec": change}));
    }

    /// Waits until the condition has this reason for the latest spec, and gives its message.
    #[track_caller]
    pub fn wait_condition(&self, kind: &str, reason: &str) -> String {
        eventually_some(&format!("{kind} of {} is {reason}", self.name), || {
            let monitor = self.get();
            let condition = monitor["status"]["conditions"].as_array()?.iter().find(|c| c["type"] == kind)?;
            let is_current = monitor["status"]["observedGeneration"] == monitor["metadata"]["generation"];
            (is_current && condition["reason"] == reason)
                .then(|| condition["message"].as_str().unwrap().to_owned())
        })
    }

    #[track_caller]
    pub fn wait_state(&self, state: &str) -> String {
        self.wait_condition("Ready", state)
    }

    #[track_caller]
    pub fn collector(&self) -> String {
        eventually_some("the collector has a name", || {
            Some(self.status()["collectorPod"].as_str()?.to_owned())
        })
    }

    pub fn pod(&self) -> Value {
        self.ns.get(&format!("pods/{}", self.collector()))
    }

    pub fn pod_uid(&self) -> Value {
        self.pod()["metadata"]["uid"].take()
    }

    pub fn collector_restarts(&self) -> Value {
        self.pod()["status"]["containerStatuses"][0]["restartCount"].clone()
    }

    /// Waits until a collector pod other than `old` records.
    #[track_caller]
    pub fn wait_new_collector(&self, old: &Value) {
        eventually("a new collector reports", || {
            let uid = self.pod_uid();
            let reporter = self.status()["collectorInstance"].as_str().unwrap_or_default().to_owned();
            uid != *old && uid.as_str().is_some_and(|uid| reporter.starts_with(uid))
        });
        self.wait_state("Recording");
    }

    /// Empty while the collector is not running.
    pub fn logs(&self) -> String {
        let path = api::path(&self.ns.name, &format!("pods/{}/log", self.collector()));
        api::send("GET", &path, &Value::Null).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_log(&self, text: &str) {
        eventually(&format!("the log has {text:?}"), || self.logs().contains(text));
    }

    /// How many samples the log has, in any format.
    pub fn samples(&self) -> usize {
        let logs = self.logs();
        let is_row = |line: &&str| {
            line.contains("  cpu=") || line.starts_with("{\"timestamp\"") || line.get(19..21) == Some("Z,")
        };
        let mut times: Vec<_> = logs.lines().filter(is_row).map(|line| line.split('Z').next()).collect();
        times.dedup();
        times.len()
    }

    /// Waits for this many more samples.
    #[track_caller]
    pub fn wait_samples(&self, count: usize) {
        let wanted = self.samples() + count;
        eventually(&format!("the log has {wanted} samples"), || self.samples() >= wanted);
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.ns.kubectl(&["exec", &self.collector(), "--", "sh", "-c", script])
    }

    /// Its files, read through `kubectl exec`.
    #[track_caller]
    pub fn recording(&self) -> Recording {
        let (collector, script) = (self.collector(), format!("cd /data; {DUMP}"));
        Recording::read(|| self.ns.try_kubectl(&["exec", &collector, "--", "sh", "-c", &script]).ok())
    }
}

impl TestNamespace {
    /// Applies a monitor.
    #[track_caller]
    pub fn monitor(&self, name: &str, spec: &Value) -> Monitor<'_> {
        self.apply(&Monitor::manifest(name, spec));
        Monitor::existing(self, name)
    }

    /// An idle pod `web` and its monitor `web`, with `more` in its spec, once it records.
    #[track_caller]
    pub fn recorded(&self, mut more: Value) -> Monitor<'_> {
        self.apply(&workload::pair("web"));
        more["podName"] = json!("web");
        let monitor = self.monitor("web", &more);
        monitor.wait_state("Recording");
        monitor
    }
}
