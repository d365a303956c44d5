//! The deaths that the pods' statuses and the cluster's Events show now.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_analysis::kernel::PodRuns;
use podmonitor_analysis::{Container, Ending, Key, Recording, WorkloadName};
use podmonitor_client::explain;
use podmonitor_client::owner::workload_by_name;
use podmonitor_client::pod::{ClusterEvents, ContainerStatus, Pod, Witness};
use podmonitor_recording::event::OOM_KILLED;
use podmonitor_recording::{Event, EventKind, Target};

use crate::cluster::Cluster;

/// Whether its status may show that a container has ended at some time. On a dead node, only a deletion does.
pub fn has_ends(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
        || pod.statuses().any(|it| {
            it.restart_count > 0 || it.state.terminated.is_some() || it.last_state.terminated.is_some()
        })
}

pub fn key(pod: &Pod, container: &str) -> Key {
    Key::new(&Target { namespace: pod.namespace().into(), pod: pod.name_any() }, container)
}

/// The ends that none of the `recorded` containers has.
pub fn endings(
    pods: &[Pod],
    events: Option<&ClusterEvents>,
    recording: &Recording,
    recorded: &[Container<'_>],
    now: Timestamp,
) -> Vec<(Key, WorkloadName, Ending)> {
    let recorded: BTreeMap<_, _> = recorded.iter().map(|it| (&it.key, &it.terminations)).collect();
    let (runs, mut all) = (PodRuns::new(), Vec::new());
    for pod in pods.iter().filter(|pod| has_ends(pod)) {
        let witness = Witness { pod, events, recording: Some(recording), runs: &runs, now };
        let workload = WorkloadName::new(pod.namespace(), &workload_by_name(&pod.metadata));
        for status in pod.statuses() {
            let key = key(pod, &status.name);
            let known = recorded.get(&key).map_or(&[][..], |ends| ends);
            let new = witness.endings(status).into_iter().filter(|end| !known.iter().any(|it| it.is(end)));
            all.extend(new.map(|end| (key.clone(), workload.clone(), end)));
        }
    }
    all
}

/// Gives the recorded ends their Events, which the collector may not have been allowed to list.
pub fn add_events(events: &ClusterEvents, pods: &[Pod], recording: &mut Recording, now: Timestamp) {
    let pods: HashMap<_, _> = pods.iter().map(|pod| (pod.name_any(), pod)).collect();
    let listed = |end: &Event| {
        // A recording may also hold earlier pods of the same name, whose Events are not this pod's.
        let pod = pods.get(&end.target.pod).filter(|pod| Some(end.time) >= pod.status.start_time)?;
        events.listed_for(end, pod, now)
    };
    let listed: Vec<_> = recording.events.iter().filter_map(listed).collect();
    recording.events.extend(listed);
    recording.events.sort_by_key(|event| event.time);
}

/// `None` if no container has ended.
pub fn list_events(
    cluster: &Cluster,
    pods: &[Pod],
    recording: &Recording,
    warnings: &mut Vec<String>,
) -> Result<Option<kube::Result<ClusterEvents>>> {
    let ended: Vec<_> = pods.iter().filter(|pod| has_ends(pod)).collect();
    let (client, namespace) = (cluster.client()?, cluster.namespace()?);
    let is_oom =
        |event: &Event| matches!(&event.kind, EventKind::ContainerTerminated(end) if end.is_oom_kill());
    let mut ends = pods.iter().flat_map(Pod::statuses).flat_map(ContainerStatus::ends);
    let has_oom = ends.any(|(end, _)| end.reason == OOM_KILLED) || recording.events.iter().any(is_oom);
    cluster.wait(async {
        let mut listed = match ended[..] {
            [] => return Ok(None),
            [only] => ClusterEvents::of_pod(&client, only).await,
            _ => ClusterEvents::of_namespace(&client, &namespace).await,
        };
        if let Ok(all) = &mut listed
            && has_oom
            && let Err(error) = all.add_system_ooms(&client).await
        {
            warnings.push(format!(
                "cannot list the nodes' events, which show if a node ran out of memory: {}",
                explain(&error)
            ));
        }
        Ok(Some(listed))
    })
}
