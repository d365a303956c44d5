//! A pod's first container, through the first node's containerd.

use serde_json::Value;

use crate::api::cluster_dir;
use crate::command::cluster;

fn ctr(args: &[&str]) -> String {
    let socket = format!("--address={}", cluster_dir().join("containerd.sock").display());
    cluster(&[&["run", "ctr", &socket, "--namespace=k8s.io"], args].concat())
}

fn container_id(pod: &Value) -> &str {
    pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap().trim_start_matches("containerd://")
}

/// Sends a signal such as `SIGSTOP` to its first process, which from within the container would ignore it.
#[track_caller]
pub fn signal(pod: &Value, signal: &str) {
    ctr(&["tasks", "kill", "--signal", signal, container_id(pod)]);
}

/// Runs one of the node's programs in the pod's network.
#[track_caller]
pub fn in_network(pod: &Value, command: &[&str]) {
    let tasks = ctr(&["tasks", "list"]);
    let pid = tasks.lines().find_map(|line| line.strip_prefix(container_id(pod))?.split_whitespace().next());
    cluster(&[&["node", "nsenter", "--net", "--target", pid.unwrap()], command].concat());
}

/// The pod of the DaemonSet's agent on the first node, or `Null`.
pub fn agent_pod() -> Value {
    let query = format!(
        "pods?fieldSelector=spec.nodeName=node&labelSelector={}",
        podmonitor_api::agent::POD_SELECTOR
    );
    let path = crate::api::path(podmonitor_api::agent::AGENT, &query);
    crate::api::list(&path).pop().unwrap_or_default()
}
