//! PodMonitorSet. The doc comments are what `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "several printer columns have the same type")]

use std::fmt;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, ObjectMeta, Time};
use kube::core::Selector;
use kube::{CustomResource, KubeSchema, Resource};
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::group;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::conditions::READY;
use crate::duration;
use crate::invalid::{Invalid, count};
use crate::monitor::Template;
use crate::rules::{self, rule};
use crate::scalar::Scalar;
use crate::settings::Settings;
use crate::stored::{missing_spec, spec_or_invalid, status_or_default};

pub const DEFAULT_MAX_MONITORS: i32 = 50;
pub const DEFAULT_KEEP_DELETED_FOR: &str = "24h";

/// On a workload, with the value `true`: make a set for it.
pub const WORKLOAD_LABEL: &str = "lsalab.nthu/monitor";
/// On a set's monitors: the set's UID.
pub const SET_UID_LABEL: &str = "lsalab.nthu/set-uid";
/// On a set's monitor: since when its pod has been gone, or has not matched.
pub const KEPT_SINCE_ANNOTATION: &str = "lsalab.nthu/kept-since";

/// Which pods to record, and how.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "lsalab.nthu",
    version = "v1",
    kind = "PodMonitorSet",
    shortname = "pms",
    namespaced,
    status = "PodMonitorSetStatus",
    printcolumn(name = "Target", type_ = "string", json_path = ".status.target"),
    printcolumn(name = "Matched", type_ = "integer", json_path = ".status.matched"),
    printcolumn(name = "Recording", type_ = "integer", json_path = ".status.recording"),
    printcolumn(name = "Kept", type_ = "integer", json_path = ".status.kept"),
    printcolumn(name = "Skipped", type_ = "integer", json_path = ".status.skipped"),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Elsewhere",
        type_ = "integer",
        json_path = ".status.monitoredElsewhere",
        priority = 1
    ),
    doc = "Keeps a PodMonitor for each pod of a workload, or of a selector, in its namespace."
)]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = rule("has(self.selector) != has(self.targetRef)", "write either selector or targetRef"))]
pub struct PodMonitorSetSpec {
    /// The labels of the pods to record. Collectors never match. Write this or targetRef.
    pub selector: Option<LabelSelector>,

    /// The object whose pods to record, however many owner references lie between. It need not exist yet.
    pub target_ref: Option<TargetRef>,

    /// The spec of each monitor, without podName and podNamespace. A change reaches existing monitors, except for what is immutable in them. Here storage.reclaimPolicy defaults to Delete.
    #[schemars(extend("default" = {}))]
    pub template: Option<Template>,

    /// The most monitors, kept ones included. The oldest kept one makes room for a live pod, and then the oldest of a pod that has ended; past that, pods are skipped.
    #[schemars(range(min = 1, max = 1000), extend("default" = DEFAULT_MAX_MONITORS))]
    pub max_monitors: Option<i32>,

    /// How long the monitor of a deleted pod stays, such as 24h or 7d.
    #[schemars(extend("default" = DEFAULT_KEEP_DELETED_FOR))]
    #[x_kube(validation = rules::any_duration())]
    pub keep_deleted_for: Option<Scalar>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// Such as apps/v1. Only the group has to match.
    #[schemars(length(min = 1, max = 320))]
    pub api_version: String,
    /// Such as Deployment.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Its name, in the set's namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

impl TargetRef {
    pub fn is(&self, api_version: &str, kind: &str, name: &str) -> bool {
        (group(&self.api_version), &*self.kind, &*self.name) == (group(api_version), kind, name)
    }

    pub fn object_name(&self) -> ObjectName {
        ObjectName::new(&self.api_version, &self.kind, &self.name)
    }
}

/// How many pods match, and what has become of them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodMonitorSetStatus {
    /// The workload or the selector, in short.
    pub target: Option<String>,
    /// The pods that match now.
    pub matched: Option<i64>,
    /// The set's own monitors whose state is Recording.
    pub recording: Option<i64>,
    /// Its monitors whose pods are gone, or no longer match.
    pub kept: Option<i64>,
    /// Matching pods that have no monitor, because of maxMonitors.
    pub skipped: Option<i64>,
    /// Matching pods that are left to someone else's monitor.
    pub monitored_elsewhere: Option<i64>,
    /// The names of those monitors, for as long as they exist, even when their pods do not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_monitors: Vec<String>,
    /// How many kept monitors it has deleted so far, because they expired or made room. Reports lack their pods.
    pub removed: Option<i64>,
    /// When the last of those pods went. A report of a later span lacks none.
    pub removed_until: Option<Time>,
    /// The generation of the spec that the operator last acted on.
    pub observed_generation: Option<i64>,
    /// Ready. Its reason is Following, Released, `ValidationFailed`, `MissingRight` or `MonitorRejected`, and its message says what to do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl PodMonitorSetStatus {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == READY)
    }
}

/// A set as the API server holds it. Like a [`crate::StoredMonitor`], it always deserializes.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = PodMonitorSet)]
pub struct StoredSet {
    pub metadata: ObjectMeta,
    #[serde(default = "missing_spec", deserialize_with = "spec_or_invalid")]
    pub spec: Result<PodMonitorSetSpec, Invalid>,
    #[serde(default, deserialize_with = "status_or_default")]
    pub status: PodMonitorSetStatus,
}

/// A set's spec once it is validated and its defaults are filled in.
#[derive(Clone, Debug)]
pub struct SetSettings {
    pub scope: Scope,
    pub template: Template,
    pub max_monitors: usize,
    pub keep_deleted_for: Duration,
}

#[derive(Clone, Debug)]
pub enum Scope {
    Selector(Selector),
    Owner(TargetRef),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(selector) if selector.selects_all() => f.write_str("<all>"),
            Self::Selector(selector) => selector.fmt(f),
            Self::Owner(owner) => write!(f, "{}/{}", owner.kind, owner.name),
        }
    }
}

impl SetSettings {
    pub fn new(spec: &PodMonitorSetSpec) -> Result<Self, Invalid> {
        let scope = match (spec.selector.clone(), spec.target_ref.clone()) {
            (Some(selector), None) => Scope::Selector(selector.try_into().map_err(|error| {
                let remedy = "use In or NotIn with values, or Exists or DoesNotExist";
                Invalid::new("spec.selector", format!("{error}; {remedy}"))
            })?),
            (None, Some(owner)) => Scope::Owner(owner),
            _ => return Err(Invalid::new("spec", "write either selector or targetRef")),
        };
        let template = spec.template.clone().unwrap_or_default();
        Settings::from_template(&template).map_err(|invalid| {
            Invalid::new(invalid.field.replacen("spec", "spec.template", 1), invalid.problem)
        })?;
        let keep = spec.keep_deleted_for.as_ref().map_or(DEFAULT_KEEP_DELETED_FOR, |text| &text.0);
        Ok(Self {
            scope,
            template,
            max_monitors: count("spec.maxMonitors", spec.max_monitors.unwrap_or(DEFAULT_MAX_MONITORS))?
                as usize,
            keep_deleted_for: duration::parse(keep)
                .map_err(|error| Invalid::new("spec.keepDeletedFor", error))?,
        })
    }
}
