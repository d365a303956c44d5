//! Pods to record. All meet the `restricted` level, and end at once when deleted.

use serde_json::{Value, json};

pub const IDLE: &str = "trap 'exit 0' TERM; sleep inf & wait";
/// Idles until a test makes the file `/tmp/go`.
pub const WAIT_FOR_GO: &str = "until [ -e /tmp/go ]; do sleep 0.5; done";
pub const OUTGROW_THE_LIMIT: &str = "exec dd if=/dev/zero of=/dev/null bs=200M count=1";

pub fn container(name: &str, script: &str) -> Value {
    json!({
        "name": name,
        "image": "local/busybox:1",
        "command": ["sh", "-c", script],
        "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}, "requests": {"cpu": "1m", "memory": "16Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    })
}

pub fn pod_spec(containers: &[Value]) -> Value {
    json!({
        "containers": containers,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    })
}

pub fn pod(name: &str, containers: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(containers)})
}

/// One container, `app`, that is never restarted.
pub fn once(name: &str, script: &str) -> Value {
    let mut pod = pod(name, &[container("app", script)]);
    pod["spec"]["restartPolicy"] = json!("Never");
    pod
}

/// One idle container, `app`.
pub fn idle(name: &str) -> Value {
    pod(name, &[container("app", IDLE)])
}

/// Two idle containers, `app` and `proxy`.
pub fn pair(name: &str) -> Value {
    pod(name, &[container("app", IDLE), container("proxy", IDLE)])
}

/// A Deployment, StatefulSet or Job of one pod, labelled `app=NAME`, that runs `script`.
pub fn controller(kind: &str, name: &str, script: &str) -> Value {
    let mut spec = json!({"template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(&[container("app", script)])}});
    if kind == "Job" {
        spec["template"]["spec"]["restartPolicy"] = json!("Never");
    } else {
        spec["selector"] = json!({"matchLabels": {"app": name}});
    }
    let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}
