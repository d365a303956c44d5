//! The OOM kills that the agent's incidents hold. A recording without kernel readings lacks those of child processes.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use podmonitor_analysis::{Key, Recording, Span};
use podmonitor_recording::EventKind;
use podmonitor_recording::time::elapsed;

use super::why::incidents;
use crate::cluster::Cluster;
use crate::objects::Objects;

/// The agent first waits to see whether the container outlives a kill, and then writes the incident.
const INCIDENT_DELAY: Duration = Duration::from_secs(7);

/// The container of each kill in a recorded pod. `is_live` says that the recording has only just ended.
pub fn in_incidents(
    cluster: &Cluster,
    recording: &Recording,
    span: Span,
    is_live: bool,
    warnings: &mut Vec<String>,
) -> Result<Vec<Key>> {
    if let Some(last) = recording.events.last().filter(|_| is_live && recording.kernel.is_empty()) {
        std::thread::sleep(INCIDENT_DELAY.saturating_sub(elapsed(last.time, Timestamp::now())));
    }
    let (mut namespaces, mut uids) = (BTreeSet::new(), BTreeSet::new());
    for event in &recording.events {
        if let EventKind::PodStarted(pod) = &event.kind {
            namespaces.insert(&event.target.namespace);
            uids.insert(&pod.uid);
        }
    }
    let mut kills = Vec::new();
    for namespace in namespaces {
        let all =
            incidents::list(&Objects::Cluster(cluster, Some(namespace.clone())), |it| warnings.push(it))?
                .into_iter();
        let own = all.filter(|it| uids.contains(&it.spec.pod_uid) && span.contains(it.death.time));
        kills.extend(own.filter(|it| it.death.diagnosis.cause.is_oom_kill()).map(|it| it.death.key));
    }
    Ok(kills)
}
