//! Applies the node agent's manifests, and waits until a new agent is ready.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::process::Run;
use crate::progress::wait_until;
use crate::rollout;

const DAEMON_SET: &str = "daemonset/podmonitor-agent";
const NAMESPACE: &str = "--namespace=podmonitor-agent";
const SELECTOR: &str = "--selector=app.kubernetes.io/name=podmonitor-agent";
const TIMEOUT: Duration = Duration::from_mins(3);

/// Waits for the agent of one node only.
pub fn roll_out_to(node: &str, kubectl: impl Fn(&[&str]) -> Command, manifests: &str) -> Result<()> {
    let on_node = format!("--field-selector=spec.nodeName={node}");
    let old = apply(&kubectl, manifests)?;
    // The rolling update could begin with another node, and wait for it.
    for pod in &old {
        kubectl(&["delete", "pod", name(pod), NAMESPACE, "--ignore-not-found", "--wait=false"]).read()?;
    }
    await_new_agent(&kubectl, &old, &[&on_node])
}

/// Fails only if no agent starts. A node that is down never gets one, and `kubectl pm doctor` names such nodes.
pub fn roll_out(kubectl: impl Fn(&[&str]) -> Command, manifests: &str) -> Result<()> {
    let old = apply(&kubectl, manifests)?;
    await_new_agent(&kubectl, &old, &[])?;
    if !kubectl(&["rollout", "status", "--timeout=30s", DAEMON_SET, NAMESPACE]).succeeds() {
        eprintln!(
            "    Not every node has the new agent yet. See `kubectl rollout status {DAEMON_SET} {NAMESPACE}`."
        );
    }
    Ok(())
}

/// Returns the pods that are to be replaced.
fn apply(kubectl: &impl Fn(&[&str]) -> Command, manifests: &str) -> Result<Vec<Value>> {
    let old = pods(kubectl, &[])?;
    rollout::apply(kubectl, manifests, [DAEMON_SET, NAMESPACE])?;
    Ok(old)
}

fn await_new_agent(kubectl: &impl Fn(&[&str]) -> Command, old: &[Value], flags: &[&str]) -> Result<()> {
    if wait_until(TIMEOUT, || Ok(pods(kubectl, flags)?.iter().any(|pod| is_new_and_ready(pod, old))))? {
        return Ok(());
    }
    let show =
        |args: &[&str]| kubectl(args).arg(NAMESPACE).read().unwrap_or_else(|error| format!("{error}\n"));
    let state = show(&["get", "pods,events", "--output=wide"]);
    bail!("the agent did not start\n{state}{}", show(&["logs", "--tail=20", SELECTOR]))
}

fn pods(kubectl: &impl Fn(&[&str]) -> Command, flags: &[&str]) -> Result<Vec<Value>> {
    let list = kubectl(&["get", "pods", NAMESPACE, SELECTOR, "--output=json"]).args(flags).read()?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&list)?["items"].take())?)
}

fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

fn is_new_and_ready(pod: &Value, old: &[Value]) -> bool {
    pod["status"]["containerStatuses"][0]["ready"] == true && old.iter().all(|old| name(old) != name(pod))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_agent_of_the_last_build_does_not_end_the_wait() {
        let pod = |name, ready| json!({"metadata": {"name": name}, "status": {"containerStatuses": [{"ready": ready}]}});
        let pods = [pod("old", true), pod("new", false), pod("new", true)];
        assert_eq!(pods.each_ref().map(|pod| is_new_and_ready(pod, &pods[..1])), [false, false, true]);
    }
}
