//! PodIncident. The doc comments are what `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "several printer columns have the same type")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::{CustomResource, KubeSchema, Resource};
use podmonitor_recording::ObjectName;
use podmonitor_recording::program::Program;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::invalid::Invalid;
use crate::rules::{self, rule};
use crate::stored::{fixed_spec_or_invalid, status_or_default};

/// These labels repeat the spec, so that incidents can be selected, counted and pruned by their metadata alone.
pub const WORKLOAD_KIND_LABEL: &str = "lsalab.nthu/workload-kind";
pub const WORKLOAD_NAME_LABEL: &str = "lsalab.nthu/workload";
pub const CONTAINER_LABEL: &str = "lsalab.nthu/container";
pub const CAUSE_LABEL: &str = "lsalab.nthu/cause";
pub const CERTAIN_LABEL: &str = "lsalab.nthu/certain";
pub const NODE_LABEL: &str = "lsalab.nthu/node";
/// A hash of the container's image, command, arguments and variables. The spec does not have it.
pub const VERSION_LABEL: &str = "lsalab.nthu/version";

/// How many incidents an agent makes in an hour of one [`series`]. It only counts further deaths.
pub const PER_HOUR: usize = 3;
/// What the operator keeps by default, of a workload's container and in a namespace.
pub const KEPT_FOR_CONTAINER: u16 = 10;
pub const KEPT_IN_NAMESPACE: u16 = 200;
/// The agents stop at these, which matter only while the operator is down.
pub const MOST_FOR_CONTAINER: u16 = 2 * KEPT_FOR_CONTAINER;
pub const MOST_IN_NAMESPACE: u16 = 2 * KEPT_IN_NAMESPACE;

/// With the limits on the names and on the timeline, these keep a spec under 24 KiB.
pub const MOST_SENTENCES: usize = 8;
pub const LONGEST_SENTENCE: usize = 768;
pub const LONGEST_IMAGE: usize = 512;
pub const LONGEST_TIMELINE: usize = 11_000;
pub const MOST_CURVES: usize = 6;

/// One death of a container, with its cause and the memory before it. The node agent writes it, and its spec never changes.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "lsalab.nthu",
    version = "v1",
    kind = "PodIncident",
    shortname = "pmi",
    namespaced,
    status = "PodIncidentStatus",
    printcolumn(name = "Pod", type_ = "string", json_path = ".spec.podName"),
    printcolumn(name = "Container", type_ = "string", json_path = ".spec.container"),
    printcolumn(name = "Cause", type_ = "string", json_path = ".spec.cause"),
    printcolumn(name = "Peak", type_ = "string", json_path = ".spec.peak"),
    printcolumn(name = "Limit", type_ = "string", json_path = ".spec.memoryLimit"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Certain", type_ = "boolean", json_path = ".spec.certain", priority = 1),
    printcolumn(name = "Exit", type_ = "integer", json_path = ".spec.exitCode", priority = 1),
    printcolumn(name = "Deaths", type_ = "integer", json_path = ".status.deaths", priority = 1),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName", priority = 1),
    doc = "One death of a container, with its cause and the memory before it. The node agent writes it. It has no owner, so it outlives the pod."
)]
#[x_kube(validation = rule("self == oldSelf", "an incident cannot be changed; delete it if it is not wanted"))]
#[serde(rename_all = "camelCase")]
pub struct PodIncidentSpec {
    /// The pod's name.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rules::dns_subdomain())]
    pub pod_name: String,
    /// The pod's UID.
    #[serde(rename = "podUID")]
    #[schemars(length(max = 64))]
    pub pod_uid: String,
    /// The container's name.
    #[schemars(length(max = 63))]
    #[x_kube(validation = rules::dns_label())]
    pub container: String,
    /// The pod's node.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rules::dns_subdomain())]
    pub node_name: String,
    /// The pod's controller, followed through a ReplicaSet or a Job. A pod without a controller is its own workload.
    pub workload: ObjectName,
    /// The pod's controller.
    pub owner: Option<ObjectName>,
    /// When the container ended, or when a process in it was killed.
    pub time: Time,
    /// When this run of the container started.
    pub started_at: Option<Time>,
    /// The cause, such as `Leak`, `Spike`, `ProbeFailed` or `Crashed`.
    #[schemars(length(max = 32))]
    pub cause: String,
    /// False if the cause is an inference.
    pub certain: bool,
    /// What shows the cause, in sentences.
    #[schemars(length(max = MOST_SENTENCES), inner(length(max = LONGEST_SENTENCE)))]
    #[x_kube(validation = rule(
        format!("self.all(sentence, size(bytes(sentence)) <= {LONGEST_SENTENCE})"),
        "a sentence is too long; shorten it"
    ))]
    pub evidence: Vec<String>,
    /// What to do about it.
    #[schemars(length(max = LONGEST_SENTENCE))]
    #[x_kube(validation = rules::at_most_bytes(LONGEST_SENTENCE))]
    pub remedy: String,
    /// Absent if the container lived on.
    pub exit_code: Option<i32>,
    /// The container's image.
    #[schemars(length(max = LONGEST_IMAGE))]
    #[x_kube(validation = rules::at_most_bytes(LONGEST_IMAGE))]
    pub image: Option<String>,
    /// What it ran. Absent if its processes are unknown.
    pub program: Option<Program>,
    /// The container's requests at the time.
    pub requests: Option<Quantities>,
    /// The container's limits at the time.
    pub limits: Option<Quantities>,
    /// The lower of the container's and the pod's memory limit.
    #[schemars(length(max = 24))]
    pub memory_limit: Option<String>,
    /// The most memory that this run needed, page cache left out.
    #[schemars(length(max = 24))]
    pub peak: Option<String>,
    /// How many earlier deaths like this one got no incident, and are counted in no incident's status.
    pub skipped: Option<u32>,
    /// The container's last minutes and its whole life, and the last minutes of the pod's other containers. Absent if the agent did not read this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MOST_CURVES))]
    #[x_kube(validation = rule(
        format!(
            "self.map(c, size(c.memoryKi) + size(c.?filesKi.orValue('')) + size(c.?cacheKi.orValue('')) + \
             size(c.?cpuMillicores.orValue('')) + size(c.?throttledPercent.orValue(''))).sum() <= {LONGEST_TIMELINE}"
        ),
        "the timeline is too long; leave out its oldest steps"
    ))]
    pub timeline: Vec<Curve>,
}

