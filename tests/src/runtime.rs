//! A pod's containers, through the first node's containerd.

use serde_json::Value;

use crate::api::cluster_dir;
use crate::command::cluster;

fn ctr(args: &[&str]) -> String {
    let socket = format!("--address={}", cluster_dir().join("containerd.sock").display());
    cluster(&[&["run", "ctr", &socket, "--namespace=k8s.io"], args].concat())
}

pub fn container_ids(pod: &Value) -> Vec<String> {
    let urls = pod["status"]["containerStatuses"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["containerID"].as_str().unwrap());
    urls.map(|url| url.trim_start_matches("containerd://").to_owned()).collect()
}

/// Like [`signal`], for each of its containers.
#[track_caller]
pub fn signal_all(pod: &Value, signal: &str) {
    for id in container_ids(pod) {
        ctr(&["tasks", "kill", "--signal", signal, &id]);
    }
}

/// Sends a signal such as `SIGSTOP` to the first process of its first container, which from within the container would ignore it.
#[track_caller]
pub fn signal(pod: &Value, signal: &str) {
    ctr(&["tasks", "kill", "--signal", signal, &container_ids(pod)[0]]);
}

/// Runs one of the node's programs in the pod's network.
#[track_caller]
pub fn in_network(pod: &Value, command: &[&str]) {
    let tasks = ctr(&["tasks", "list"]);
    let pid =
        tasks.lines().find_map(|line| line.strip_prefix(&container_ids(pod)[0])?.split_whitespace().next());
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
