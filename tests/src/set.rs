//! PodMonitorSets.

use serde_json::{Value, json};

use crate::scene::Scene;
use crate::wait::eventually;

pub fn manifest(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodMonitorSet", "metadata": {"name": name}, "spec": spec})
}

/// Waits for these counts: matched, recording, kept, skipped, and monitored elsewhere.
#[track_caller]
pub fn wait_counts(scene: &Scene, name: &str, counts: [u32; 5]) {
    eventually(&format!("the set {name} counts {counts:?}"), || {
        let status = scene.get(&format!("podmonitorsets/{name}"))["status"].take();
        json!(["matched", "recording", "kept", "skipped", "monitoredElsewhere"].map(|field| &status[field]))
            == json!(counts)
    });
}

/// Waits until Ready has this reason, and gives its message.
#[track_caller]
pub fn wait_state(scene: &Scene, name: &str, reason: &str) -> String {
    crate::eventually_some(&format!("the set {name} is {reason}"), || {
        let ready = scene.get(&format!("podmonitorsets/{name}"))["status"]["conditions"][0].clone();
        (ready["reason"] == reason).then(|| ready["message"].as_str().unwrap().to_owned())
    })
}
