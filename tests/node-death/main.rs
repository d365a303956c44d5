//! The VM is killed, as by a power cut. It stays down, so this comes after every other test that needs it.

use std::fs;
use std::time::{Duration, Instant};

use podmonitor_tests::api::cluster_dir;
use podmonitor_tests::{
    Finally, Monitor, Node, TestNamespace, api, assert_has, eventually, eventually_within, kubectl, run,
    workload,
};
use serde_json::{Value, json};

/// The control plane takes up to 55 s to notice.
const NOTICED_WITHIN: Duration = Duration::from_secs(90);

/// Kubernetes' default is to wait five minutes for the node.
fn impatient() -> Value {
    let unreachable = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10});
    json!([{"key": "vm", "operator": "Exists"}, unreachable])
}

/// A stand-in for a network volume, which any node can mount: a folder of the same name on each.
fn provide_volume(class: &str) {
    let folder = format!("/var/lib/{class}");
    for node in Node::ALL {
        node.run(&format!("mkdir -m 777 {folder}"));
    }
    let spec = json!({
        "storageClassName": class, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": folder},
    });
    api::send("POST", "/api/v1/persistentvolumes", &json!({"metadata": {"name": class}, "spec": spec}))
        .unwrap();
}

fn state(monitor: &Monitor<'_>) -> (String, String) {
    let conditions = monitor.status()["conditions"].as_array().cloned().unwrap_or_default();
    let ready = conditions.into_iter().find(|it| it["type"] == "Ready").unwrap_or_default();
    ["reason", "message"].map(|key| ready[key].as_str().unwrap_or_default().to_owned()).into()
}

#[test]
fn monitors_say_that_a_node_died_their_collectors_move_and_its_pods_are_reported_lost() {
    let ns = TestNamespace::new("node-death");
    let _remove_the_node = Finally(|| drop(run("tests/cluster/vm", &["down"], "")));
    for name in ["far", "unwatched"] {
        let mut pod = workload::idle(name);
        Node::V2.place(&mut pod["spec"]);
        pod["spec"]["tolerations"] = impatient();
        ns.apply(&pod);
    }
    ns.apply(&workload::idle("near"));
    provide_volume(&ns.name);
    let pool = format!("pool={}", ns.name);
    kubectl(&["label", "--overwrite", "node/vm", &pool]);
    // An emulated CPU is too slow for the default limit.
    let on_vm = json!({"nodeSelector": {"pool": ns.name}, "tolerations": impatient(), "resources": {"limits": {"cpu": "1"}}});
    let storage = json!({"size": "1Gi", "storageClassName": ns.name});
    let moving = [
        ns.monitor("empty-dir", &json!({"podName": "near", "collector": on_vm})),
        ns.monitor("claim", &json!({"podName": "near", "collector": on_vm, "storage": storage})),
    ];
    let far = ns.monitor("far", &json!({"podName": "far"}));
    eventually_within(Node::V2.timeout(), "all record", || {
        moving.iter().chain([&far]).all(|monitor| state(monitor).0 == "Recording").then_some(())
    });
    ns.wait_phase("unwatched", "Running");
    let old_pods = moving.each_ref().map(Monitor::pod_uid);
    kubectl(&["label", "--overwrite", "node/node", &pool]);

    let qemu = fs::read_to_string(cluster_dir().join("vm/pid")).unwrap();
    run("sh", &["-c", &format!("kill -KILL {qemu}")], "").unwrap();
    let death = Instant::now();
    for monitor in moving.iter().chain([&far]) {
        eventually("it says so", || state(monitor).1.contains("does not respond"));
    }
    assert!(death.elapsed() < NOTICED_WITHIN, "{:?}", death.elapsed());
    eventually("their deletion begins", || {
        moving.iter().all(|it| it.pod()["metadata"]["deletionTimestamp"].is_string())
    });
    // Their grace period of 30 s has only just begun.
    ns.wait_scrapes("near", 2);
    assert_eq!(moving.each_ref().map(|monitor| state(monitor).0), ["CollectorFailed"; 2]);

    for pod in ["far", "unwatched"] {
        assert_has!(ns.pm(&["why", pod]), format!("{pod}/app was probably lost with its node"));
    }
    for (monitor, old) in moving.iter().zip(&old_pods) {
        monitor.wait_new_collector(old);
        assert_eq!(monitor.pod()["spec"]["nodeName"], "node");
    }
    assert_has!(ns.wait_event("NodeLost"), "does not respond");

    // Once the pod is gone, only the recording knows.
    ns.kubectl(&["delete", "pod/far", "--force"]);
    far.wait_state("WaitingForPod");
    let report: Value = serde_json::from_str(&ns.pm(&["report", "far", "--output=json"])).unwrap();
    let end = &report["containers"][0]["terminations"][0];
    assert_eq!([&end["cause"], &end["exit_code"]], [&json!("NodeLost"), &Value::Null]);
}