/// Present once later deaths like this one got no incident: those of this workload's container on this node, with this cause and version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodIncidentStatus {
    /// How many such deaths there were in all, with this one and those before it.
    pub deaths: u32,
    /// The latest that got no incident.
    pub latest: Repeat,
}

// An absent field is written as null, so that a merge patch clears that of the death before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repeat {
    /// The pod's name.
    #[schemars(length(max = 253))]
    pub pod_name: String,
    /// When the container ended, or when a process in it was killed.
    pub time: Time,
    /// When that run of the container started.
    pub started_at: Option<Time>,
    /// Absent if the container lived on.
    pub exit_code: Option<i32>,
}

/// As Kubernetes quantities.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quantities {
    /// Such as `100m`.
    #[schemars(length(max = 24))]
    pub cpu: Option<String>,
    /// Such as `256Mi`.
    #[schemars(length(max = 24))]
    pub memory: Option<String>,
}

/// One container's figures in equal steps of time. Each series has a number for each step, with spaces between them, and `-` for one that is unknown.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Curve {
    /// The container's name.
    #[schemars(length(max = 63))]
    pub container: String,
    /// `Recent` for the last minutes, or `Life` for all that the agent read of the run.
    pub span: CurveSpan,
    /// When the first step begins.
    pub start: Time,
    /// The length of a step.
    pub step_seconds: u32,
    /// The most memory that it needed in each step, page cache left out.
    pub memory_ki: Series,
    /// The part of that which was shared memory or files in memory.
    pub files_ki: Option<Series>,
    /// The page cache and reclaimable slab.
    pub cache_ki: Option<Series>,
    /// The mean CPU.
    pub cpu_millicores: Option<Series>,
    /// The share of its CPU periods in which it was throttled.
    pub throttled_percent: Option<Series>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CurveSpan {
    Recent,
    Life,
}

// It is one string, because YAML would give each number of a list a line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Series(#[schemars(length(max = 4096), regex(pattern = "^[-0-9 ]*$"))] String);

impl Series {
    pub fn values(&self) -> impl Iterator<Item = Option<u64>> {
        self.0.split_whitespace().take(LONGEST_TIMELINE).map(|word| word.parse().ok())
    }
}

impl FromIterator<Option<u64>> for Series {
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(values: I) -> Self {
        let words = values.into_iter().map(|value| value.map_or("-".to_owned(), |value| value.to_string()));
        Self(words.collect::<Vec<_>>().join(" "))
    }
}

impl Curve {
    /// What it counts towards [`LONGEST_TIMELINE`].
    pub fn size(&self) -> usize {
        let optional = [&self.files_ki, &self.cache_ki, &self.cpu_millicores, &self.throttled_percent];
        optional.into_iter().flatten().chain([&self.memory_ki]).map(|series| series.0.len()).sum()
    }
}

/// An incident as a cluster or a file holds it. It always deserializes, so that a damaged one hides no other.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = PodIncident)]
pub struct StoredIncident {
    #[serde(default)]
    pub metadata: ObjectMeta,
    #[serde(default = "no_spec", deserialize_with = "fixed_spec_or_invalid")]
    pub spec: Result<PodIncidentSpec, Invalid>,
    #[serde(default, deserialize_with = "status_or_default")]
    pub status: Option<PodIncidentStatus>,
}

fn no_spec() -> Result<PodIncidentSpec, Invalid> {
    Err(Invalid::new("spec", "is missing"))
}

/// The labels that the incidents of one series share: one version of a workload's container, dying in one way on one node.
pub const SERIES_LABELS: [&str; 6] =
    [WORKLOAD_KIND_LABEL, WORKLOAD_NAME_LABEL, CONTAINER_LABEL, VERSION_LABEL, CAUSE_LABEL, NODE_LABEL];

pub fn series(metadata: &ObjectMeta) -> [&str; 6] {
    SERIES_LABELS.map(|key| label(metadata, key))
}

/// How many deaths the incidents of one series tell of. They come oldest first.
pub fn deaths<'a>(series: impl Iterator<Item = (&'a PodIncidentSpec, Option<&'a PodIncidentStatus>)>) -> u32 {
    series.fold(0, |before, (spec, status)| {
        let own = before.saturating_add(spec.skipped.unwrap_or(0)).saturating_add(1);
        status.map_or(own, |status| status.deaths.max(own))
    })
}

/// The workload's kind and name, and the container, as an incident's labels give them. The bounds count by these.
pub fn workload_container(metadata: &ObjectMeta) -> [&str; 3] {
    [WORKLOAD_KIND_LABEL, WORKLOAD_NAME_LABEL, CONTAINER_LABEL].map(|key| label(metadata, key))
}

/// Empty if it is missing.
pub fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> &'a str {
    metadata.labels.as_ref().and_then(|labels| labels.get(key)).map_or("", String::as_str)
}
