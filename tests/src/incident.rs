//! PodIncidents, as the agent makes them and as a test may plant them.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api;
use crate::namespace::TestNamespace;
use crate::node::Node;
use crate::wait::eventually_within;

/// A crash of the container `app` of the Deployment `workload`, on a node that does not exist.
pub fn manifest(name: &str, workload: &str) -> Value {
    let labels = json!({
        "lsalab.nthu/workload-kind": "Deployment", "lsalab.nthu/workload": workload, "lsalab.nthu/container": "app",
        "lsalab.nthu/cause": "Crashed", "lsalab.nthu/certain": "true", "lsalab.nthu/node": "elsewhere",
    });
    let spec = json!({
        "podName": name, "podUID": name, "container": "app", "nodeName": "elsewhere", "time": Timestamp::now(),
        "workload": {"kind": "Deployment", "name": workload},
        "cause": "Crashed", "certain": true, "evidence": ["A test made this up."], "remedy": "None.", "exitCode": 1,
    });
    json!({"apiVersion": "lsalab.nthu/v1", "kind": "PodIncident", "metadata": {"name": name, "labels": labels}, "spec": spec})
}

/// It must be certain of any cause but a leak, and never of that.
#[track_caller]
pub fn assert_cause(incident: &Value, cause: &str) {
    assert_eq!(
        json!([incident["spec"]["cause"], incident["spec"]["certain"]]),
        json!([cause, cause != "Leak"]),
        "{incident:#}"
    );
}

/// From the death to the incident.
pub fn delay(incident: &Value) -> SignedDuration {
    let time = |pointer| incident.pointer(pointer).unwrap().as_str().unwrap().parse::<Timestamp>().unwrap();
    time("/metadata/creationTimestamp").duration_since(time("/spec/time"))
}

impl TestNamespace {
    /// Those of a workload or of a pod that has none, oldest first.
    pub fn incidents(&self, workload: &str) -> Vec<Value> {
        let mut all = self.list(&format!("podincidents?labelSelector=lsalab.nthu/workload={workload}"));
        all.sort_by_key(|it| it["spec"]["time"].to_string());
        all
    }

    /// Waits for the first incident of `WORKLOAD/CONTAINER`.
    #[track_caller]
    pub fn wait_incident(&self, node: Node, subject: &str) -> Value {
        let (workload, container) = subject.split_once('/').unwrap();
        eventually_within(node.timeout(), &format!("{subject} has an incident"), || {
            self.incidents(workload).into_iter().find(|it| it["spec"]["container"] == container)
        })
    }

    /// The messages of the Events with this reason about a pod.
    pub fn pod_events(&self, pod: &str, reason: &str) -> Vec<String> {
        let events = self.list(&format!("events?fieldSelector=reason={reason},involvedObject.name={pod}"));
        events.iter().map(|event| event["message"].as_str().unwrap().to_owned()).collect()
    }

    /// One that has opted out of the agent's incidents and warnings.
    pub fn without_incidents(topic: &str) -> Self {
        let (ns, annotations) = (Self::new(topic), json!({"lsalab.nthu/agent": "off"}));
        let path = format!("/api/v1/namespaces/{}", ns.name);
        api::send("PATCH", &path, &json!({"metadata": {"annotations": annotations}})).unwrap();
        ns
    }
}
