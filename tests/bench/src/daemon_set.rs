//! The agent's DaemonSet.

use podmonitor_api::agent::AGENT;
use podmonitor_tests::runtime::agent_pod;
use podmonitor_tests::{Finally, api, eventually};
use serde_json::{Value, json};

/// Takes the agent off the node until the result is dropped, so that collectors only poll.
pub fn without_agent() -> impl Sized {
    let select = |value: Value| {
        let patch = json!({"spec": {"template": {"spec": {"nodeSelector": {"nowhere": value}}}}});
        api::send("PATCH", &format!("/apis/apps/v1/namespaces/{AGENT}/daemonsets/{AGENT}"), &patch).unwrap();
    };
    select(json!("true"));
    eventually("the agent is gone", || agent_pod().is_null());
    Finally(move || {
        select(Value::Null);
        eventually("the agent is back", || agent_pod()["status"]["containerStatuses"][0]["ready"] == true);
    })
}
