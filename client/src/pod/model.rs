//! The few fields of a pod that a recording needs. The full type would cost the binary half a megabyte.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::Resource;
use kube::api::ObjectMeta;
use podmonitor_analysis::Key;
use podmonitor_api::names::stable_hash;
use podmonitor_recording::event::{RESTARTING_ALL, Resources, Role, START_ERRORS, STATUS_UNKNOWN};
use podmonitor_recording::kernel::RunId;
use podmonitor_recording::{Bytes, Target};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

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

/// The sets of fields in `managedFields` would take several times the memory of all the rest.
fn with_only_times_of_writes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    struct Write {
        time: Option<Time>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "managedFields")]
        writes: Option<Vec<Write>>,
        #[serde(flatten)]
        rest: ObjectMeta,
    }
    let Metadata { writes, rest } = Metadata::deserialize(deserializer)?;
    let entry = |Write { time }| ManagedFieldsEntry { time, ..ManagedFieldsEntry::default() };
    Ok(ObjectMeta { managed_fields: writes.map(|all| all.into_iter().map(entry).collect()), ..rest })
}

/// `T` is what is kept of each container's command, arguments and variables.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "T: Default + Deserialize<'de>")]
pub struct Spec<T = Digest> {
    pub node_name: String,
    pub resources: Option<Resources>,
    pub priority_class_name: Option<String>,
    pub active_deadline_seconds: Option<u64>,
    init_containers: Vec<Container<T>>,
    containers: Vec<Container<T>>,
    ephemeral_containers: Vec<Container<T>>,
    pub(super) restart_policy: String,
    pub(super) termination_grace_period_seconds: Option<i64>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    empty_dir: EmptyDir,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EmptyDir {
    medium: String,
    size_limit: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container<T = Digest> {
    pub name: String,
    pub image: String,
    pub command: T,
    pub args: T,
    pub env: T,
    env_from: Digest,
    termination_message_policy: String,
    pub resources: Resources,
    restart_policy: String,
    pub(super) liveness_probe: Option<IgnoredAny>,
    pub(super) startup_probe: Option<IgnoredAny>,
    pub(super) lifecycle: Lifecycle,
    pub(super) volume_mounts: Vec<VolumeMount>,
}

/// The hash of a field that is only compared, and may be large or secret.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub struct Digest(String);

impl From<Value> for Digest {
    fn from(value: Value) -> Self {
        Self(stable_hash(&value.to_string()))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Lifecycle {
    pub post_start: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeMount {
    pub name: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub start_time: Option<Timestamp>,
    /// As text, since the API server has admitted forms that Rust refuses, such as leading zeros.
    #[serde(rename = "podIP")]
    pub ip: Option<String>,
    pub conditions: Vec<Condition>,
    pub resources: Option<Resources>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub image: String,
    #[serde(rename = "containerID")]
    pub container_id: Option<String>,
    pub restart_count: u32,
    pub resources: Option<Resources>,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    /// It has only a reason and a message.
    pub waiting: Option<Box<Condition>>,
    pub running: Option<Running>,
    pub terminated: Option<Terminated>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    #[serde(deserialize_with = "unless_epoch")]
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: i32,
    pub reason: String,
    /// It may hold secrets from the log. See [`Container::own_message`].
    message: Option<String>,
    #[serde(deserialize_with = "unless_epoch")]
    pub started_at: Option<Timestamp>,
    #[serde(deserialize_with = "unless_epoch")]
    pub finished_at: Option<Timestamp>,
    #[serde(rename = "containerID")]
    pub container_id: Option<String>,
}

/// A container that never started has the epoch for a time.
fn unless_epoch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<Timestamp>::deserialize(deserializer)?.filter(|time| time.as_second() > 0))
}

impl<T> Spec<T> {
    /// Every declared container, in the order of starting.
    pub fn containers(&self) -> impl Iterator<Item = (&Container<T>, Option<Role>)> {
        let init_role =
            |init: &Container<T>| if init.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
        (self.init_containers.iter().map(move |init| (init, Some(init_role(init)))))
            .chain(self.containers.iter().map(|container| (container, None)))
            .chain(self.ephemeral_containers.iter().map(|debug| (debug, Some(Role::Ephemeral))))
    }
}

impl ContainerStatus {
    /// The end that `lastState` shows, with the restart count of its run.
    pub fn previous_end(&self) -> Option<(&Terminated, u32)> {
        let last = self.last_state.terminated.as_ref()?;
        // While a container waits to be restarted, its count is still that of the run that ended, unless all of the
        // pod's are restarted.
        let is_current = self.state.running.is_none()
            && last.reason != RESTARTING_ALL
            && self.state.terminated.as_ref().is_none_or(|current| current.container_id == last.container_id);
        Some((last, if is_current { self.restart_count } else { self.restart_count.saturating_sub(1) }))
    }

    /// Each end that it shows, the earlier first, with the restart count of its run.
    pub fn ends(&self) -> impl Iterator<Item = (&Terminated, u32)> {
        let current = self.state.terminated.as_ref().map(|end| (end, self.restart_count));
        let previous =
            self.previous_end().filter(|(last, _)| current.is_none_or(|(it, _)| it.run() != last.run()));
        previous.into_iter().chain(current)
    }
}

impl Terminated {
    /// `None` for an end that the kubelet made up, as it does for a container that it has removed.
    pub fn run(&self) -> Option<RunId> {
        RunId::parse(self.container_id.as_ref()?)
    }
}

impl Container {
    /// A hash of its image, command, arguments and variables.
    pub fn version(&self) -> String {
        stable_hash(&[&*self.image, &self.command.0, &self.args.0, &self.env.0, &self.env_from.0].join(" "))
    }

    /// The termination message of one of its runs, unless that may be the end of its log.
    pub fn own_message<'a>(&self, end: &'a Terminated) -> Option<&'a str> {
        // The runtime and the kubelet give these reasons, with words of their own, for a run that has no log.
        let has_no_log = START_ERRORS.contains(&&*end.reason) || end.reason == STATUS_UNKNOWN;
        let falls_back = self.termination_message_policy == "FallbackToLogsOnError" && end.exit_code != 0;
        end.message.as_deref().filter(|_| has_no_log || !falls_back)
    }

    /// The termination message that [`Self::own_message`] holds back.
    pub fn last_log_lines<'a>(&self, end: &'a Terminated) -> Option<&'a str> {
        end.message.as_deref().filter(|_| self.own_message(end).is_none())
    }
}

