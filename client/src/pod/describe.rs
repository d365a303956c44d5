//! A pod's metadata, spec and status in the terms of a recording.

use jiff::{SignedDuration, Timestamp};
use podmonitor_recording::Bytes;
use podmonitor_recording::description::{ContainerDescription, Deletion, PodDescription};
use podmonitor_recording::event::{PodEnd, PodIdentity, Termination};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::shifted;

use super::model::Pod;
use super::spec::Container;
use super::status::Terminated;
use crate::owner;

const DEFAULT_GRACE_SECONDS: i64 = 30;
/// A few names are enough to point at the suspects, and they keep the line short.
const MOST_VOLUMES: usize = 8;

pub fn pod(pod: &Pod) -> PodDescription {
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    PodDescription {
        uid: printable(pod.uid()),
        owner: owner::controller_name(&pod.metadata),
        workload: owner::workload_by_name(&pod.metadata),
        restart_policy: printable(&pod.spec.restart_policy),
        grace_seconds: grace.try_into().unwrap_or(0),
    }
}

/// `None` if there is nothing to say.
pub fn container(pod: &Pod, container: &Container) -> Option<ContainerDescription> {
    let probes = [("liveness", container.liveness_probe), ("startup", container.startup_probe)];
    let is_written =
        |volume: &&str| container.volume_mounts.iter().any(|it| it.name == *volume && !it.read_only);
    let probes = probes.into_iter().filter_map(|(name, probe)| Some((name.to_owned(), probe?)));
    let shm = container.volume_mounts.iter().find(|it| it.mount_path.trim_end_matches('/') == "/dev/shm");
    let shm_size = shm.and_then(|mount| {
        let volume =
            pod.spec.volumes.iter().find(|it| it.name == mount.name && it.empty_dir.medium == "Memory")?;
        volume.empty_dir.size_limit.as_ref()?.as_str()?.parse().ok()
    });
    let description = ContainerDescription {
        probes: probes.clone().map(|(name, _)| name).collect(),
        probe_timings: probes.collect(),
        shm_volume: shm.is_some(),
        shm_size_limit: shm_size,
        program: container.launch.program.as_deref().cloned(),
        post_start: container.lifecycle.post_start.is_some(),
        memory_volumes: pod.memory_volumes().filter(is_written).take(MOST_VOLUMES).map(printable).collect(),
    };
    (description != ContainerDescription::default()).then_some(description)
}

/// When the pod's deletion was asked for, and why.
pub fn deletion(pod: &Pod) -> Option<(Timestamp, Deletion)> {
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

pub fn identity(pod: &Pod) -> PodIdentity {
    PodIdentity { uid: printable(pod.uid()), node: printable(&pod.spec.node_name) }
}

/// How the pod ended.
pub fn end(pod: &Pod) -> PodEnd {
    let status = &pod.status;
    let (reason, message) = match pod.disruption() {
        Some(condition) if status.reason.is_none() => (&condition.reason, &condition.message),
        _ => (&status.reason, &status.message),
    };
    PodEnd {
        identity: identity(pod),
        phase: Some(printable(&status.phase)),
        reason: reason.as_deref().map(printable),
        message: message.as_deref().map(printable),
    }
}

/// When the last container ended, if the status says.
pub fn end_time(pod: &Pod) -> Option<Timestamp> {
    pod.statuses().filter_map(|status| status.state.terminated.as_ref()?.finished_at).max()
}

/// `limit` is the lower of the container's and the pod's memory limit during that run.
pub fn termination(
    container: &Container,
    end: &Terminated,
    restart_count: u32,
    limit: Option<Bytes>,
) -> Termination {
    let message = container.own_message(end).map(printable);
    Termination {
        restart_count,
        exit_code: end.exit_code,
        reason: printable(&end.reason),
        own_message: message.is_some(),
        message,
        started_at: end.started_at,
        memory_limit_bytes: limit,
        container_id: end.container_id.as_deref().map(printable),
    }
}
