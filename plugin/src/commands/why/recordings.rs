//! Reads the recordings of the monitors for the pods that `why` was asked about, if there are any.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use kube::{Api, ResourceExt};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Key, Recording};
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::KERNEL_READINGS;
use podmonitor_recording::{EventKind, Target};
use tokio::time::timeout;

use super::inquiry::{Inquiry, PATIENCE, covers};
use super::statuses::has_ends;
use crate::args::source::Source;
use crate::args::subject::{Subject, may_own};
use crate::cluster::Interrupted;
use crate::fetch::exec::Snapshot;
use crate::{load, terminal};

/// Each recording takes an exec into its collector.
const MOST_AT_ONCE: usize = 25;

pub fn read(inquiry: &Inquiry<'_>) -> Result<Recording> {
    let Inquiry { cluster, subject, .. } = *inquiry;
    let mut wanted = inquiry.objects().monitors(|monitor| {
        let Target { namespace, pod } = monitor.target();
        is_wanted(monitor, inquiry)
            && (inquiry.node.is_none() || inquiry.pod_named(&namespace, &pod).is_some())
    })?;
    wanted.sort_by_key(|it| {
        Reverse((it.status.oom_kills > Some(0), it.status.restarts > Some(0), it.creation_timestamp()))
    });
    let loaded = match (subject, wanted.first()) {
        (Some(Subject::Pod(_)), Some(monitor)) => {
            load::recording(cluster, &Source::Monitor(monitor.name_any()), load::WHOLE)
        }
        _ => load_many(inquiry, &wanted),
    };
    let mut recording = match loaded {
        Err(error) if !error.is::<Interrupted>() => {
            terminal::warn(&format!("no recording was used: {error:#}"));
            Recording::default()
        }
        other => other?,
    };
    recording.warnings.drain(..).for_each(|it| terminal::warn(&it));
    if let Some(Subject::Workload(_)) = subject {
        keep_workload(&mut recording, inquiry);
    }
    Ok(recording)
}

fn is_wanted(monitor: &StoredMonitor, inquiry: &Inquiry<'_>) -> bool {
    let Target { namespace, pod } = monitor.target();
    // A pod that is running and has never restarted has nothing in its recording but killed children.
    let may_add = inquiry.pod_named(&namespace, &pod).is_none_or(has_ends)
        || monitor.status.restarts > Some(0)
        || monitor.status.is(KERNEL_READINGS);
    match inquiry.subject {
        _ if namespace != monitor.namespace() => false,
        Some(Subject::Pod(name)) => *name == pod,
        Some(Subject::Workload(workload)) => may_add && may_own(workload, &pod),
        None => may_add,
    }
}

/// Loads the recordings of the first monitors, and leaves out those whose nodes do not answer.
fn load_many(Inquiry { cluster, client, .. }: &Inquiry<'_>, monitors: &[StoredMonitor]) -> Result<Recording> {
    let fetches = monitors.iter().take(MOST_AT_ONCE).map(async |monitor| {
        let label = format!("pm/{}", monitor.name());
        let collector = monitor.status.collector_pod.as_ref().context(format!("{label} has no collector"))?;
        let pods = Api::namespaced(client.clone(), monitor.namespace());
        let fetch = timeout(PATIENCE, Snapshot::fetch(&pods, collector, label.clone())).await;
        fetch.unwrap_or_else(|_| Err(anyhow!("{label} took longer than {PATIENCE:?}")))
    });
    let outcomes = cluster.wait(join_all(fetches))?;
    let cause = outcomes.iter().find_map(|it| it.as_ref().err());
    let cause = cause.map_or(format!("{MOST_AT_ONCE} are read at most"), |error| format!("{error:#}"));
    let snapshots: Vec<_> = outcomes.into_iter().flatten().collect();
    if snapshots.len() < monitors.len() {
        terminal::warn(&format!(
            "{} of {} left out: {cause}. `kubectl pm why POD` reads that pod's",
            monitors.len() - snapshots.len(),
            count(monitors.len(), "recording")
        ));
    }
    load::snapshots(&snapshots)
}

/// The pods of web-admin also begin with web. The recordings say whose they are, unless they are of an older kind.
fn keep_workload(recording: &mut Recording, Inquiry { subject, pods, .. }: &Inquiry<'_>) {
    let mut own: BTreeSet<_> = pods.iter().map(|pod| pod.name().to_owned()).collect();
    own.extend(recording.events.iter().filter_map(|event| match &event.kind {
        EventKind::PodDescribed(it)
            if covers(*subject, &event.target.pod, it.owner.as_ref(), &it.workload) =>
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
