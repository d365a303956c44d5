//! Reads how the workloads are now. It lists each kind once.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Container, Note, Tool, Workload};
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::pod::Spec as PodSpec;
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::KINDS_WITH_TEMPLATE;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::constraints::Constraints;
use super::{containers, manager};
use crate::objects::{Kind, Objects};

const REPLICA_SETS: Kind = ("apps/v1", "ReplicaSet");
const JOBS: Kind = ("batch/v1", "Job");
const NOT_OF_A_DEPLOYMENT: &str = "!pod-template-hash";
/// It spares the API server most of the pods that have a template.
const NOT_OF_A_TEMPLATE: &str =
    "!pod-template-hash,!controller-revision-hash,!batch.kubernetes.io/controller-uid";

pub struct Found {
    pub workload: Workload,
    pub images: Vec<String>,
    /// Its own, and its pods'.
    pub labels: Vec<BTreeMap<String, String>>,
    /// Whether any pod was made from its present template. `None` if its status cannot tell.
    has_rolled_out: Option<bool>,
    newest_pod: Option<Time>,
}

/// Any of [`KINDS_WITH_TEMPLATE`], a Job's template, or a pod's.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Object<S> {
    metadata: ObjectMeta,
    spec: S,
    status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "parallelism")]
    replicas: Option<u64>,
    #[serde(alias = "updateStrategy")]
    strategy: Value,
    template: Object<PodSpec>,
    job_template: Option<Box<Object<Spec>>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: Option<u64>,
    observed_generation: Option<i64>,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: u64,
    phase: String,
}

/// `used` are the workloads that have a history, with the containers that were seen.
pub fn find(
    objects: &Objects<'_>,
    used: &BTreeMap<WorkloadName, Workload>,
) -> Result<BTreeMap<WorkloadName, Found>> {
    let constraints = Constraints::read(objects)?;
    let mut found = BTreeMap::new();
    for kind in KINDS_WITH_TEMPLATE {
        objects.list(kind, if kind == REPLICA_SETS { NOT_OF_A_DEPLOYMENT } else { "" }, |object| {
            found.extend(of_template(&constraints, kind, object).map(|it| (it.workload.name.clone(), it)));
        })?;
    }
    let lacks = |(name, used): (&WorkloadName, &Workload)| match found.get(name) {
        Some(Found { workload, .. }) => used.containers.iter().any(|seen| {
            workload
                .containers
                .iter()
                .find(|own| own.name == seen.name)
                .is_none_or(|own| lacks_version(own, seen))
        }),
        None => is_of_other_kind(name),
    };
    let labels = if used.iter().any(lacks) { "" } else { NOT_OF_A_TEMPLATE };

    // Another operator's kind may own ReplicaSets or Jobs, whose names say nothing of it.
    let owners = Workloads::default();
    let loss = "left out injected containers and workloads without a template";
    for kind in [REPLICA_SETS, JOBS].into_iter().filter(|_| used.keys().any(is_of_other_kind)) {
        if !objects.list_or_warn(kind, "", loss, |it: Object<IgnoredAny>| owners.add(&it.metadata))? {
            return Ok(found);
        }
    }
    objects
        .list_or_warn(("v1", "Pod"), labels, loss, |pod| add_pod(&mut found, &constraints, &owners, pod))?;
    Ok(found)
}

/// `None` for a ReplicaSet or a Job that is a part of another workload.
fn of_template(constraints: &Constraints, kind: Kind, object: Object<Spec>) -> Option<Found> {
    let Object { metadata, spec, status } = object;
    let owner = controller_name(&metadata);
    if owner.is_some() && [REPLICA_SETS, JOBS].contains(&kind) {
        return None;
    }
    let spec = if let Some(job) = spec.job_template { job.spec } else { spec };
    let name = name(&metadata, &ObjectName::new(kind.0, kind.1, metadata.name.as_deref()?));
    let mut workload = constraints.workload(&name, owner.as_ref(), &spec.template.spec);
    workload.replicas = spec.replicas.or(status.desired_number_scheduled).unwrap_or(1);
    workload.constraints.must_surge = must_surge(&spec.strategy, workload.replicas);
    workload.constraints.manager = manager::of(&metadata);
    let is_updated = |seen| Some(seen) >= metadata.generation && status.updated_replicas > 0;
    let has_rolled_out = status.observed_generation.map(is_updated);
    let labels = [metadata.labels, spec.template.metadata.labels].map(Option::unwrap_or_default).into();
    Some(Found { workload, images: images(&spec.template.spec), labels, has_rolled_out, newest_pod: None })
}

