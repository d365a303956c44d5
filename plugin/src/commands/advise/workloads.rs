//! Reads how the workloads are now. It lists each kind once.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Container, Note, Workload};
use podmonitor_client::explain;
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::KINDS_WITH_TEMPLATE;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::objects::{Kind, Objects};
use super::pod_spec::PodSpec;

const REPLICA_SETS: Kind = Kind::new("apps/v1", "ReplicaSet");
const JOBS: Kind = Kind::new("batch/v1", "Job");
const NOT_OF_A_DEPLOYMENT: &str = "!pod-template-hash";
/// It spares the API server most of the pods that have a template.
const NOT_OF_A_TEMPLATE: &str =
    "!pod-template-hash,!controller-revision-hash,!batch.kubernetes.io/controller-uid";

pub struct Found {
    pub workload: Workload,
    /// Its template, or else one of its pods.
    pub pod: PodSpec,
    /// Its own, and its pods'.
    pub labels: Vec<BTreeMap<String, String>>,
}

/// Any of [`KINDS_WITH_TEMPLATE`], a Job's template, or a pod's.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Object<S> {
    metadata: ObjectMeta,
    spec: S,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "parallelism")]
    replicas: Option<u64>,
    #[serde(alias = "updateStrategy")]
    strategy: Strategy,
    template: Object<PodSpec>,
    job_template: Option<Box<Object<Spec>>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    rolling_update: RollingUpdate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: Option<u64>,
    phase: String,
}

impl Strategy {
    fn must_surge(&self, replicas: u64) -> bool {
        match &self.rolling_update.max_unavailable {
            Some(IntOrString::Int(pods)) => *pods == 0,
            // A Deployment rounds a percentage down.
            Some(IntOrString::String(share)) => share
                .trim_end_matches('%')
                .parse()
                .is_ok_and(|percent| replicas.saturating_mul(percent) < 100),
            None => false,
        }
    }
}

/// `used` are the workloads that have a history, with the containers that were seen.
pub fn find(
    objects: &Objects<'_>,
    used: &BTreeMap<WorkloadName, Workload>,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<WorkloadName, Found>> {
    let mut found = BTreeMap::new();
    for kind in KINDS_WITH_TEMPLATE.map(|(api_version, name)| Kind::new(api_version, name)) {
        let labels = if kind == REPLICA_SETS { NOT_OF_A_DEPLOYMENT } else { "" };
        let listed = objects.try_list(kind, labels, |object| {
            found.extend(of_template(kind, object).map(|it| (it.workload.name.clone(), it)));
        })?;
        listed.map_err(|error| objects.refusal(kind, &error))?;
    }
    let lacks = |(name, used): (&WorkloadName, &Workload)| match found.get(name) {
        Some(Found { workload, .. }) => {
            used.containers.iter().any(|it| workload.containers.iter().all(|own| own.name != it.name))
        }
        None => is_of_other_kind(name),
    };
    let labels = if used.iter().any(lacks) { "" } else { NOT_OF_A_TEMPLATE };
    let outcome = add_pods(objects, labels, used.keys().any(is_of_other_kind), &mut found)?;
    warnings.extend(outcome.err().map(|error| {
        format!("left out injected containers and workloads without a template: {}", explain(&error))
    }));
    Ok(found)
}

/// `None` for a ReplicaSet or a Job that is a part of another workload.
fn of_template(kind: Kind, Object { metadata, spec, status }: Object<Spec>) -> Option<Found> {
    let owner = controller_name(&metadata);
    if owner.is_some() && [REPLICA_SETS, JOBS].contains(&kind) {
        return None;
    }
    let spec = match spec.job_template {
        Some(job) => job.spec,
        None => spec,
    };
    let object = ObjectName::new(kind.api_version, kind.name, metadata.name.as_deref()?);
    let mut workload = workload(name(&metadata, &object), &spec.template.spec);
    workload.replicas = spec.replicas.or(status.desired_number_scheduled).unwrap_or(1);
    workload.constraints.must_surge = spec.strategy.must_surge(workload.replicas);
    workload.constraints.unpatchable = owner.map(|owner| Note::Managed(owner.kind));
    let labels = [metadata.labels, spec.template.metadata.labels].map(Option::unwrap_or_default).into();
    Some(Found { workload, pod: spec.template.spec, labels })
}

fn is_of_other_kind(name: &WorkloadName) -> bool {
    name.object.template_version().is_none() && name.object.kind != "Pod"
}

fn name(metadata: &ObjectMeta, object: &ObjectName) -> WorkloadName {
    WorkloadName::new(metadata.namespace.as_deref().unwrap_or_default(), object)
}

fn workload(name: WorkloadName, pod: &PodSpec) -> Workload {
    Workload {
        is_batch: name.object.is_batch(),
        name,
        containers: pod.containers(),
        pod: pod.own_values(),
        ..Workload::default()
    }
}

/// Adds the workloads that have no template, and the containers that their templates do not have.
fn add_pods(
    objects: &Objects<'_>,
    labels: &str,
    has_other_kinds: bool,
    found: &mut BTreeMap<WorkloadName, Found>,
) -> Result<kube::Result<()>> {
    // Another operator's kind may own ReplicaSets or Jobs, whose names say nothing of it.
    let workloads = Workloads::default();
    for kind in [REPLICA_SETS, JOBS].into_iter().filter(|_| has_other_kinds) {
        let listed = objects.try_list(kind, "", |Object::<IgnoredAny> { metadata, .. }| {
            workloads.add(&metadata);
        })?;
        if listed.is_err() {
            return Ok(listed);
        }
    }
    objects.try_list(Kind::new("v1", "Pod"), labels, |Object::<PodSpec> { metadata, spec, status }| {
        let name = name(&metadata, &workloads.known(&metadata));
        if name.object.template_version().is_some() {
            return found.get_mut(&name).into_iter().for_each(|it| add_injected(&mut it.workload, &spec));
        }
        let mut workload = workload(name.clone(), &spec);
        workload.constraints.unpatchable = match name.object.kind.as_str() {
            "Pod" => (metadata.name.as_ref() != Some(&name.object.name)).then_some(Note::Unnamed),
            kind => Some(Note::Managed(kind.to_owned())),
        };
        let labels = vec![metadata.labels.unwrap_or_default()];
        let workload = &mut found.entry(name).or_insert(Found { workload, pod: spec, labels }).workload;
        workload.replicas += u64::from(!["Succeeded", "Failed"].contains(&&*status.phase));
        workload.is_batch = workload.replicas == 0;
    })
}

fn add_injected(workload: &mut Workload, pod: &PodSpec) {
    for container in pod.containers() {
        if workload.containers.iter().all(|own| own.name != container.name) {
            let index = if container.role.is_some() { 0 } else { workload.containers.len() };
            workload.containers.insert(index, Container { is_injected: true, ..container });
        }
    }
}
