//! A monitor's recording, read through its collector.

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::ListParams;
use podmonitor_api::conditions::READY;
use podmonitor_api::names::{DATA_DIR, MANAGED_BY_LABEL, MONITOR_ANNOTATION, MONITOR_UID_LABEL, OPERATOR};
use podmonitor_api::{PodMonitorStatus, StoredMonitor};
use podmonitor_client::status_code;

use super::error::{Lost, NotFound};
use super::exec;
use crate::cluster::Cluster;
use crate::file::VisitFile;

pub fn read(cluster: &Cluster, name: &str, visit: VisitFile<'_>) -> Result<()> {
    let Some(monitor) = cluster.get::<StoredMonitor>(name)? else { return Err(no_monitor(cluster, name)?) };
    let selector = ListParams::default().labels(&format!("{MONITOR_UID_LABEL}={}", monitor.uid()));
    let pods = cluster.list(&selector)?;
    match pods.iter().find(|pod| is_running(pod)) {
        Some(pod) => exec::read(cluster, &pod.name_any(), DATA_DIR, &format!("pm/{name}"), visit),
        None => Err(no_collector(&monitor, pods.first(), &cluster.flags())),
    }
}

/// The claims that the operator made for monitors of this name. A user who may not list claims finds none.
pub fn claims(cluster: &Cluster, monitor: &str) -> Result<Vec<PersistentVolumeClaim>> {
    let api = cluster.api::<PersistentVolumeClaim>()?;
    let mut claims = cluster.request("list the PersistentVolumeClaims", async {
        match api.list(&ListParams::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"))).await {
            Err(error) if status_code(&error) == Some(403) => Ok(Vec::new()),
            other => other.map(|list| list.items),
        }
    })?;
    claims.retain(|claim| claim.annotations().get(MONITOR_ANNOTATION).is_some_and(|name| name == monitor));
    Ok(claims)
}

pub(super) fn is_running(pod: &Pod) -> bool {
    let mut containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    containers.any(|container| container.state.as_ref().is_some_and(|state| state.running.is_some()))
}

fn no_monitor(cluster: &Cluster, name: &str) -> Result<anyhow::Error> {
    let (namespace, flags) = (cluster.namespace()?, cluster.flags());
    // The claims are only for a better message.
    let remedy = match claims(cluster, name).unwrap_or_default().first() {
        Some(claim) => format!("its claim is left: use `--from pvc/{}`", claim.name_any()),
        None if std::path::Path::new(name).exists() => format!("to read the path, use `--from {name}`"),
        None => format!("`kubectl get pm{flags}` lists them, and `kubectl pm record POD{flags}` makes one"),
    };
    Ok(NotFound(format!("there is no monitor {name} in namespace {namespace}; {remedy}")).into())
}

fn no_collector(monitor: &StoredMonitor, pod: Option<&Pod>, flags: &str) -> anyhow::Error {
    let (name, status) = (monitor.name(), &monitor.status);
    // With no collector, a Ready that is true is out of date.
    let state = status
        .condition(READY)
        .filter(|_| !status.is(READY))
        .map(|ready| format!(" ({}: {})", ready.reason, ready.message));
    let problem = format!("monitor {name} has no running collector{}", state.unwrap_or_default());
    if let Some(claim) = status.storage.as_deref().filter(|storage| storage.starts_with("pvc/")) {
        let storage = monitor.spec.as_ref().ok().and_then(|spec| spec.template.storage.as_ref());
        let is_shared = storage.is_some_and(|storage| storage.claim_name.is_some());
        let folder = if is_shared { format!("/{name}") } else { String::new() };
        return anyhow!("{problem}. The recording is on its claim: use `--from {claim}{folder}`");
    }
    if status.recording_id.is_none() {
        return anyhow!("{problem}, and has recorded nothing yet; see `kubectl describe pm {name}{flags}`");
    }
    let left = totals(status);
    let is_restarting =
        |pod: &&Pod| pod.status.as_ref().is_some_and(|s| s.phase.as_deref() == Some("Running"));
    match pod.filter(is_restarting).map(ResourceExt::name_any) {
        Some(pod) => anyhow!(
            "{problem}. Its files can be read once it runs again. Until then `kubectl logs {pod}{flags}` has \
             the latest samples, and the status says: {left}"
        ),
        None => Lost(format!(
            "{problem}, and the recording was lost with its emptyDir. The status is left \
             (`kubectl describe pm {name}{flags}`): {left}. Record with --storage to keep the next one"
        ))
        .into(),
    }
}

fn totals(status: &PodMonitorStatus) -> String {
    let [samples, restarts, kills] =
        [status.samples, status.restarts, status.oom_kills].map(Option::unwrap_or_default);
    let peak = status.usage.as_ref().map_or("unknown", |usage| &usage.peak_memory);
    format!("samples {samples}, peak memory {peak}, restarts {restarts}, OOM kills {kills}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn explanation(spec: &Value, status: &Value) -> anyhow::Error {
        let monitor = json!({"metadata": {"name": "web"}, "spec": spec, "status": status});
        no_collector(&serde_json::from_value(monitor).unwrap(), None, "")
    }

    #[test]
    fn a_collector_gone_from_an_empty_dir_leaves_the_totals() {
        let status = json!({"storage": "emptyDir", "recordingID": "1", "samples": 40, "oomKills": 2});
        let error = explanation(&json!({"podName": "web"}), &status);
        assert!(error.is::<Lost>());
        assert!(error.to_string().contains("samples 40, peak memory unknown, restarts 0, OOM kills 2"));
    }

    #[test]
    fn a_collector_gone_from_a_shared_claim_points_to_its_folder() {
        let spec = json!({"podName": "web", "storage": {"claimName": "mine"}});
        let error = explanation(&spec, &json!({"storage": "pvc/mine"}));
        assert!(error.to_string().ends_with("use `--from pvc/mine/web`"), "{error}");
    }
}
