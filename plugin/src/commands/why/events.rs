//! Adds to a recording what the pods' statuses and the cluster's Events show now.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_analysis::Recording;
use podmonitor_client::explain;
use podmonitor_collector::cluster_events::ClusterEvents;
use podmonitor_collector::pod::Pod;
use podmonitor_collector::recorder::unrecorded_events;
use podmonitor_recording::{Event, EventKind, Summary};

use crate::cluster::Cluster;

/// Whether its status may show that a container has ended at some time. On a dead node, only a deletion does.
pub fn has_ends(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
        || pod.statuses().any(|it| {
            it.restart_count > 0 || it.state.terminated.is_some() || it.last_state.terminated.is_some()
        })
}

pub fn add(
    cluster: &Cluster,
    pods: &[Pod],
    recording: &mut Recording,
    now: Timestamp,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let pods: HashMap<_, _> =
        pods.iter().filter(|pod| has_ends(pod)).map(|pod| (pod.name_any(), pod)).collect();
    let mut summaries = HashMap::<_, Summary>::new();
    for event in &recording.events {
        summaries.entry(event.target.pod.clone()).or_default().add_event(event);
    }
    for (name, pod) in &pods {
        recording.events.extend(unrecorded_events(
            pod,
            summaries.remove(name).unwrap_or_default(),
            pod.last_write().unwrap_or(now),
        ));
    }

    // A recording may also hold earlier pods of the same name, whose Events are not this pod's.
    let ends =
        recording.events.iter().filter(|event| matches!(event.kind, EventKind::ContainerTerminated(_)));
    let ends = ends.filter_map(|end| Some((end, *pods.get(&end.target.pod)?)));
    let ends: Vec<_> = ends.filter(|(end, pod)| Some(end.time) >= pod.status.start_time).collect();
    if let Some(all) = list(cluster, &ends, warnings)? {
        let listed: Vec<_> = ends.iter().filter_map(|(end, pod)| all.listed_for(end, pod, now)).collect();
        recording.events.extend(listed);
    }
    recording.events.sort_by_key(|event| event.time);
    Ok(())
}

/// `None` if there is no need, or they cannot be listed.
fn list(
    cluster: &Cluster,
    ends: &[(&Event, &Pod)],
    warnings: &mut Vec<String>,
) -> Result<Option<ClusterEvents>> {
    let Some((_, first)) = ends.first() else { return Ok(None) };
    let (client, namespace) = (cluster.client()?, cluster.namespace()?);
    let is_oom = |(end, _): &(&Event, _)| matches!(&end.kind, EventKind::ContainerTerminated(end) if end.is_oom_kill());
    cluster.wait(async {
        let listed = if ends.iter().all(|(_, pod)| pod.uid() == first.uid()) {
            ClusterEvents::of_pod(&client, first).await
        } else {
            ClusterEvents::of_namespace(&client, &namespace).await
        };
        let mut all = match listed {
            Ok(all) => all,
            Err(error) => {
                warnings
                    .push(format!("cannot list events, which show the kubelet's kills: {}", explain(&error)));
                return Ok(None);
            }
        };
        if ends.iter().any(is_oom)
            && let Err(error) = all.add_system_ooms(&client).await
        {
            warnings.push(format!(
                "cannot list the nodes' events, which show if a node ran out of memory: {}",
                explain(&error)
            ));
        }
        Ok(Some(all))
    })
}
