//! Namespaces with rules.

use podmonitor_tests::{Scene, assert_has, eventually, kubectl, workload};
use serde_json::{Value, json};

fn quota(scene: &Scene, hard: &Value) {
    scene.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}));
    eventually("the quota is in force", || scene.get("resourcequotas/team")["status"]["hard"] == *hard);
}

#[test]
fn it_records_under_restricted_and_a_quota_on_limits() {
    let scene = Scene::new("restricted");
    kubectl(&["label", "namespace", &scene.namespace, "pod-security.kubernetes.io/enforce=restricted"]);
    quota(&scene, &json!({"limits.cpu": "1", "limits.memory": "256Mi", "limits.ephemeral-storage": "1Gi"}));
    let monitor = scene.recorded(json!({}));
    assert_eq!(monitor.sh("id -u; touch /x 2>&1 || true"), "65532\ntouch: /x: Read-only file system\n");
}

#[test]
fn a_quota_that_refuses_the_collector_is_shown_and_recovered_from() {
    let scene = Scene::new("quota");
    quota(&scene, &json!({"pods": "1"}));
    scene.apply(&workload::idle("web"));
    let monitor = scene.monitor("web", &json!({"podName": "web"}));
    monitor.wait_state("CollectorRejected");
    assert_has!(scene.kubectl(&["get", "pm"]), "CollectorRejected");
    assert_has!(scene.wait_event("FailedCreate"), "exceeded quota: team");
    assert_has!(scene.kubectl(&["describe", "pm", "web"]), "exceeded quota: team");
    quota(&scene, &json!({"pods": "2"}));
    monitor.wait_state("Recording");
}

#[test]
fn a_limit_range_that_refuses_the_collector_is_shown_and_recovered_from() {
    let scene = Scene::new("limit-range");
    scene.apply(&workload::idle("web"));
    let limits = json!([{"type": "Container", "min": {"memory": "100Mi"}}]);
    scene.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "big"}, "spec": {"limits": limits}}));
    eventually("the range is in force", || {
        scene
            .try_kubectl(&["run", "probe", "--image=x", "--dry-run=server", "-o", "json"])
            .is_ok_and(|pod| pod.contains("100Mi"))
    });
    let monitor = scene.monitor("web", &json!({"podName": "web"}));
    assert_has!(monitor.wait_state("CollectorRejected"), "minimum memory usage per Container is 100Mi");
    monitor.set(&json!({"collector": {"resources": {"requests": {"memory": "100Mi"}}}}));
    monitor.wait_state("Recording");
}
