//! Pods that die in a known way. None has a CPU limit, which would make it crawl on the emulated node.

use serde_json::{Value, json};

use crate::api;
use crate::namespace::TestNamespace;
use crate::node::Node;
use crate::workload::{self, IDLE, OUTGROW_THE_LIMIT};

pub fn container(name: &str, memory_limit: &str, script: &str) -> Value {
    let mut container = workload::container(name, script);
    container["resources"]["limits"] = json!({"memory": memory_limit});
    container
}

/// One container, `app`, with a limit of 64Mi, that is never restarted.
pub fn once(name: &str, script: &str) -> Value {
    let mut pod = workload::once(name, script);
    pod["spec"]["containers"][0] = container("app", "64Mi", script);
    pod
}

/// Mounts an emptyDir at `/scratch` in each container.
pub fn with_volume(mut pod: Value, empty_dir: &Value) -> Value {
    pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": empty_dir}]);
    for list in ["initContainers", "containers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            container["volumeMounts"] = json!([{"name": "scratch", "mountPath": "/scratch"}]);
        }
    }
    pod
}

/// It reaches its limit after about this many seconds.
pub fn leak(name: &str, seconds: u32) -> Value {
    let (bytes, grow) = (62_000_000 / seconds, r#"while (1) { a[i++] = s i; system("sleep 1") }"#);
    once(name, &format!(r#"exec awk 'BEGIN {{ s = sprintf("%{bytes}s", ""); {grow} }}'"#))
}

pub fn spike(name: &str) -> Value {
    once(name, &format!("sleep 25; {OUTGROW_THE_LIMIT}"))
}

/// It holds nearly all of its limit, and later needs more.
pub fn full(name: &str) -> Value {
    let hold = r#"for (i = 0; i < 52; i++) a[i] = s i; system("sleep 25"); while (1) a[i++] = s i"#;
    once(name, &format!(r#"exec awk 'BEGIN {{ s = sprintf("%1048000s", ""); {hold} }}'"#))
}

/// Its init container, `migrate`, is killed once.
pub fn init(name: &str) -> Value {
    let migrate =
        format!("[ -e /scratch/tried ] && exit; touch /scratch/tried; sleep 3; {OUTGROW_THE_LIMIT}");
    let mut pod = workload::idle(name);
    pod["spec"]["initContainers"] = json!([container("migrate", "32Mi", &migrate)]);
    with_volume(pod, &json!({}))
}

/// It fills a memory-backed volume, and is restarted.
pub fn tmpfs(name: &str) -> Value {
    let write = r#"exec awk 'BEGIN { s = sprintf("%2000000s", ""); while (1) { print s >> "/scratch/f"; fflush(); system("sleep 1") } }'"#;
    let pod = workload::pod(name, &[container("app", "48Mi", write)]);
    with_volume(pod, &json!({"medium": "Memory", "sizeLimit": "1Gi"}))
}

/// `cache` fills the pod's limit, and `app` is killed. A server older than 1.34 drops that limit.
pub fn pod_limit(name: &str) -> Value {
    let fill = "dd if=/dev/zero of=/scratch/a bs=1M count=70; sleep 10; dd if=/dev/zero of=/scratch/b bs=1M count=15";
    let hold = r#"exec awk 'BEGIN { s = sprintf("%16000000s", ""); system("sleep inf") }'"#;
    let mut containers =
        [workload::container("app", hold), workload::container("cache", &format!("{fill}; {IDLE}"))];
    for container in &mut containers {
        container["resources"] = json!({});
    }
    let mut pod = workload::pod(name, &containers);
    pod["spec"]["restartPolicy"] = json!("Never");
    pod["spec"]["resources"] = json!({"limits": {"memory": "96Mi"}});
    with_volume(pod, &json!({"medium": "Memory"}))
}

/// A child process outgrows the limit. On cgroup v2 the kubelet has the kernel kill the whole container for that.
pub fn child(name: &str) -> Value {
    once(name, &format!("sleep 25; ({OUTGROW_THE_LIMIT}); {IDLE}"))
}

pub fn failing_probe(name: &str) -> Value {
    let mut pod = once(name, "exec sleep inf");
    pod["spec"]["containers"][0]["livenessProbe"] = json!({"exec": {"command": ["sh", "-c", "echo key=hunter2; false"]}, "initialDelaySeconds": 2, "periodSeconds": 1, "timeoutSeconds": 30});
    pod
}

pub fn failing_hook(name: &str) -> Value {
    let mut pod = once(name, "exec sleep inf");
    pod["spec"]["containers"][0]["lifecycle"] = json!({"postStart": {"exec": {"command": ["false"]}}});
    pod
}

pub fn missing_command(name: &str) -> Value {
    let mut pod = once(name, "");
    pod["spec"]["containers"][0]["command"] = json!(["nope"]);
    pod
}

/// It passes the sizeLimit of its emptyDir.
pub fn evicted(name: &str) -> Value {
    let pod = once(name, &format!("dd if=/dev/zero of=/scratch/a bs=1M count=4; {IDLE}"));
    with_volume(pod, &json!({"sizeLimit": "1Mi"}))
}

impl TestNamespace {
    #[track_caller]
    pub fn start_on(&self, node: Node, mut pod: Value) {
        node.place(&mut pod["spec"]);
        // Not by kubectl, which would refuse a field that an older server drops.
        api::send("POST", &api::path(&self.name, "pods"), &pod).unwrap();
    }
}
