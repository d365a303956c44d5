//! A recording on a PersistentVolumeClaim, read through a temporary pod.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{
    Container, LocalObjectReference, PersistentVolumeClaimVolumeSource, Pod, PodSpec, Volume, VolumeMount,
};
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, ResourceExt};
use podmonitor_api::names::{self, DATA_DIR, MANAGED_BY_LABEL};
use podmonitor_client::watch::Seen;
use podmonitor_client::{collector_pod, explain, status_code};
use tokio::time::Instant;

use super::error::NotFound;
use super::monitor::is_running;
use super::{exec, image};
use crate::cluster::Cluster;
use crate::file::VisitFile;
use crate::{installation, terminal};

const LONGEST_START: Duration = Duration::from_mins(2);
const LIFETIME_SECONDS: i64 = 3600;
const READER: &str = "kubectl-pm";
/// If the plugin is killed outright, the pod still ends and frees the volume. The exec that reads the files is the
/// only other process there is, so the pod exits once it has been alone for 30 s.
const UNTIL_UNUSED: &str = "idle=0; while [ $idle -lt 30 ]; do sleep 1; set -- /proc/[0-9]*; \
    if [ $# -gt 1 ]; then idle=0; else idle=$((idle + 1)); fi; done";
const LONGEST_REMOVAL: Duration = Duration::from_secs(5);

pub fn read(cluster: &Cluster, claim: &str, folder: Option<&str>, visit: VisitFile<'_>) -> Result<()> {
    let Some(found) = cluster.get(claim)? else {
        let (namespace, flags) = (cluster.namespace()?, cluster.flags());
        bail!(NotFound(format!(
            "there is no claim {claim} in namespace {namespace}; `kubectl get pvc{flags}` lists them"
        )));
    };
    let pods = cluster.api::<Pod>()?;
    let _ = cluster.wait(remove_ended_readers(&pods))?;
    let running = cluster.list(&ListParams::default().fields("status.phase=Running"))?;
    let operator = cluster.wait(installation::operator(&cluster.client()?))?.ok().flatten();
    let (usual, pull_secrets) = image::find(operator.as_ref(), &running, &found);
    let image = cluster.reader_image.as_deref().unwrap_or(usual);
    let neighbour = running.iter().filter_map(|pod| pod.spec.as_ref()).find(|spec| mounts(spec, claim));

    // The name is chosen here, so that the pod is removed even if the answer to its creation never comes.
    let name = names::with_hash("pm-reader", &fastrand::u64(..).to_string(), 63);
    let spec = reader_spec(claim, image, &pull_secrets, neighbour);
    let mut pod = Pod { spec: Some(spec), ..Pod::default() };
    pod.metadata.name = Some(name.clone());
    let labels = [(MANAGED_BY_LABEL, READER), ("sidecar.istio.io/inject", "false")];
    pod.labels_mut().extend(labels.map(|(key, value)| (key.into(), value.into())));
    pod.annotations_mut().insert("linkerd.io/inject".into(), "disabled".into());
    let folder = folder.map(|folder| format!("/{folder}")).unwrap_or_default();
    let outcome = cluster
        .request(format!("start a pod to read claim {claim}"), pods.create(&PostParams::default(), &pod))
        .and_then(|_| await_start(cluster, &name))
        .and_then(|()| {
            exec::read(cluster, &name, &format!("{DATA_DIR}{folder}"), &format!("pvc/{claim}{folder}"), visit)
        });
    remove_reader(cluster, &pods, &name);
    outcome
}

/// Removes the reader pods that a killed plugin left behind, because they keep their claims from being deleted.
async fn remove_ended_readers(pods: &Api<Pod>) -> kube::Result<()> {
    let ended = ListParams::default()
        .labels(&format!("{MANAGED_BY_LABEL}={READER}"))
        .fields("status.phase=Succeeded");
    for pod in pods.list_metadata(&ended).await? {
        pods.delete(&pod.name_any(), &DeleteParams::default()).await?;
    }
    Ok(())
}

fn mounts(pod: &PodSpec, claim: &str) -> bool {
    let mut claims =
        pod.volumes.iter().flatten().filter_map(|volume| volume.persistent_volume_claim.as_ref());
    claims.any(|source| source.claim_name == claim)
}