fn must_surge(strategy: &Value, replicas: u64) -> bool {
    let unavailable = &strategy["rollingUpdate"]["maxUnavailable"];
    let percent = unavailable.as_str().and_then(|share| share.trim_end_matches('%').parse().ok());
    // A Deployment rounds a percentage down.
    *unavailable == 0 || percent.is_some_and(|percent| replicas.saturating_mul(percent) < 100)
}

/// Adds a workload that has no template, or the containers that a template does not have.
fn add_pod(
    found: &mut BTreeMap<WorkloadName, Found>,
    constraints: &Constraints,
    owners: &Workloads,
    Object { metadata, spec, status }: Object<PodSpec>,
) {
    let name = name(&metadata, &owners.known(&metadata));
    if name.object.template_version().is_some() {
        if let Some(found) = found.get_mut(&name) {
            add_injected(&mut found.workload, &spec);
            found.take_versions(metadata.creation_timestamp, &spec);
        }
        return;
    }
    let Found { workload, .. } = found.entry(name).or_insert_with_key(|name| {
        let mut workload = constraints.workload(name, None, &spec);
        let is_pod = name.object.kind == "Pod";
        let is_unnamed = is_pod && metadata.name.as_ref() != Some(&name.object.name);
        workload.constraints.unpatchable = is_unnamed.then_some(Note::Unnamed);
        workload.constraints.manager = if is_pod {
            manager::of(&metadata).filter(|it| it.tool != Tool::Operator)
        } else {
            Some(manager::owned_by(name.object.clone()))
        };
        let labels = vec![metadata.labels.unwrap_or_default()];
        Found { workload, images: images(&spec), labels, has_rolled_out: None, newest_pod: None }
    });
    workload.replicas += u64::from(!["Succeeded", "Failed"].contains(&&*status.phase));
    workload.is_batch = workload.replicas == 0;
}

/// Whether its profile knows versions, and not this one.
fn lacks_version(own: &Container, seen: &Container) -> bool {
    let known = &seen.history.versions;
    seen.version.is_none() && !known.is_empty() && known.iter().all(|it| Some(&it.id) != own.version.as_ref())
}

impl Found {
    /// A webhook may add variables to each pod, so that the template's own version is never seen. The version of its
    /// newest pod then stands for it.
    fn take_versions(&mut self, created: Option<Time>, pod: &PodSpec) {
        let has_its_images = || self.images.iter().all(|image| images(pod).contains(image));
        if created < self.newest_pod || !self.has_rolled_out.unwrap_or_else(has_its_images) {
            return;
        }
        self.newest_pod = created;
        for (of_pod, _) in pod.containers() {
            if let Some(own) = self.workload.containers.iter_mut().find(|own| own.name == of_pod.name) {
                own.version = Some(of_pod.version());
            }
        }
    }
}

fn add_injected(workload: &mut Workload, pod: &PodSpec) {
    for container in containers::of(pod) {
        if !has(workload, &container) {
            let index = if container.role.is_some() { 0 } else { workload.containers.len() };
            workload.containers.insert(index, Container { is_injected: true, ..container });
            workload.apply_defaults();
        }
    }
}

fn has(workload: &Workload, container: &Container) -> bool {
    workload.containers.iter().any(|own| own.name == container.name)
}

fn is_of_other_kind(name: &WorkloadName) -> bool {
    name.object.template_version().is_none() && name.object.kind != "Pod"
}

fn name(metadata: &ObjectMeta, object: &ObjectName) -> WorkloadName {
    WorkloadName::new(metadata.namespace.as_deref().unwrap_or_default(), object)
}

fn images(pod: &PodSpec) -> Vec<String> {
    containers::lasting(pod).map(|(it, _)| it.image.clone()).filter(|it| !it.is_empty()).collect()
}
