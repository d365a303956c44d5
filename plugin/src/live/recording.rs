//! A recording of the last 15 minutes of pods that nobody has recorded. It starts no pod.

use anyhow::{Result, bail};
use jiff::Timestamp;
use kube::api::ListParams;
use podmonitor_analysis::{Omission, Recording};
use podmonitor_client::owner::{controller_name, workload_by_name};
use podmonitor_client::pod::{ContainerStatus, Pod};
use podmonitor_collector::recorder::events_of;
use podmonitor_recording::time::elapsed;

use super::link::readings;
use crate::args::source::Source;
use crate::cluster::Cluster;
use crate::terminal;

const MOST_PODS: usize = 200;

/// `absence` says that the source has no recording. It is the error if there is no such pod either.
pub fn of(cluster: &Cluster, source: &Source, absence: anyhow::Error) -> Result<Recording> {
    let pods: Vec<Pod> = match source {
        Source::Monitor(name) => cluster.get(name).unwrap_or_default().into_iter().collect(),
        Source::Workload(target) => {
            let is_own = |pod: &Pod| {
                workload_by_name(&pod.metadata) == *target
                    || controller_name(&pod.metadata).as_ref() == Some(target)
            };
            cluster.list(&ListParams::default()).unwrap_or_default().into_iter().filter(is_own).collect()
        }
        _ => return Err(absence),
    };
    let read: Vec<_> = pods.iter().take(MOST_PODS).collect();
    let (kernel, lacks) = cluster.wait(readings(&cluster.client()?, &read))?;
    if kernel.is_empty() {
        let Some((_, lack)) = lacks.first() else { return Err(absence) };
        bail!("{absence}. Nor can its last 15 minutes be had from its node: {lack}");
    }
    terminal::say("Nothing has recorded this, so the report is of what the node agent still holds.");

    let now = Timestamp::now();
    let mut events: Vec<_> = read.iter().flat_map(|pod| events_of(pod, now)).collect();
    events.sort_by_key(|event| event.time);
    // A budget must not pass on a part of a pod's life.
    let late_first = |pod: &Pod, status: &ContainerStatus| {
        let first = kernel.get(&pod.key(&status.name))?.first()?.time();
        let ended = status.ends().filter_map(|(end, _)| end.started_at);
        let start = status.state.running.iter().filter_map(|it| it.started_at).chain(ended).min()?;
        (elapsed(start, first).as_secs() > 5).then_some(first)
    };
    let first = read.iter().flat_map(|pod| pod.statuses().filter_map(|it| late_first(pod, it))).max();
    let cut = first.is_some().then(|| Omission {
        text: "the agent holds only its last 15 minutes; `kubectl pm record` keeps all".to_owned(),
        until: first,
    });
    let too_many = (pods.len() > MOST_PODS)
        .then(|| format!("only the first {MOST_PODS} of its {} pods were read", pods.len()));
    let silent = lacks.iter().map(|(node, lack)| format!("its pods on {node} are missing: {lack}"));
    let omissions = silent.chain(too_many).map(Omission::from).chain(cut).collect();
    Ok(Recording {
        kernel,
        events,
        omissions,
        is_of_set: matches!(source, Source::Workload(_)),
        ..Recording::default()
    })
}
