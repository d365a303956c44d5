//! Records through the operator: makes a monitor, and follows it.

use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, LogParams};
use kube::{Api, ResourceExt};
use podmonitor_api::conditions::{FINISHED, PERSISTENT, READY};
use podmonitor_api::names::COLLECTOR_CONTAINER;
use podmonitor_api::{PodMonitor, PodMonitorSpec, State, StoredMonitor, Template, duration};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_recording::text::printable;
use tokio::time::{Instant, sleep};

use super::arming::{self, Armable, Readiness, present};
use super::display::LiveOutput;
use super::wait_end::{WaitEnd, sleep_until_deadline};
use crate::cluster::Cluster;
use crate::fetch::monitor::running_collector;

/// How long the collector gets to record that its pod was deleted.
const DELETION_GRACE: Duration = Duration::from_secs(10);
const LOG_RETRY: Duration = Duration::from_secs(2);

impl Armable for StoredMonitor {
    const NOUN: &str = "monitor";
    const SHORT_NAME: &str = "pm";
    const REPORT_PREFIX: &str = "";
    const DELETED: &str =
        "someone deleted the monitor; a recording made with --storage SIZE is still on its claim";

    fn readiness(&self) -> Option<Readiness<'_>> {
        let (state, ready) = self.status.state().zip(self.status.condition(READY))?;
        Some(match state {
            _ if state.is_ready() => Readiness::Armed,
            State::ValidationFailed | State::MetricsNotInstalled => {
                Readiness::Refused(&ready.reason, &ready.message)
            }
            _ => Readiness::Waiting(&ready.reason, &ready.message),
        })
    }
}

/// Returns once the collector is watching.
pub fn arm(cluster: &Cluster, monitor: &PodMonitor, deadline: Option<Instant>) -> Result<StoredMonitor> {
    arming::arm(cluster, monitor, |existing| Ok(conflict(existing, &monitor.spec)), deadline)
}

pub fn announcement(armed: &StoredMonitor) -> String {
    let state = armed.status.state_and_message().map(|(state, message)| format!(" ({state}: {message})"));
    let fallback = armed.status.condition(PERSISTENT).map(|it| format!(", but {}", it.message));
    printable(&format!(
        "Monitor {} is armed{}{}",
        armed.name(),
        state.unwrap_or_default(),
        fallback.unwrap_or_default()
    ))
}

/// Why an existing monitor cannot be reused for `wanted`.
fn conflict(existing: &StoredMonitor, wanted: &PodMonitorSpec) -> Option<String> {
    match &existing.spec {
        Err(invalid) => Some(format!("is not valid ({invalid})")),
        Ok(spec) if spec.pod_name != wanted.pod_name => Some(format!("records pod {}", spec.pod_name)),
        Ok(spec) if spec.pod_namespace.is_some() && spec.pod_namespace != existing.metadata.namespace => {
            Some("records a pod in another namespace".to_owned())
        }
        // Waiting for it would judge the last run in place of the next.
        Ok(_) if existing.status.is(FINISHED) => Some("has finished".to_owned()),
        Ok(spec) => mismatch(&spec.template, &wanted.template),
    }
}

/// How the existing settings differ from what the flags ask for.
pub fn mismatch(existing: &Template, wanted: &Template) -> Option<String> {
    let length = |template: &Template| duration::parse(&template.duration.as_ref()?.0).ok();
    if length(wanted).is_some() && length(existing) != length(wanted) {
        return Some("has another duration".to_owned());
    }
    let has_claim = |template: &Template| template.storage.as_ref().is_some_and(|it| it.empty_dir.is_none());
    (has_claim(wanted) && !has_claim(existing)).then(|| "has no storage that outlives it".to_owned())
}

/// Shows the collector's log until the monitor finishes or the pod is deleted. Also returns the UID of the pod, if
/// there was one.
pub fn wait(
    cluster: &Cluster,
    monitor: &StoredMonitor,
    pod: &str,
    deadline: Option<Instant>,
) -> Result<(WaitEnd, Option<String>)> {
    let (monitors, pods, live) = (cluster.api::<StoredMonitor>()?, cluster.api::<Pod>()?, LiveOutput::new());
    let collector = running_collector(cluster, monitor)?;
    // A pod that has ended already finishes the monitor before the watch reports that pod.
    let mut uid = pod_uid(cluster, pod)?;
    let outcome = cluster.wait(async {
        let (mut updates, mut target) = (follow(monitors, monitor.name()), follow(pods.clone(), pod));
        let mut log = collector.map_or(stream::empty().boxed(), |collector| log(pods, collector));
        // A monitor does not finish when its pod is deleted: it waits for the next of that name.
        let mut leave_at = None;
        loop {
            tokio::select! {
                Some(seen) = updates.next() => {
                    let Some(monitor) = present(seen, &live)? else { continue };
                    let state = monitor.status.state_and_message();
                    match state {
                        // The collector's log already shows these states.
                        Some((state, message)) if state.is_ready() => live.quiet_state(state, message),
                        Some((state, message)) => live.state(state, message),
                        None => {}
                    }
                    let has_noticed = leave_at.is_some() && matches!(state, Some((State::WaitingForPod, _)));
                    if monitor.status.is(FINISHED) || has_noticed {
                        return Ok(WaitEnd::Finished);
                    }
                }
                Some(seen) = target.next() => match seen {
                    Seen::Present(pod) if uid.is_none() || pod.uid() == uid => uid = pod.uid(),
                    Seen::Present(_) | Seen::Deleted(_) | Seen::Absent if uid.is_some() => {
                        leave_at.get_or_insert(Instant::now() + DELETION_GRACE);
                    }
                    _ => {}
                },
                Some(entry) = log.next() => live.line(entry),
                () = sleep_until_deadline(leave_at) => return Ok(WaitEnd::Finished),
                () = sleep_until_deadline(deadline) => return Ok(WaitEnd::TimedOut),
            }
        }
    });
    let end = WaitEnd::of(outcome)?;
    if uid.is_none() && end == WaitEnd::Finished {
        // The user may not watch pods.
        uid = pod_uid(cluster, pod)?;
    }
    Ok((end, uid))
}

fn pod_uid(cluster: &Cluster, pod: &str) -> Result<Option<String>> {
    let (pods, by_name) =
        (cluster.api::<Pod>()?, ListParams::default().fields(&format!("metadata.name={pod}")));
    Ok(cluster
        .request(format!("read pod {pod}"), pods.list_metadata(&by_name))?
        .iter()
        .find_map(ResourceExt::uid))
}

/// The collector's new lines. They are only for show, so a failure to get them ends nothing.
pub fn log(pods: Api<Pod>, collector: String) -> BoxStream<'static, String> {
    let container = Some(COLLECTOR_CONTAINER.to_owned());
    let params = LogParams { container, follow: true, tail_lines: Some(0), ..LogParams::default() };
    let attempts = stream::iter([Duration::ZERO]).chain(stream::repeat(LOG_RETRY)).filter_map(move |pause| {
        let (pods, collector, params) = (pods.clone(), collector.clone(), params.clone());
        async move {
            sleep(pause).await;
            pods.log_stream(&collector, &params).await.ok()
        }
    });
    attempts.flat_map(|log| log.lines().scan((), |(), line| std::future::ready(line.ok()))).boxed()
}
