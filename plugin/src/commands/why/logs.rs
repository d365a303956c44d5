//! The last lines that a dead container wrote. The kubelet keeps those of its last two runs at most.

use std::time::Duration;

use anyhow::Result;
use futures::AsyncReadExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::LogParams;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::deaths::Death;
use podmonitor_client::{explain, status_code};
use podmonitor_collector::pod::{ContainerState, Pod};
use podmonitor_recording::text::printable;
use tokio::time::timeout;

use super::answer::{Group, MOST_EXPLAINED};
use crate::cluster::Cluster;

const LINES: i64 = 10;
const LARGEST: i64 = 256 << 10;
/// The node of a dead pod may be in trouble itself, and must not hold up the answer.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Adds the lines of the latest death to each of the first groups.
pub fn add(
    cluster: &Cluster,
    groups: &mut [Group<'_>],
    pods: &[Pod],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let api = cluster.api()?;
    let reads = groups.iter().take(MOST_EXPLAINED).map(async |group| {
        let Some(previous) = is_previous(&group.deaths.latest, pods) else { return Ok(Vec::new()) };
        let lines = timeout(TIMEOUT, tail(&api, &group.deaths.latest, previous)).await;
        lines.unwrap_or_else(|_| Err(format!("no answer in {}s", TIMEOUT.as_secs())))
    });
    let logs = cluster.wait(async { Ok(join_all(reads).await) })?;
    let failure = logs.iter().find_map(|log| log.as_ref().err());
    warnings
        .extend(failure.map(|cause| format!("cannot get pods/log, for a container's last lines: {cause}")));
    for (group, log) in groups.iter_mut().zip(logs) {
        group.log = log.unwrap_or_default();
    }
    Ok(())
}

/// `None` if the log is gone, or would not help.
fn is_previous(death: &Death<'_>, pods: &[Pod]) -> Option<bool> {
    if matches!(death.diagnosis.cause, Cause::Stopped | Cause::StartError | Cause::NodeLost) {
        return None;
    }
    let pod = pods.iter().find(|pod| pod.metadata.name.as_ref() == Some(&death.key.pod))?;
    let status = pod.statuses().find(|status| status.name == death.key.container)?;
    let shows_it = |state: &ContainerState| {
        state.terminated.as_ref().is_some_and(|it| it.finished_at == Some(death.time))
    };
    if shows_it(&status.state) { Some(false) } else { shows_it(&status.last_state).then_some(true) }
}

async fn tail(api: &Api<core::Pod>, death: &Death<'_>, previous: bool) -> Result<Vec<String>, String> {
    let container = Some(death.key.container.clone());
    let params = LogParams {
        container,
        previous,
        tail_lines: Some(LINES),
        limit_bytes: Some(LARGEST),
        ..LogParams::default()
    };
    let log = match api.log_stream(&death.key.pod, &params).await {
        Err(error) if matches!(status_code(&error), Some(400 | 404)) => return Ok(Vec::new()),
        other => other.map_err(|error| explain(&error))?,
    };
    let mut bytes = Vec::new();
    std::pin::pin!(log).read_to_end(&mut bytes).await.map_err(|error| explain(&error))?;
    let text = String::from_utf8_lossy(&bytes);
    // The kubelet says this with the status 200, as if the container had written it.
    if text.starts_with("unable to retrieve container logs for ") {
        return Ok(Vec::new());
    }
    Ok(text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| printable(&line.replace('\t', "    ")))
        .collect())
}
