//! PodMonitorSets.

use serde_json::{Value, json};

use crate::namespace::TestNamespace;
use crate::wait::{eventually, eventually_some};

pub fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodMonitorSet", "metadata": {"name": name}, "spec": spec})
}

/// Waits for these counts: matched, recording, kept, skipped, and monitored elsewhere.
#[track_caller]
pub fn wait_counts(ns: &TestNamespace, name: &str, counts: [u32; 5]) {
    eventually(&format!("the set {name} counts {counts:?}"), || {
        let status = ns.get(&format!("podmonitorsets/{name}"))["status"].take();
        json!(["matched", "recording", "kept", "skipped", "monitoredElsewhere"].map(|field| &status[field]))
            == json!(counts)
    });
}

/// Waits until Ready has this reason, and gives its message.
#[track_caller]
pub fn wait_state(ns: &TestNamespace, name: &str, reason: &str) -> String {
    eventually_some(&format!("the set {name} is {reason}"), || {
        let ready = ns.get(&format!("podmonitorsets/{name}"))["status"]["conditions"][0].clone();
        (ready["reason"] == reason).then(|| ready["message"].as_str().unwrap().to_owned())
    })
}
