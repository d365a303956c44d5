//! The deaths that the pods' statuses and the cluster's Events show now.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use podmonitor_analysis::kernel::PodRuns;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::{Container, Recording, WorkloadName};
use podmonitor_client::explain;
use podmonitor_client::owner::workload_by_name;
use podmonitor_client::pod::{ClusterEvents, Pod, Witness};
use podmonitor_recording::event::OOM_KILLED;
use podmonitor_recording::{Event, EventKind};

use super::inquiry::{Inquiry, cannot_list_events};
use crate::terminal;

/// Whether its status may show that a container has ended at some time. On a dead node, only a deletion does.
pub fn has_ends(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
        || pod.ends().next().is_some()
        || pod.statuses().any(|it| it.restart_count > 0)
}

/// Those that none of the `recorded` containers has.
pub fn deaths(
    pods: &[Pod],
    events: Option<&ClusterEvents>,
    recording: &Recording,
    recorded: &[Container<'_>],
) -> Vec<Death> {
    let recorded: BTreeMap<_, _> = recorded.iter().map(|it| (&it.key, &it.terminations)).collect();
    let (runs, mut all) = (PodRuns::new(), Vec::new());
    for pod in pods.iter().filter(|pod| has_ends(pod)) {
        let witness = Witness {
            pod,
            events,
            recording: Some(recording),
            runs: &runs,
            processes: None,
            now: Timestamp::now(),
        };
        let workload = WorkloadName::new(pod.namespace(), &workload_by_name(&pod.metadata));
        for status in pod.statuses() {
            let key = pod.key(&status.name);
            let known = recorded.get(&key).map_or(&[][..], |ends| ends);
            let new = witness
                .endings(status)
                .into_iter()
                .filter(|end| known.iter().all(|it| !it.id().matches(end.id())));
            all.extend(new.filter_map(|end| Death::new(&key, &workload, &end)));
        }
    }
    all
}

/// `None` if no container has ended, or they cannot be listed. The recorded ends get theirs too, which the collector
/// may not have been allowed to list.
pub fn events(inquiry: &Inquiry<'_>, recording: &mut Recording) -> Result<Option<ClusterEvents>> {
    let Inquiry { cluster, client, namespace, .. } = inquiry;
    let ended: Vec<_> = inquiry.pods.iter().filter(|pod| has_ends(pod)).collect();
    let listed = match ended[..] {
        [] => return Ok(None),
        [only] => cluster.wait(ClusterEvents::of_pod(client, only))?,
        _ => cluster.wait(ClusterEvents::of_namespace(client, namespace.as_deref()))?,
    };
    let Ok(mut events) = listed.inspect_err(cannot_list_events) else {
        return Ok(None);
    };
    let is_oom =
        |event: &Event| matches!(&event.kind, EventKind::ContainerTerminated(end) if end.is_oom_kill());
    let has_oom = inquiry.pods.iter().flat_map(Pod::ends).any(|(_, end)| end.reason == OOM_KILLED)
        || recording.events.iter().any(is_oom);
    if has_oom && let Err(error) = cluster.wait(events.add_system_ooms(client))? {
        let lead = "cannot list the nodes' events, which show if a node ran out of memory";
        terminal::warn(&format!("{lead}: {}", explain(&error)));
    }
    let listed = |end: &Event| {
        // A recording may also hold earlier pods of the same name, whose Events are not this pod's.
        let pod = inquiry
            .pod_named(&end.target.namespace, &end.target.pod)
            .filter(|pod| Some(end.time) >= pod.status.start_time)?;
        events.listed_for(end, pod, Timestamp::now())
    };
    let listed: Vec<_> = recording.events.iter().filter_map(listed).collect();
    recording.events.extend(listed);
    recording.events.sort_by_key(|event| event.time);
    Ok(Some(events))
}