/// The pod meets the `restricted` Pod Security level. It has no `fsGroup`, which would change the files' owner.
/// Most volumes attach to one node at a time, so it joins a `neighbour` that has the claim mounted.
fn reader_spec(claim: &str, image: &str, pull_secrets: &[&str], neighbour: Option<&PodSpec>) -> PodSpec {
    let amounts = [("cpu", "200m"), ("memory", "32Mi"), ("ephemeral-storage", "16Mi")];
    let mount = VolumeMount {
        name: "data".into(),
        mount_path: DATA_DIR.into(),
        read_only: Some(true),
        ..Default::default()
    };
    let source = PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: Some(true) };
    let volume = Volume { name: "data".into(), persistent_volume_claim: Some(source), ..Volume::default() };
    let container = Container {
        command: Some(["sh", "-c", UNTIL_UNUSED].map(String::from).into()),
        resources: Some(collector_pod::limited_to(amounts)),
        volume_mounts: Some(vec![mount]),
        ..collector_pod::restricted_container(image)
    };
    PodSpec {
        node_name: neighbour.and_then(|pod| pod.node_name.clone()),
        tolerations: neighbour.and_then(|pod| pod.tolerations.clone()),
        image_pull_secrets: Some(
            pull_secrets.iter().map(|&it| LocalObjectReference { name: it.into() }).collect(),
        ),
        restart_policy: Some("Never".into()),
        active_deadline_seconds: Some(LIFETIME_SECONDS),
        termination_grace_period_seconds: Some(0),
        service_account_name: None,
        automount_service_account_token: Some(false),
        volumes: Some(vec![volume]),
        ..collector_pod::spec(container)
    }
}

fn await_start(cluster: &Cluster, name: &str) -> Result<()> {
    let mut obstacle = "it stays Pending".to_owned();
    let started = cluster.follow_until(name, Instant::now() + LONGEST_START, |seen| {
        match seen {
            Seen::Present(pod) if is_running(&pod) => return Ok(Some(())),
            Seen::Present(pod) => obstacle = why_not_running(&pod)?.unwrap_or_else(|| obstacle.clone()),
            Seen::Deleted(_) => bail!("someone deleted the reader pod {name}; try again"),
            Seen::Failed(failure) => obstacle = failure.message,
            Seen::Absent => {}
        }
        Ok(None)
    })?;
    started
        .context(format!("the reader pod did not start in two minutes: {obstacle}; see `kubectl get events`"))
}

/// Why the pod is not running yet. It is an error if waiting will not help.
fn why_not_running(pod: &Pod) -> Result<Option<String>> {
    let status = pod.status.clone().unwrap_or_default();
    let state = status.container_statuses.into_iter().flatten().find_map(|container| container.state);
    let state = state.unwrap_or_default();
    let (reason, message) = match (state.waiting, state.terminated) {
        (Some(waiting), _) => (waiting.reason, waiting.message),
        (None, Some(ended)) => (ended.reason, ended.message),
        (None, None) => (status.reason, status.conditions.into_iter().flatten().find_map(|c| c.message)),
    };
    let has_ended = matches!(status.phase.as_deref(), Some("Failed" | "Succeeded"));
    let is_stuck = reason.as_ref().is_some_and(|it| it.contains("Image") || it.ends_with("ConfigError"));
    let text = message.or(reason);
    ensure!(
        !has_ended && !is_stuck,
        "the reader pod cannot start: {}; name the collector's image with --image",
        text.unwrap_or_default()
    );
    Ok(text)
}

fn remove_reader(cluster: &Cluster, pods: &Api<Pod>, name: &str) {
    let cause = match cluster.finish(LONGEST_REMOVAL, pods.delete(name, &DeleteParams::default())) {
        Some(Ok(_)) => return,
        // It was never made, or someone else was quicker.
        Some(Err(error)) if status_code(&error) == Some(404) => return,
        Some(Err(error)) => explain(&error),
        None => "the API server did not answer".to_owned(),
    };
    let command = format!("kubectl delete pod {name}{}", cluster.flags());
    terminal::warn(&format!(
        "cannot remove the reader pod, if it was made: {cause}. It ends by itself; `{command}` removes it"
    ));
}
