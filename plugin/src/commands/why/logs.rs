//! The last lines that a dead container wrote. The kubelet keeps those of its last two runs at most.

use std::time::Duration;

use anyhow::Result;
use futures::AsyncReadExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::LogParams;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_client::pod::ClusterEvents;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::text::printable;
use tokio::time::timeout;

use super::answer::{Group, MOST_EXPLAINED};
use super::inquiry::Inquiry;
use crate::terminal;

const LINES: u8 = 10;
const LARGEST: i64 = 256 << 10;
/// The node of a dead pod may be in trouble itself, and must not hold up the answer.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Adds the lines of the latest death to each of the first groups, and what a probe that killed it printed.
pub fn add(inquiry: &Inquiry<'_>, groups: &mut [Group<'_>], events: Option<&ClusterEvents>) -> Result<()> {
    let api = inquiry.cluster.api()?;
    let reads = groups.iter().take(MOST_EXPLAINED).map(async |group| {
        let Some((previous, in_status)) = find(&group.deaths.latest, inquiry) else { return Ok(Vec::new()) };
        let read = timeout(TIMEOUT, tail(&api, &group.deaths.latest, previous)).await;
        let read = read.unwrap_or_else(|_| Err(format!("no answer in {}s", TIMEOUT.as_secs())));
        match in_status {
            Some(text) if !read.as_ref().is_ok_and(|lines| !lines.is_empty()) => Ok(last_lines(text)),
            _ => read,
        }
    });
    let logs = inquiry.cluster.wait(join_all(reads))?;
    if let Some(cause) = logs.iter().find_map(|log| log.as_ref().err()) {
        terminal::warn(&format!("cannot get pods/log, for a container's last lines: {cause}"));
    }
    for (group, log) in groups.iter_mut().zip(logs) {
        group.log = log.unwrap_or_default();
        let Death { key, diagnosis, .. } = &group.deaths.latest;
        if let Some((events, pod)) = events.zip(inquiry.pod(&key.pod))
            && diagnosis.cause == Cause::ProbeFailed
        {
            group.log.extend(events.probe_output(pod, &key.container).into_iter().flat_map(last_lines));
        }
    }
    Ok(())
}

/// Whether it is the log of the previous run, and the part of it that the pod's status holds. `None` if the log is gone,
/// or would not help.
fn find<'a>(death: &Death, inquiry: &'a Inquiry<'_>) -> Option<(bool, Option<&'a str>)> {
    if matches!(death.diagnosis.cause, Cause::Stopped | Cause::StartError | Cause::NodeLost) {
        return None;
    }
    let pod = inquiry.pod(&death.key.pod)?;
    let status = pod.status_of(&death.key.container)?;
    let (container, _) = pod.container(&status.name)?;
    [(false, &status.state), (true, &status.last_state)].into_iter().find_map(|(previous, state)| {
        let end = state.terminated.as_ref().filter(|end| end.finished_at == Some(death.time))?;
        Some((previous, container.last_log_lines(end)))
    })
}

async fn tail(api: &Api<core::Pod>, death: &Death, previous: bool) -> Result<Vec<String>, String> {
    let container = Some(death.key.container.clone());
    let params = LogParams {
        container,
        previous,
        tail_lines: Some(LINES.into()),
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
    Ok(last_lines(&text))
}

fn last_lines(text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(LINES.into())..];
    last.iter().map(|line| printable(&line.replace('\t', "    "))).collect()
}
