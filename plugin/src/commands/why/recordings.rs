//! Reads the recordings of the monitors for the pods that `why` was asked about, if there are any.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use kube::ResourceExt;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Key, Recording};
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::KERNEL_READINGS;
use podmonitor_recording::EventKind;
use tokio::time::timeout;

use super::inquiry::{Inquiry, covers, list_if_installed};
use super::statuses::has_ends;
use crate::args::source::Source;
use crate::args::subject::Subject;
use crate::cluster::{Cluster, Interrupted};
use crate::fetch::exec::Snapshot;
use crate::load;

/// Each recording takes an exec into its collector.
const MOST_AT_ONCE: usize = 25;
/// The list of a whole namespace must come at once, however slow a node is.
const NAMESPACE_TIMEOUT: Duration = Duration::from_millis(1200);
const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A pod's name begins with at most this much of its workload's.
const LONGEST_PREFIX: usize = 47;

pub fn read(inquiry: &mut Inquiry<'_>) -> Result<Recording> {
    let (cluster, subject) = (inquiry.cluster, inquiry.subject);
    let live: BTreeMap<_, _> = inquiry.pods.iter().map(|pod| (pod.name(), pod)).collect();
    let warnings = &mut *inquiry.warnings;
    let monitors: Vec<StoredMonitor> =
        list_if_installed(cluster, "no recording was used: cannot list podmonitors", warnings)?;
    let mut wanted: Vec<_> = monitors.iter().filter_map(|it| Some((pod_name(it)?, it))).collect();
    wanted.retain(|(name, monitor)| {
        // A pod that is running and has never restarted has nothing in its recording but killed children.
        let may_add = live.get(name).is_none_or(|pod| has_ends(pod))
            || monitor.status.restarts > Some(0)
            || has_agent(monitor);
        let has_begun = monitor.status.recording_id.is_some();
        has_begun
            && match subject {
                Some(Subject::Pod(pod)) => pod == name,
                Some(Subject::Workload(target)) => {
                    may_add && name.starts_with(target.name.get(..LONGEST_PREFIX).unwrap_or(&target.name))
                }
                None => may_add,
            }
    });
    wanted.sort_by_key(|(_, it)| {
        Reverse((it.status.oom_kills > Some(0), it.status.restarts > Some(0), it.creation_timestamp()))
    });
    let wanted: Vec<_> = wanted.into_iter().map(|(_, monitor)| monitor).collect();
    let loaded = match (subject, wanted.first()) {
        (Some(Subject::Pod(_)), Some(monitor)) => {
            load::recording(cluster, &Source::Monitor(monitor.name_any()), None, load::WHOLE)
        }
        (Some(_), _) => load_many(cluster, &wanted, WORKLOAD_TIMEOUT, warnings),
        (None, _) => load_many(cluster, &wanted, NAMESPACE_TIMEOUT, warnings),
    };
    let mut recording = match loaded {
        Err(error) if error.is::<Interrupted>() => return Err(error),
        Err(error) => {
            warnings.push(format!("no recording was used: {error:#}"));
            return Ok(Recording::default());
        }
        Ok(recording) => recording,
    };
    warnings.append(&mut recording.warnings);
    if let Some(Subject::Workload(_)) = subject {
        keep_workload(&mut recording, subject, live.into_keys().map(str::to_owned).collect());
    }
    Ok(recording)
}

/// Loads the recordings of the first monitors, and leaves out those that take longer than `limit`.
fn load_many(
    cluster: &Cluster,
    monitors: &[&StoredMonitor],
    limit: Duration,
    warnings: &mut Vec<String>,
) -> Result<Recording> {
    let pods = cluster.api()?;
    let fetches = monitors.iter().take(MOST_AT_ONCE).map(async |monitor| {
        let label = format!("pm/{}", monitor.name());
        let collector = monitor.status.collector_pod.as_ref().context(format!("{label} has no collector"))?;
        let fetch = timeout(limit, Snapshot::fetch(&pods, collector, label.clone())).await;
        fetch.unwrap_or_else(|_| Err(anyhow!("{label} took longer than {limit:?}")))
    });
    let outcomes = cluster.wait(async { Ok(join_all(fetches).await) })?;
    let cause = outcomes.iter().find_map(|it| it.as_ref().err());
    let cause = cause.map_or(format!("{MOST_AT_ONCE} are read at most"), |error| format!("{error:#}"));
    let snapshots: Vec<_> = outcomes.into_iter().flatten().collect();
    if snapshots.len() < monitors.len() {
        warnings.push(format!(
            "{} of {} left out: {cause}. `kubectl pm why POD` reads that pod's",
            monitors.len() - snapshots.len(),
            count(monitors.len(), "recording")
        ));
    }
    load::snapshots(&snapshots)
}

fn has_agent(monitor: &StoredMonitor) -> bool {
    monitor.status.conditions.iter().any(|it| it.type_ == KERNEL_READINGS && it.status == "True")
}

/// `None` for a monitor of a pod in another namespace.
fn pod_name(monitor: &StoredMonitor) -> Option<&str> {
    let spec = monitor.spec.as_ref().ok()?;
    (spec.pod_namespace.is_none() || spec.pod_namespace == monitor.metadata.namespace)
        .then_some(&spec.pod_name)
}

/// The pods of web-admin also begin with web. The recordings say whose they are, unless they are of an older kind.
fn keep_workload(recording: &mut Recording, subject: Option<&Subject>, mut own: BTreeSet<String>) {
    own.extend(recording.events.iter().filter_map(|event| match &event.kind {
        EventKind::PodDescribed(it)
            if covers(subject, &event.target.pod, it.owner.as_ref(), &it.workload) =>
        {
            Some(event.target.pod.clone())
        }
        _ => None,
    }));
    recording.events.retain(|event| own.contains(&event.target.pod));
    recording.series.retain(|Key { pod, .. }, _| own.contains(pod));
    recording.kernel.retain(|Key { pod, .. }, _| own.contains(pod));
    recording.summaries.retain(|summary| summary.pod.as_ref().is_some_and(|it| own.contains(&it.target.pod)));
}
