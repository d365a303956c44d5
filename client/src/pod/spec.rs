//! The few fields of a pod's spec that are read.

use podmonitor_api::names::stable_hash;
use podmonitor_recording::description::ProbeTiming;
use podmonitor_recording::event::{Resources, Role, START_ERRORS, STATUS_UNKNOWN};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::launch::Launch;
use super::status::Terminated;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: String,
    pub resources: Option<Resources>,
    pub priority_class_name: Option<String>,
    pub active_deadline_seconds: Option<u64>,
    init_containers: Vec<Container>,
    pub(super) containers: Vec<Container>,
    ephemeral_containers: Vec<Container>,
    pub(super) restart_policy: String,
    pub(super) termination_grace_period_seconds: Option<i64>,
    pub(super) volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Volume {
    pub name: String,
    pub empty_dir: EmptyDir,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EmptyDir {
    pub medium: String,
    /// A manifest may have a bare number.
    pub size_limit: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    #[serde(flatten)]
    pub launch: Launch,
    termination_message_policy: String,
    pub resources: Resources,
    restart_policy: String,
    resize_policy: Vec<ResizePolicy>,
    pub(super) liveness_probe: Option<ProbeTiming>,
    pub startup_probe: Option<ProbeTiming>,
    pub readiness_probe: Option<ProbeTiming>,
    pub(super) lifecycle: Lifecycle,
    pub(super) volume_mounts: Vec<VolumeMount>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResizePolicy {
    resource_name: String,
    restart_policy: String,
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
    pub mount_path: Box<str>,
    pub read_only: bool,
}

impl Spec {
    /// Every declared container, in the order of starting.
    pub fn containers(&self) -> impl Iterator<Item = (&Container, Option<Role>)> {
        let init_role =
            |init: &Container| if init.restart_policy == "Always" { Role::Sidecar } else { Role::Init };
        (self.init_containers.iter().map(move |init| (init, Some(init_role(init)))))
            .chain(self.containers.iter().map(|container| (container, None)))
            .chain(self.ephemeral_containers.iter().map(|debug| (debug, Some(Role::Ephemeral))))
    }
}

impl Container {
    /// A hash of its image, command, arguments and variables.
    pub fn version(&self) -> String {
        stable_hash(&format!("{} {}", self.image, self.launch.hash))
    }

    pub fn restarts_for_more_memory(&self) -> bool {
        self.resize_policy
            .iter()
            .any(|it| it.resource_name == "memory" && it.restart_policy == "RestartContainer")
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
}