impl Pod {
    /// An end that the kubelet made up has no time, but it was no later than this.
    pub fn last_write(&self) -> Option<Timestamp> {
        self.metadata.managed_fields.iter().flatten().filter_map(|entry| Some(entry.time.as_ref()?.0)).max()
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

    pub fn controller(&self) -> Option<&OwnerReference> {
        crate::owner::controller(&self.metadata)
    }

    /// An eviction through the API or a preemption shows only in this condition.
    pub(super) fn disruption(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.kind == "DisruptionTarget" && it.status == "True")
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
        let mirrored = self.metadata.annotations.as_ref().and_then(|all| all.get(MIRROR_ANNOTATION));
        mirrored.map_or(self.uid(), String::as_str)
    }

    /// Whether the kubelet may have killed this container though the pod was not deleted, whatever its exit code.
    pub fn may_kill(&self, container: &str) -> bool {
        self.containers().filter(|(it, _)| it.name == container).any(|(it, role)| {
            it.liveness_probe.or(it.startup_probe).or(it.lifecycle.post_start).is_some()
                || self.may_be_evicted()
                || (role != Some(Role::Init) && self.spec.restart_policy == "Always")
        })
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
    fn a_version_is_the_image_the_command_the_arguments_and_the_variables() {
        let version = |field: &str| {
            let value = match field {
                "image" | "name" => json!("other"),
                "resources" => json!({"limits": {"memory": "1Gi"}}),
                _ => json!(["other"]),
            };
            serde_json::from_value::<Container>(json!({field: value})).unwrap().version()
        };
        let versions = ["name", "image", "command", "args", "env", "envFrom"].map(version);
        assert_eq!(version("resources"), versions[0]);
        assert_eq!(std::collections::HashSet::from(versions).len(), 6);
    }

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
