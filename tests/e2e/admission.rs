//! Namespaces with rules.

use podmonitor_tests::{TestNamespace, assert_has, eventually, kubectl, workload};
use serde_json::{Value, json};

fn quota(ns: &TestNamespace, hard: &Value) {
    ns.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}));
    eventually("the quota is in force", || ns.get("resourcequotas/team")["status"]["hard"] == *hard);
}

#[test]
fn a_collector_runs_under_the_restricted_level_and_a_quota() {
    let ns = TestNamespace::new("restricted");
    kubectl(&["label", "namespace", &ns.name, "pod-security.kubernetes.io/enforce=restricted"]);
    quota(&ns, &json!({"limits.cpu": "1", "limits.memory": "256Mi", "limits.ephemeral-storage": "1Gi"}));
    let monitor = ns.recorded(json!({}));
    assert_eq!(monitor.sh("id -u; touch /x 2>&1 || true"), "65532\ntouch: /x: Read-only file system\n");
}

#[test]
fn a_quota_that_refuses_the_collector_is_shown_and_recovered_from() {
    let ns = TestNamespace::new("quota");
    quota(&ns, &json!({"pods": "1"}));
    ns.apply(&workload::idle("web"));
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    monitor.wait_state("CollectorRejected");
    assert_has!(ns.kubectl(&["get", "pm"]), "CollectorRejected");
    assert_has!(ns.wait_event("FailedCreate"), "exceeded quota: team");
    assert_has!(ns.kubectl(&["describe", "pm", "web"]), "exceeded quota: team");
    quota(&ns, &json!({"pods": "2"}));
    monitor.wait_state("Recording");
}

#[test]
fn a_limit_range_that_refuses_the_collector_is_shown_and_recovered_from() {
    let ns = TestNamespace::new("limit-range");
    ns.apply(&workload::idle("web"));
    let limits = json!([{"type": "Container", "min": {"memory": "100Mi"}}]);
    ns.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "big"}, "spec": {"limits": limits}}));
    eventually("the range is in force", || {
        ns.try_kubectl(&["run", "probe", "--image=x", "--dry-run=server", "-o", "json"])
            .is_ok_and(|pod| pod.contains("100Mi"))
    });
    let monitor = ns.monitor("web", &json!({"podName": "web"}));
    assert_has!(monitor.wait_state("CollectorRejected"), "minimum memory usage per Container is 100Mi");
    monitor.set(&json!({"collector": {"resources": {"requests": {"memory": "100Mi"}}}}));
    monitor.wait_state("Recording");
}
