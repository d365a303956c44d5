//! Whether the node agent is ready on every Linux node. It is optional, so this fails only if it has pods and none is ready.

use std::collections::HashMap;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use podmonitor_analysis::wording::count;
use podmonitor_api::agent::{AGENT, POD_SELECTOR};
use podmonitor_api::incident::PodIncident;
use podmonitor_api::profile::UsageProfile;
use podmonitor_client::{serves, status_code};

use super::check::{Check, Verdict, unchecked};
use crate::render::phrases::first_few;

const MOST_NAMES: usize = 10;
const SEE_MONITOR: &str = "a monitor's condition KernelReadings says whether its pod's node has an agent";

pub async fn check(client: &Client) -> Check {
    match look_up(client).await {
        Ok(check) => check,
        Err(error) if status_code(&error) == Some(403) => Verdict::Hidden.with(
            format!(
                "you may not see whether the node agent is installed and ready: that takes the rights to read the \
                 namespace {AGENT} and to list nodes"
            ),
            SEE_MONITOR,
        ),
        Err(error) => unchecked(&error, SEE_MONITOR),
    }
}

async fn look_up(client: &Client) -> kube::Result<Check> {
    if Api::<DaemonSet>::namespaced(client.clone(), AGENT).get_opt(AGENT).await?.is_none() {
        return Ok(Verdict::Note.with(
            "the node agent is not installed. It would add the evidence of each death, the peaks between samples, throttling and killed processes",
            "`kubectl apply -k deploy/agent`, or Helm's `--set agent.enabled=true`",
        ));
    }
    for plural in [PodIncident::plural(&()), UsageProfile::plural(&())] {
        if !serves(client, &PodIncident::api_version(&()), &plural).await? {
            return Ok(Verdict::Warn.with(
                format!("{plural}.lsalab.nthu is not installed, so the node agent cannot write any"),
                "`kubectl apply -k deploy`, from the agent's version",
            ));
        }
    }
    let with = |labels| ListParams::default().labels(labels).match_any();
    let nodes = Api::<Node>::all(client.clone()).list_metadata(&with("kubernetes.io/os=linux")).await?;
    let pods = Api::<Pod>::namespaced(client.clone(), AGENT).list(&with(POD_SELECTOR)).await?;
    Ok(judge(nodes.iter().filter_map(|node| node.metadata.name.as_deref()).collect(), &pods.items))
}

fn judge(mut nodes: Vec<&str>, pods: &[Pod]) -> Check {
    let mut is_ready_on = HashMap::<_, bool>::new();
    for pod in pods {
        *is_ready_on.entry(node_of(pod).unwrap_or_default()).or_default() |= is_ready(pod);
    }
    nodes.sort_unstable();
    let nodes_with =
        |state| nodes.iter().copied().filter(|node| is_ready_on.get(node) == state).collect::<Vec<_>>();
    let (missing, unready) = (nodes_with(None), nodes_with(Some(&false)));
    let (ready, all) = (nodes.len() - missing.len() - unready.len(), count(nodes.len(), "Linux node"));
    let mut findings = vec![format!("the node agent is ready on {ready} of {all}")];
    let mut remedies = Vec::new();
    if !missing.is_empty() {
        findings.push(format!("it has no pod on {}", first_few(&missing, MOST_NAMES)));
        remedies.push(format!(
            "see the node selector, tolerations and Events in `kubectl -n {AGENT} describe daemonset`"
        ));
    }
    if !unready.is_empty() {
        findings.push(format!("its pod is not ready on {}", first_few(&unready, MOST_NAMES)));
        remedies.push(format!(
            "find the pod with `kubectl -n {AGENT} get pods -o wide`, and see its Events and its log, which says so if it finds no container's cgroup"
        ));
    }
    let verdict = match ready {
        _ if remedies.is_empty() => Verdict::Pass,
        0 if !unready.is_empty() => Verdict::Fail,
        _ => Verdict::Warn,
    };
    verdict.with(findings.join("; "), remedies.join("; "))
}

/// Until a DaemonSet's pod is scheduled, only its affinity names its node.
fn node_of(pod: &Pod) -> Option<&str> {
    let spec = pod.spec.as_ref()?;
    spec.node_name.as_deref().or_else(|| {
        let affinity = spec.affinity.as_ref()?.node_affinity.as_ref()?;
        let terms =
            &affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms;
        Some(terms.first()?.match_fields.as_ref()?.first()?.values.as_ref()?.first()?)
    })
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(mut spec: Value, ready: &str) -> Pod {
        spec["containers"] = json!([]);
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn nodes_without_a_ready_agent_are_named_with_a_remedy_for_each_kind() {
        let on = |node: &str, ready| pod(json!({"nodeName": node}), ready);
        let pods = [on("a", "True"), on("a", "False"), on("b", "True"), on("down", "False")];
        let Check { verdict, what, .. } = judge(vec!["a", "b"], &pods);
        assert_eq!((verdict, &*what), (Verdict::Pass, "the node agent is ready on 2 of 2 Linux nodes"));

        let Check { verdict, what, remedy } = judge(vec!["down"], &pods);
        assert_eq!(verdict, Verdict::Fail);
        assert!(what.contains("not ready on down") && remedy.contains("cgroup"), "{what}: {remedy}");

        let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["full"]}]});
        let required =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        let pods = [&pods[..], &[pod(json!({"affinity": {"nodeAffinity": required}}), "False")]].concat();
        let Check { verdict, what, remedy } = judge(vec!["gpu", "full", "down", "a"], &pods);
        let expected = "the node agent is ready on 1 of 4 Linux nodes; it has no pod on gpu; its pod is not ready on down, full";
        assert_eq!((verdict, &*what), (Verdict::Warn, expected));
        assert!(remedy.contains("describe daemonset") && remedy.contains("get pods -o wide"), "{remedy}");
    }

    #[test]
    fn a_long_list_of_nodes_is_cut_short() {
        assert_eq!(first_few(&["n"; 12], MOST_NAMES), "n, n, n, n, n, n, n, n, n, n and 2 more");
    }
}
