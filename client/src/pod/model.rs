//! The few fields of a pod that a recording needs. The full type would cost the binary half a megabyte.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::Resource;
use kube::api::ObjectMeta;
use podmonitor_analysis::Key;
use podmonitor_api::agent::TRIAL_LABEL;
use podmonitor_recording::event::{Resources, Role};
use podmonitor_recording::program::Program;
use podmonitor_recording::{Bytes, Target};
use serde::{Deserialize, Deserializer};

use super::spec::{Container, Spec};
use super::status::{ContainerStatus, Status, Terminated};
use crate::pod_status::{self, Condition};

/// On the pod that stands for a static pod in the API.
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = k8s_openapi::api::core::v1::Pod)]
#[serde(default)]
pub struct Pod {
    #[serde(deserialize_with = "with_only_times_of_writes")]
    pub metadata: ObjectMeta,
    pub spec: Spec,
    pub status: Status,
}

/// The sets of fields in `managedFields` would take several times the memory of all the rest. Only a resize keeps its manager.
fn with_only_times_of_writes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    struct Write {
        time: Option<Time>,
        manager: Option<String>,
        subresource: Option<String>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "managedFields")]
        writes: Option<Vec<Write>>,
        #[serde(flatten)]
        rest: ObjectMeta,
    }
    let Metadata { writes, rest } = Metadata::deserialize(deserializer)?;
    let entry = |Write { time, manager, subresource }| {
        let manager = manager.filter(|_| subresource.as_deref() == Some("resize"));
        ManagedFieldsEntry { time, manager, ..ManagedFieldsEntry::default() }
    };
    Ok(ObjectMeta { managed_fields: writes.map(|all| all.into_iter().map(entry).collect()), ..rest })
}

impl Pod {
    /// An end that the kubelet made up has no time, but it was no later than this.
    pub fn last_write(&self) -> Option<Timestamp> {
        self.metadata.managed_fields.iter().flatten().filter_map(|entry| Some(entry.time.as_ref()?.0)).max()
    }

    /// The field manager of its last resize in place.
    pub fn resized_by(&self) -> Option<&str> {
        let resizes = self.metadata.managed_fields.iter().flatten().filter(|it| it.manager.is_some());
        resizes.max_by_key(|it| it.time.as_ref())?.manager.as_deref()
    }

    /// If it holds.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.kind == kind && it.status == "True")
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn key(&self, container: &str) -> Key {
        Key::new(&Target { namespace: self.namespace().to_owned(), pod: self.name().to_owned() }, container)
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn is_trial(&self) -> bool {
        self.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(TRIAL_LABEL))
    }

    /// Since when it has been ready. `None` if it is not.
    pub fn ready_since(&self) -> Option<Timestamp> {
        self.condition("Ready")?.last_transition_time
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        crate::owner::controller(&self.metadata)
    }

    /// An eviction through the API or a preemption shows only in this condition.
    pub(super) fn disruption(&self) -> Option<&Condition> {
        self.condition("DisruptionTarget")
    }

    pub fn node_silent_since(&self) -> Option<Timestamp> {
        pod_status::node_silent_since(&self.status.conditions)
    }

    /// Whether a container runs, as far as anyone knows, and is meant to go on.
    pub fn is_up(&self) -> bool {
        self.metadata.deletion_timestamp.is_none()
            && self.node_silent_since().is_none()
            && self.statuses().any(|it| it.state.running.is_some())
    }

    pub fn is_running(&self) -> bool {
        // `Unknown` means that the node has not reported lately. The metrics API may still reach it.
        matches!(self.status.phase.as_str(), "Running" | "Unknown")
    }

    pub fn has_ended(&self) -> bool {
        pod_status::has_ended(&self.status.phase)
    }

    pub fn containers(&self) -> impl Iterator<Item = (&Container, Option<Role>)> {
        self.spec.containers()
    }

    /// The kubelet files a static pod's Events under the UID in this annotation, and not under its mirror pod's own.
    pub(super) fn event_uid(&self) -> &str {
        self.annotation(MIRROR_ANNOTATION).unwrap_or(self.uid())
    }

    /// Whether the kubelet may have killed this container though the pod was not deleted, whatever its exit code.
    pub fn may_kill(&self, container: &str) -> bool {
        self.containers().filter(|(it, _)| it.name == container).any(|(it, role)| {
            it.liveness_probe.or(it.startup_probe).is_some()
                || it.lifecycle.post_start.is_some()
                || self.may_be_evicted()
                || (role != Some(Role::Init) && self.spec.restart_policy == "Always")
        })
    }

