//! `kubectl pm why` among 1,000 pods that have all died. No node runs so many, so their statuses and Events are
//! simulated; the API server that serves them is real.

use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use podmonitor_tests::{TestNamespace, api, run, workload};
use serde_json::{Value, json};

use crate::figure::Unit::Seconds;
use crate::figure::{Figure, median};

const PODS: usize = 1000;
const ROUNDS: usize = 5;
const EVENTS: [(&str, &str); 3] = [
    ("Started", "Started container app"),
    ("Unhealthy", "Liveness probe failed: connection refused"),
    ("Killing", "Container app failed liveness probe, will be restarted"),
];

pub fn measure(plugin: &Path) -> Vec<Figure> {
    let ns = TestNamespace::new("why");
    (0..PODS).for_each(|number| add_dead_pod(&ns, &format!("web-{number}")));
    let round = |_| {
        let start = Instant::now();
        let answer = run(plugin.to_str().unwrap(), &["why", "-n", &ns.name, "-o", "json"], "").unwrap();
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(answer.matches(r#""ProbeFailed""#).count(), PODS);
        seconds
    };
    vec![Seconds.of("why_seconds_1000_pods", median((0..ROUNDS).map(round))).at_most(2.0)]
}

fn add_dead_pod(ns: &TestNamespace, name: &str) {
    let post = |resource: &str, object: &Value| api::send("POST", &api::path(&ns.name, resource), object);
    let mut pod = workload::idle(name);
    pod["spec"]["schedulerName"] = json!("none");
    let pod: Value = serde_json::from_str(&post("pods", &pod).unwrap()).unwrap();
    let ago = |seconds: i64| Timestamp::from_second(Timestamp::now().as_second() - seconds).unwrap();
    let end = json!({"exitCode": 137, "reason": "Error", "startedAt": ago(300), "finishedAt": ago(60)});
    let app = json!({"name": "app", "image": "app", "imageID": "", "ready": false, "restartCount": 1,
        "state": {"running": {"startedAt": ago(50)}}, "lastState": {"terminated": end}});
    let status = json!({"phase": "Running", "startTime": ago(300), "containerStatuses": [app]});
    ns.patch(&format!("pods/{name}/status"), &json!({"status": status}));
    let about = json!({"kind": "Pod", "namespace": ns.name, "name": name, "uid": pod["metadata"]["uid"]});
    for (reason, message) in EVENTS {
        let event = json!({"metadata": {"generateName": name}, "involvedObject": about, "reason": reason,
            "message": message, "firstTimestamp": ago(90), "lastTimestamp": ago(90)});
        post("events", &event).unwrap();
    }
}
