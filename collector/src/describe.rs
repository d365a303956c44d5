//! What a pod's metadata and spec say that helps to explain the end of a container.

use jiff::{SignedDuration, Timestamp};
use podmonitor_recording::evidence::{ContainerDescription, Deletion, ObjectName, PodDescription};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::shifted;

use crate::pod::{Container, Pod, Volume, VolumeMount};

const DEFAULT_GRACE_SECONDS: i64 = 30;
/// A few names are enough to point at the suspects, and they keep the line short.
const MOST_VOLUMES: usize = 8;
/// How long after its scheduled time a CronJob's Job may still start a pod.
const LATEST_CRON_START: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) fn pod(pod: &Pod) -> PodDescription {
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    PodDescription {
        uid: printable(pod.uid()),
        owner: pod.controller().map(|owner| object_name(&owner.kind, &owner.name)),
        workload: workload(pod),
        restart_policy: printable(&pod.spec.restart_policy),
        grace_seconds: grace.try_into().unwrap_or(0),
    }
}

/// A Deployment and a CronJob name what they make by fixed rules, so finding them takes no further rights.
pub fn workload(pod: &Pod) -> ObjectName {
    let metadata = &pod.metadata;
    let name = metadata.name.as_deref().unwrap_or_default();
    let Some(owner) = pod.controller() else {
        return object_name(
            "Pod",
            metadata.generate_name.as_deref().map_or(name, |it| it.trim_end_matches('-')),
        );
    };
    let hash = metadata.labels.as_ref().and_then(|labels| labels.get("pod-template-hash"));
    let is_scheduled_minute = |suffix: &str| {
        let scheduled = Timestamp::from_second(suffix.parse::<i64>().ok()?.checked_mul(60)?).ok()?;
        Some(metadata.creation_timestamp.as_ref()?.0.duration_since(scheduled).abs() <= LATEST_CRON_START)
    };
    match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
        ("ReplicaSet", Some((stem, suffix))) if hash.is_some_and(|hash| hash == suffix) => {
            object_name("Deployment", stem)
        }
        ("Job", Some((stem, suffix))) if is_scheduled_minute(suffix) == Some(true) => {
            object_name("CronJob", stem)
        }
        // A static pod's mirror is owned by its node, and named after it.
        ("Node", _) => object_name("Pod", name.strip_suffix(&format!("-{}", owner.name)).unwrap_or(name)),
        _ => object_name(&owner.kind, &owner.name),
    }
}

fn object_name(kind: &str, name: &str) -> ObjectName {
    ObjectName { kind: printable(kind), name: printable(name) }
}

/// `None` if there is nothing to say.
pub(crate) fn container(pod: &Pod, container: &Container) -> Option<ContainerDescription> {
    let probes = [("liveness", container.liveness_probe), ("startup", container.startup_probe)];
    let is_in_memory = |volume: &&Volume| volume.empty_dir.as_ref().is_some_and(|it| it.medium == "Memory");
    let is_written = |volume: &&Volume| {
        container
            .volume_mounts
            .iter()
            .any(|VolumeMount { name, read_only }| *name == volume.name && !read_only)
    };
    let volumes = pod.spec.volumes.iter().filter(is_in_memory).filter(is_written);
    let description = ContainerDescription {
        probes: probes
            .iter()
            .filter(|(_, probe)| probe.is_some())
            .map(|(name, _)| (*name).to_owned())
            .collect(),
        post_start: container.lifecycle.post_start.is_some(),
        memory_volumes: volumes.take(MOST_VOLUMES).map(|volume| printable(&volume.name)).collect(),
    };
    (description != ContainerDescription::default()).then_some(description)
}

/// When the pod's deletion was asked for, and why.
pub(crate) fn deletion(pod: &Pod) -> Option<(Timestamp, Deletion)> {
    // The timestamp is the end of the grace period.
    let grace =
        SignedDuration::from_secs(pod.metadata.deletion_grace_period_seconds.unwrap_or(0).saturating_neg());
    let asked = shifted(pod.metadata.deletion_timestamp.as_ref()?.0, grace);
    let disruption = pod.disruption();
    let deletion = Deletion {
        uid: printable(pod.uid()),
        reason: disruption.and_then(|it| it.reason.as_deref()).map(printable),
        message: disruption.and_then(|it| it.message.as_deref()).map(printable),
        node_silent_since: pod.node_silent_since(),
    };
    Some((asked, deletion))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_workload_is_found_through_a_replica_set_or_a_scheduled_job_and_no_further() {
        let found = |kind: &str, name: &str| {
            let owner = json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": "1", "controller": !kind.is_empty()});
            let metadata = json!({"name": "etcd-node-1", "creationTimestamp": "2026-12-25T09:00:01Z",
                "labels": {"pod-template-hash": "7d9c"}, "ownerReferences": [owner]});
            let workload = workload(&from_value(json!({"metadata": metadata})).unwrap());
            format!("{}/{}", workload.kind, workload.name)
        };
        assert_eq!(found("ReplicaSet", "web-api-7d9c"), "Deployment/web-api");
        assert_eq!(found("ReplicaSet", "web-api"), "ReplicaSet/web-api");
        assert_eq!(found("Job", "export-29969820"), "CronJob/export");
        assert_eq!(found("Job", "build-20261225"), "Job/build-20261225");
        assert_eq!(found("StatefulSet", "db-1"), "StatefulSet/db-1");
        assert_eq!(found("Node", "node-1"), "Pod/etcd");
        assert_eq!(found("", "none"), "Pod/etcd-node-1");
    }
}
