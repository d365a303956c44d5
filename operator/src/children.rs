//! The few fields of its pods and claims that the operator reads. It holds one of each for every monitor.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::Resource;
use kube::api::ObjectMeta;
use podmonitor_api::names;
use podmonitor_client::pod::ContainerState;
use podmonitor_client::pod_status::{self, Condition};
use podmonitor_recording::time::shifted;
use serde::Deserialize;

use crate::annotations::{REQUESTED_IMAGE, STORAGE};
use crate::image;
use crate::metadata::Metadata;

/// A kubelet that is alive has stopped a pod this long after its grace period.
const DELETION_MARGIN: Duration = Duration::from_secs(15);

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = Pod)]
#[serde(default)]
pub struct CollectorPod {
    pub metadata: ObjectMeta,
    spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Box<[Container]>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    /// When its kubelet took it.
    pub start_time: Option<Timestamp>,
    pub reason: String,
    pub message: String,
    conditions: Box<[Condition]>,
    container_statuses: Box<[ContainerStatus]>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    name: String,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

impl CollectorPod {
    pub fn image(&self) -> &str {
        let collector =
            self.spec.containers.iter().find(|container| container.name == names::COLLECTOR_CONTAINER);
        collector.map_or("", |container| &container.image)
    }

    /// The image that the operator asked for, unless somebody has since given the pod another tag.
    pub fn requested_image(&self) -> &str {
        let requested = self.annotation(REQUESTED_IMAGE);
        requested.filter(|requested| !image::is_retagged(requested, self.image())).unwrap_or(self.image())
    }

    pub fn is_on_silent_node(&self) -> bool {
        pod_status::node_silent_since(&self.status.conditions).is_some()
    }

    /// Since when its deletion has been overdue, if that is because no kubelet is there to confirm it.
    pub fn abandoned_from(&self) -> Option<Timestamp> {
        let is_driven_off =
            self.status.conditions.iter().any(|it| it.reason.as_deref() == Some("DeletionByTaintManager"));
        let deadline = self.metadata.deletion_timestamp.as_ref()?.0;
        (is_driven_off || self.is_on_silent_node()).then(|| shifted(deadline, DELETION_MARGIN))
    }

    pub fn container(&self) -> Option<&ContainerStatus> {
        self.status.container_statuses.iter().find(|status| status.name == names::COLLECTOR_CONTAINER)
    }

    pub fn is_running(&self) -> bool {
        self.container().is_some_and(|container| container.state.running.is_some())
    }

    /// The kubelet's reason and message, if the container waits.
    pub fn why_waiting(&self) -> Option<(&str, &str)> {
        let waiting = self.container()?.state.waiting.as_ref()?;
        Some((waiting.reason.as_deref().unwrap_or_default(), waiting.message.as_deref().unwrap_or_default()))
    }

    pub fn is_on_claim(&self) -> bool {
        self.annotation(STORAGE).is_some_and(|storage| storage != names::EMPTY_DIR)
    }

    /// Whether its volume may hold anything.
    pub fn has_started(&self) -> bool {
        let ended = |status: &ContainerStatus| {
            status.state.terminated.is_some() || status.last_state.terminated.is_some()
        };
        self.is_running() || self.container().is_some_and(ended)
    }

    pub fn has_ended(&self) -> bool {
        pod_status::has_ended(&self.status.phase)
    }

    /// The scheduler's words, if it has found no node for the pod.
    pub fn why_unscheduled(&self) -> Option<&str> {
        let condition =
            self.status.conditions.iter().find(|it| it.kind == "PodScheduled" && it.status == "False")?;
        Some(condition.message.as_deref().unwrap_or_default())
    }
}

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = PersistentVolumeClaim)]
#[serde(default)]
pub struct Claim {
    pub metadata: ObjectMeta,
    spec: ClaimSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    resources: ClaimResources,
    storage_class_name: Option<String>,
    volume_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ClaimResources {
    requests: BTreeMap<String, String>,
}

impl Claim {
    pub fn class(&self) -> Option<&str> {
        self.spec.storage_class_name.as_deref().filter(|class| !class.is_empty())
    }

    pub fn is_bound(&self) -> bool {
        !self.spec.volume_name.is_empty()
    }

    pub fn size(&self) -> Option<&str> {
        self.spec.resources.requests.get("storage").map(String::as_str)
    }
}
