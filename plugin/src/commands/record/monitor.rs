//! Records a pod through the operator: makes a monitor, and follows it.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::ListParams;
use podmonitor_api::conditions::{FINISHED, PERSISTENT, READY};
use podmonitor_api::names::TARGET_ANNOTATION;
use podmonitor_api::set::SET_UID_LABEL;
use podmonitor_api::{PodMonitor, PodMonitorSpec, State, StoredMonitor};
use podmonitor_client::watch::{Seen, follow};
use podmonitor_recording::text::printable;
use tokio::time::Instant;

use super::arming::{Armable, arm, mismatch, present, remove};
use super::logs::Logs;
use super::run::{Run, WaitEnd, sleep_until_some};
use crate::fetch::monitor::claims;

/// How long the collector gets to record that its pod was deleted.
const DELETION_GRACE: Duration = Duration::from_secs(10);

impl Armable for StoredMonitor {
    const NOUN: &str = "monitor";
    const REPORT_PREFIX: &str = "";
    const DELETED: &str =
        "someone deleted the monitor; a recording made with --storage SIZE is still on its claim";

    fn ready(&self) -> Option<&Condition> {
        self.status.condition(READY)
    }

    fn is_worth_waiting_for(&self) -> bool {
        !matches!(self.status.state(), Some(State::ValidationFailed | State::MetricsNotInstalled))
    }

    fn announcement(&self) -> String {
        let state = self.ready().map_or(String::new(), |it| format!(" ({}: {})", it.reason, it.message));
        let fallback = self.status.condition(PERSISTENT).map(|it| format!(", but {}", it.message));
        printable(&format!("Monitor {} is armed{state}{}", self.name(), fallback.unwrap_or_default()))
    }
}

/// Also returns the UID of the pod that it waited for, if there was one.
pub fn record(run: &Run<'_>, pod: &str) -> Result<(WaitEnd, Option<String>)> {
    let name = run.options.object_name()?;
    if run.options.replace {
        remove_earlier_run(run, &name, pod)?;
    }
    let spec = PodMonitorSpec { pod_name: pod.into(), pod_namespace: None, template: run.options.template() };
    let new = PodMonitor::new(&name, spec);
    arm(run, &new, |existing| Ok(conflict(existing, &new.spec)))?;
    if run.options.wait { wait(run, &name, pod) } else { Ok((WaitEnd::Finished, None)) }
}

fn remove_earlier_run(run: &Run<'_>, name: &str, pod: &str) -> Result<()> {
    if let Some(monitor) = run.cluster.get::<StoredMonitor>(name)? {
        let records_pod =
            monitor.spec.as_ref().is_ok_and(|spec| spec.pod_name == pod && spec.pod_namespace.is_none());
        ensure!(
            records_pod && !monitor.labels().contains_key(SET_UID_LABEL),
            "monitor {name} is not an earlier run of pod {pod}, so it was not replaced; choose another --name"
        );
        remove(run, &monitor)?;
    }
    // A retained claim outlives its monitor, and the next monitor would continue its recording. If the user may not
    // list claims, it stays. That is safe, because the budget covers only this run's pod.
    let target = format!("{}/{pod}", run.cluster.namespace()?);
    let mut claims = claims(run.cluster, name)?;
    claims.retain(|claim| claim.annotations().get(TARGET_ANNOTATION) == Some(&target));
    claims.iter().try_for_each(|claim| remove(run, claim))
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

/// Shows the collector's log until the monitor finishes or the pod is deleted.
fn wait(run: &Run<'_>, name: &str, pod: &str) -> Result<(WaitEnd, Option<String>)> {
    let by_name = ListParams::default().fields(&format!("metadata.name={pod}"));
    let look_up_uid = || anyhow::Ok(run.cluster.list::<Pod>(&by_name)?.iter().find_map(ResourceExt::uid));
    // A pod that has ended already finishes the monitor before the watch reports that pod.
    let mut uid = look_up_uid()?;
    let pods = run.cluster.api::<Pod>()?;
    let mut updates = follow(run.cluster.api::<StoredMonitor>()?, name);
    let mut target = follow(pods.clone(), pod);
    let mut logs = Logs::default();
    // A monitor does not finish when its pod is deleted: it waits for the next of that name.
    let mut leave_at = None;
    let end = run.wait(async {
        loop {
            tokio::select! {
                Some(seen) = updates.next() => {
                    let Some(monitor) = present(run, seen)? else { continue };
                    logs.follow(&pods, &monitor);
                    let state = monitor.status.state_and_message();
                    match state {
                        // The collector's log already shows these states, so they get no line.
                        Some((state, message)) if state.is_ready() => {
                            run.state.set_message(printable(&format!("{state}: {message}")));
                        }
                        Some((state, message)) => run.show_state(state, message),
                        None => {}
                    }
                    let has_noticed = leave_at.is_some() && matches!(state, Some((State::WaitingForPod, _)));
                    if monitor.status.is(FINISHED) || has_noticed {
                        return Ok(());
                    }
                }
                Some(seen) = target.next() => match seen {
                    Seen::Present(pod) if uid.is_none() || pod.uid() == uid => uid = pod.uid(),
                    Seen::Present(_) | Seen::Deleted(_) | Seen::Absent if uid.is_some() => {
                        leave_at.get_or_insert(Instant::now() + DELETION_GRACE);
                    }
                    _ => {}
                },
                Some(line) = logs.lines.next() => run.say(line),
                () = sleep_until_some(leave_at) => return Ok(()),
            }
        }
    })?;
    if uid.is_none() && end == WaitEnd::Finished {
        // The user may not watch pods.
        uid = look_up_uid()?;
    }
    Ok((end, uid))
}
