//! The spec of a PodMonitor. The doc comments are what `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "several printer columns have the same type")]

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Toleration;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::backup::BackupSpec;
use crate::rules::{self, rule};
use crate::scalar::Scalar;
use crate::status::PodMonitorStatus;

pub const DEFAULT_MAX_FILE_SIZE: &str = "16Mi";
pub const DEFAULT_KERNEL_SIZE: &str = "32Mi";
pub const DEFAULT_MAX_FILES: i32 = 8;

/// Which pod to record, how often, and where to keep the recording.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "lsalab.nthu",
    version = "v1",
    kind = "PodMonitor",
    shortname = "pm",
    namespaced,
    status = "PodMonitorStatus",
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.podName"),
    printcolumn(name = "Collector", type_ = "string", json_path = ".status.collectorPod"),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "CPU", type_ = "string", json_path = ".status.usage.cpu"),
    printcolumn(name = "Memory", type_ = "string", json_path = ".status.usage.memory"),
    printcolumn(name = "OOMs", type_ = "integer", json_path = ".status.oomKills"),
    printcolumn(name = "Sampled", type_ = "date", json_path = ".status.usage.sampleTime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Storage", type_ = "string", json_path = ".status.storage"),
    printcolumn(name = "Samples", type_ = "integer", json_path = ".status.samples", priority = 1),
    printcolumn(name = "Restarts", type_ = "integer", json_path = ".status.restarts", priority = 1),
    doc = "Records the CPU and memory of every container of one pod, with its limits, restarts and OOM kills."
)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::immutable("podName"), validation = rules::immutable("podNamespace"))]
pub struct PodMonitorSpec {
    /// The pod to record. It need not exist yet. Immutable.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rules::dns_subdomain().message("write the pod's name alone, as `kubectl get pods` shows it"))]
    pub pod_name: String,

    /// The pod's namespace. Default: the monitor's own. Only a monitor in the operator's namespace may name another. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    #[x_kube(validation = rules::dns_label())]
    pub pod_namespace: Option<String>,

    #[serde(flatten)]
    pub template: Template,
}

/// How to record a pod: everything in a monitor's spec but the pod itself.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rule("!has(self.interval) || !has(self.schedule)", "write interval or schedule, not both").field_path(".schedule"))]
pub struct Template {
    /// The containers whose samples are kept, 64 at most. Default: all, sidecars included.
    #[schemars(length(max = 64), inner(length(max = 63)))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub containers: Option<Vec<String>>,

    /// The time between samples, from 1s to 24h, such as 30s. Default: every sample that the metrics API publishes, which is one every 15s to 60s. A shorter interval gives nothing more.
    #[x_kube(validation = rules::interval())]
    pub interval: Option<Scalar>,

    /// When to take a sample, in place of interval: a CronJob's cron, such as "*/5 * * * *" or "@hourly", or six fields with seconds first.
    #[schemars(length(max = 128))]
    #[x_kube(validation = rules::cron())]
    pub schedule: Option<String>,

    /// The IANA time zone of every cron in this spec, such as Asia/Taipei.
    #[schemars(length(max = 64), extend("default" = "UTC"))]
    pub time_zone: Option<String>,

    /// How long to record, such as 2h or 7d, counted from this monitor's first sample. Default: no end.
    #[x_kube(validation = rules::recording_duration())]
    pub duration: Option<Scalar>,

    /// Stops sampling while true. The collector stays, and the pod's events are still recorded.
    #[schemars(extend("default" = false))]
    pub suspend: Option<bool>,

    /// The format of the collector's log, and the size of the recording.
    #[schemars(extend("default" = {}))]
    pub output: Option<OutputSpec>,

    /// Where to keep the recording. Default: a PersistentVolumeClaim of 1Gi that is deleted with the monitor, or an emptyDir where no claim can be had. It cannot be added, removed or pointed elsewhere later.
    pub storage: Option<StorageSpec>,

    /// The collector pod's resources and placement. A change needs a new pod.
    pub collector: Option<CollectorSpec>,

    /// Schedules of backups to S3, 16 at most. Each also runs when the recording finishes, and when the collector is stopped.
    #[schemars(length(max = 16))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".to_owned()]))]
    pub backups: Option<Vec<BackupSpec>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputSpec {
    /// The format of `kubectl logs`: Text, JSON or CSV. The files do not depend on it.
    #[schemars(extend("default" = "Text"))]
    pub log_format: Option<LogFormat>,

    /// The size at which usage.log is closed and a new one begun, from 1Ki to 1Gi.
    #[schemars(extend("default" = DEFAULT_MAX_FILE_SIZE))]
    #[x_kube(validation = rules::size_up_to_a_gibibyte("1Ki", DEFAULT_MAX_FILE_SIZE))]
    pub max_file_size: Option<Scalar>,

    /// How many usage files are kept, the open one included. Past it the oldest is dropped.
    #[schemars(range(min = 1, max = 1000), extend("default" = DEFAULT_MAX_FILES))]
    pub max_files: Option<i32>,
    /// How much the node agent's readings may take in all, from 64Ki to 1Gi. Past it the oldest are dropped. On an emptyDir only a new collector pod gets room for more. Default: 32Mi.
    #[x_kube(validation = rules::size_up_to_a_gibibyte("64Ki", DEFAULT_KERNEL_SIZE))]
    pub max_kernel_size: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum LogFormat {
    #[default]
    #[serde(rename = "Text")]
    Text,
    Json,
    Csv,
}

impl std::str::FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            _ => Err("write Text, JSON or CSV"),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rules::one_volume(), validation = rules::only_a_new_claim_has_settings())]
pub struct StorageSpec {
    /// The size of the claim that the operator makes, pm-MONITOR, such as 1Gi. It may grow, if the StorageClass allows that.
    #[x_kube(validation = rules::claim_size())]
    pub size: Option<Scalar>,

    /// The StorageClass of that claim. Default: the cluster's. Immutable.
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,

    /// What becomes of that claim when the monitor is deleted. With Retain it stays, and a new monitor of the same name and pod continues the recording.
    pub reclaim_policy: Option<ReclaimPolicy>,

    /// A claim of your own, in place of size. The recording goes in the sub-path named after the monitor, and the claim is never deleted. Immutable.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rules::dns_subdomain())]
    pub claim_name: Option<String>,

    /// Write {} for an emptyDir, in place of a claim. It starts sooner, and is lost with the collector pod. Immutable.
    pub empty_dir: Option<EmptyDir>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EmptyDir {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReclaimPolicy {
    #[default]
    Retain,
    Delete,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CollectorSpec {
    /// Requests and limits, in place of the operator's defaults.
    pub resources: Option<ResourcesSpec>,

    /// The labels of the nodes that the collector may run on.
    pub node_selector: Option<BTreeMap<String, String>>,

    /// The taints that the collector tolerates.
    #[schemars(length(max = 64))]
    pub tolerations: Option<Vec<Toleration>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourcesSpec {
    /// What the scheduler sets aside for the collector.
    pub requests: Option<ResourceList>,

    /// The most that the collector may use.
    pub limits: Option<ResourceList>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct ResourceList {
    /// CPU, such as 100m.
    pub cpu: Option<Scalar>,

    /// Memory, such as 32Mi.
    pub memory: Option<Scalar>,

    /// Space on the node, such as 256Mi. On an emptyDir the collector keeps its files within the limit.
    pub ephemeral_storage: Option<Scalar>,
}
