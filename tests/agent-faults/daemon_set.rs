//! Takes the DaemonSet's agent off the first node, and waits for its return.

use podmonitor_api::agent::AGENT;
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{Finally, api, eventually};
use serde_json::{Value, json};

pub fn wait_for_agent(restarts: u64) {
    eventually("the agent is ready", || {
        let status = &agent_pod()["status"]["containerStatuses"][0];
        status["ready"] == true && status["restartCount"] == restarts
    });
}

/// Takes the agent off the first node until the guard is dropped. The agents of other nodes stay as they are.
pub fn remove_agent() -> Finally<impl FnMut()> {
    let path = format!("/apis/apps/v1/namespaces/{AGENT}/daemonsets/{AGENT}");
    let before = api::get(&path)["spec"].take();
    let set = move |strategy: &Value, affinity: &Value| {
        let spec = json!({"updateStrategy": strategy, "template": {"spec": {"affinity": affinity}}});
        api::send("PATCH", &path, &json!({"spec": spec})).unwrap();
    };
    let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node"]}]}]);
    let elsewhere = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    set(&json!({"type": "OnDelete", "rollingUpdate": null}), &elsewhere);
    let removed = Finally(move || set(&before["updateStrategy"], &before["template"]["spec"]["affinity"]));
    eventually("the agent is gone", || agent_pod().is_null());
    removed
}