    /// Whether this container is restarted even if it completes.
    pub fn keeps_running(&self, container: &str) -> bool {
        self.spec.restart_policy == "Always"
            && self.container(container).is_some_and(|(_, role)| role != Some(Role::Init))
    }

    /// If its containers exit with 0 when it is evicted, a pod that is not restarted ends as `Succeeded`, with no reason.
    fn may_be_evicted(&self) -> bool {
        self.status.reason.is_some()
            || self.disruption().is_some()
            || self.spec.volumes.iter().any(|it| it.empty_dir.size_limit.is_some())
            || self.containers().any(|(it, _)| it.resources.limits.contains_key("ephemeral-storage"))
    }

    /// A container's requests and limits. During a resize the spec's are not in force yet.
    pub fn resources_of(&self, container: &str) -> Option<&Resources> {
        let in_force = self.status_of(container).and_then(|it| it.resources.as_ref());
        in_force.or(self.container(container).map(|(it, _)| &it.resources))
    }

    /// Those that its containers share.
    pub fn shared_resources(&self) -> Option<&Resources> {
        self.spec.resources.as_ref().map(|spec| self.status.resources.as_ref().unwrap_or(spec))
    }

    /// The lower of the container's and the pod's.
    pub fn memory_limit(&self, container: &str) -> Option<Bytes> {
        let all = [self.resources_of(container), self.shared_resources()];
        all.into_iter().filter_map(|it| it?.memory_limit()).min()
    }

    /// Gives a container the requests and limits that were in force in `before`, if the run `id` was going then. Once a
    /// run has ended, the status shows those of a pending resize or of the next run.
    pub fn restore_resources(&mut self, id: &str, before: &Self) {
        let was_running =
            |it: &&ContainerStatus| it.state.running.is_some() && it.container_id.as_deref() == Some(id);
        let Some(then) = before.statuses().find(was_running).filter(|it| it.resources.is_some()) else {
            return;
        };
        let all = self.status.init_container_statuses.iter_mut().chain(&mut self.status.container_statuses);
        all.filter(|it| it.name == then.name).for_each(|it| it.resources.clone_from(&then.resources));
    }

    /// Whether files in memory that no running container holds, such as an init container's, are this one's to make room for.
    pub fn leaves_files_to(&self, container: &str) -> bool {
        let mut mounts = self.container(container).into_iter().flat_map(|(it, _)| &it.volume_mounts);
        matches!(&self.spec.containers[..], [only] if only.name == container)
            || mounts.any(|mount| self.memory_volumes().any(|name| name == mount.name))
    }

    /// The names of its emptyDirs that are kept in memory.
    pub(super) fn memory_volumes(&self) -> impl Iterator<Item = &str> {
        self.spec.volumes.iter().filter(|it| it.empty_dir.medium == "Memory").map(|it| &*it.name)
    }

    pub fn container(&self, name: &str) -> Option<(&Container, Option<Role>)> {
        self.containers().find(|(container, _)| container.name == name)
    }

    /// As far as the container's command and variables show.
    pub fn program_of(&self, container: &str) -> Option<&Program> {
        self.container(container)?.0.launch.program.as_deref()
    }

    pub fn status_of(&self, container: &str) -> Option<&ContainerStatus> {
        self.statuses().find(|status| status.name == container)
    }

    /// Each end that its status shows, with the name of its container.
    pub fn ends(&self) -> impl Iterator<Item = (&str, &Terminated)> {
        self.statuses().flat_map(|status| status.ends().map(|(end, _)| (&*status.name, end)))
    }

    pub fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        let it = &self.status;
        it.init_container_statuses
            .iter()
            .chain(&it.container_statuses)
            .chain(&it.ephemeral_container_statuses)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn managed_fields_keep_only_their_times_and_the_other_metadata_stays_whole() {
        let time = "2026-01-01T00:00:05Z";
        let mut metadata = json!({
            "name": "web", "resourceVersion": "7", "generation": 2, "deletionTimestamp": time, "labels": {"app": "web"},
            "managedFields": [{"manager": "kubelet", "time": time, "fieldsV1": {"f:status": {}}}, {"time": null}],
        });
        let pod: Pod = serde_json::from_str(&json!({"metadata": metadata}).to_string()).unwrap();
        metadata["managedFields"] = json!([{"time": time}, {}]);
        assert_eq!((json!(pod.metadata), pod.last_write()), (metadata, time.parse().ok()));
    }
}
