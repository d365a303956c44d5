//! Applies the manifests of the operator or the agent, and waits until it runs.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{Run, items};
use crate::progress::{step, wait_until};

/// A workload, and the flag for its namespace.
const OPERATOR: [&str; 2] = ["deployment/podmonitor-operator", "--namespace=podmonitor-system"];
pub const AGENT: [&str; 2] = ["daemonset/podmonitor-agent", "--namespace=podmonitor-agent"];
const AGENT_PODS: [&str; 2] = ["--selector=app.kubernetes.io/name=podmonitor-agent", AGENT[1]];

pub type Kubectl<'a> = &'a dyn Fn(&[&str]) -> Command;

pub fn operator(kubectl: Kubectl<'_>, manifests: &str) -> Result<()> {
    step("Starting the operator", || {
        apply(kubectl, manifests, OPERATOR)?;
        kubectl(&["wait", "--for=condition=Established", "crd/podmonitors.lsalab.nthu"]).read()?;
        let rollout = kubectl(&["rollout", "status", "--timeout=3m"]).args(OPERATOR).run();
        rollout.with_context(|| format!("the operator did not start\n{}", state(kubectl, OPERATOR)))
    })
}

/// Waits for the agent of `node`, or else for any: a node that is down never gets one, and `kubectl pm doctor` names
/// such nodes.
pub fn agent(kubectl: Kubectl<'_>, manifests: &str, node: Option<&str>) -> Result<()> {
    let pods =
        |flag: Option<&str>| kubectl(&["get", "pods", "--output=json"]).args(AGENT_PODS).args(flag).json();
    step("Starting the agent", || {
        let old = pods(None)?;
        apply(kubectl, manifests, AGENT)?;
        // The rolling update could begin with another node, and wait for it.
        for pod in items(&old).iter().filter(|_| node.is_some()) {
            kubectl(&["delete", "pod", name(pod), AGENT[1], "--ignore-not-found", "--wait=false"]).read()?;
        }
        let on_node = node.map(|node| format!("--field-selector=spec.nodeName={node}"));
        let has_started = wait_until(Duration::from_mins(3), || {
            Ok(items(&pods(on_node.as_deref())?).iter().any(|pod| is_new_and_ready(pod, items(&old))))
        })?;
        ensure!(has_started, "the agent did not start\n{}", state(kubectl, AGENT_PODS));
        if node.is_none() && !kubectl(&["rollout", "status", "--timeout=30s"]).args(AGENT).succeeds() {
            eprintln!(
                "    Not every node has the new agent yet. See `kubectl rollout status {}`.",
                AGENT.join(" ")
            );
        }
        Ok(())
    })
}

/// Also restarts the workload, unless the manifests change its pods.
fn apply(kubectl: Kubectl<'_>, manifests: &str, workload: [&str; 2]) -> Result<()> {
    let template = || kubectl(&["get", "--output=jsonpath={.spec.template}"]).args(workload).read().ok();
    let before = template();
    kubectl(&["apply", "--filename=-"]).feed(manifests)?;
    if before == template() {
        // The image may have a new content under its old name, which no rollout would notice.
        kubectl(&["rollout", "restart"]).args(workload).read()?;
    }
    Ok(())
}

/// What shows why the pods do not start.
fn state(kubectl: Kubectl<'_>, [pods, namespace]: [&str; 2]) -> String {
    let show =
        |args: &[&str]| kubectl(args).arg(namespace).read().unwrap_or_else(|error| format!("{error}\n"));
    show(&["get", "pods,events", "--output=wide"]) + &show(&["logs", "--tail=20", pods])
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
