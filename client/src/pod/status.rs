//! The few fields of a pod's status that are read, and the ends of runs that they show.

use jiff::Timestamp;
use podmonitor_recording::event::{RESTARTING_ALL, Resources};
use podmonitor_recording::kernel::RunId;
use serde::{Deserialize, Deserializer};

use crate::pod_status::Condition;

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
    pub(super) init_container_statuses: Vec<ContainerStatus>,
    pub(super) container_statuses: Vec<ContainerStatus>,
    pub(super) ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub image: String,
    #[serde(rename = "containerID")]
    pub container_id: Option<String>,
    pub restart_count: u32,
    pub ready: bool,
    /// False while its startup probe has not passed.
    pub started: Option<bool>,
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
    /// It may hold secrets from the log. See [`super::Container::own_message`].
    pub(super) message: Option<String>,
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
