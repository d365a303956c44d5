//! Reads how the workloads are now. It lists each kind once, and pods only if something has no template.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use kube::api::ObjectMeta;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Container, Note, Workload};
use podmonitor_client::explain;
use podmonitor_collector::describe;
use podmonitor_collector::pod::Pod;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::evidence::Used;
use super::list::{Collection, Scope};
use super::pod_spec::PodSpec;

const REPLICA_SETS: Collection = ("apps/v1", "replicasets");
const JOBS: Collection = ("batch/v1", "jobs");
/// The kinds that have a pod template.
pub const KINDS: [(&str, Collection); 7] = [
    ("Deployment", ("apps/v1", "deployments")),
    ("StatefulSet", ("apps/v1", "statefulsets")),
    ("DaemonSet", ("apps/v1", "daemonsets")),
    ("ReplicaSet", REPLICA_SETS),
    ("ReplicationController", ("v1", "replicationcontrollers")),
    ("Job", JOBS),
    ("CronJob", ("batch/v1", "cronjobs")),
];

pub struct Found {
    pub workload: Workload,
    /// Its own, and its pods'.
    pub labels: Vec<BTreeMap<String, String>>,
}

/// Any of [`KINDS`], a Job's template, or a pod's.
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
    replicas: Option<u64>,
    template: Object<PodSpec>,
    job_template: Option<Box<Object<Spec>>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: Option<u64>,
    phase: String,
}

pub fn find(
    scope: &Scope<'_>,
    used: &BTreeMap<WorkloadName, Used>,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<WorkloadName, Found>> {
    let mut found = BTreeMap::new();
    for (kind, collection) in
        KINDS.into_iter().filter(|(kind, _)| used.keys().any(|it| it.kind.as_deref() == Some(kind)))
    {
        scope.list(collection, |Object::<Spec> { metadata, spec, status }| {
            let name = name(&metadata, kind, metadata.name.as_deref().unwrap_or_default());
            let replicas = spec.replicas.or(status.desired_number_scheduled).unwrap_or(1);
            let template = spec.job_template.map_or(spec.template, |job| job.spec.template);
            if used.contains_key(&name) {
                let workload = Workload { replicas, ..workload(&name, &template.spec) };
                let labels =
                    [metadata.labels, template.metadata.labels].map(Option::unwrap_or_default).into();
                found.insert(name, Found { workload, labels });
            }
        })?;
    }
    let lacks = |(name, used): (&WorkloadName, &Used)| match found.get(name) {
        Some(Found { workload, .. }) => {
            used.containers().iter().any(|it| workload.containers.iter().all(|own| own.name != *it))
        }
        None => !has_template(name),
    };
    if used.iter().any(lacks) {
        let outcome = add_pods(scope, used, &mut found)?;
        warnings.extend(outcome.err().map(|error| {
            format!("left out injected containers and workloads without a template: {}", explain(&error))
        }));
    }
    Ok(found)
}

fn has_template(name: &WorkloadName) -> bool {
    KINDS.iter().any(|(kind, _)| name.kind.as_deref() == Some(kind))
}

fn name(metadata: &ObjectMeta, kind: &str, name: &str) -> WorkloadName {
    WorkloadName {
        namespace: metadata.namespace.clone().unwrap_or_default(),
        name: name.to_owned(),
        kind: Some(kind.to_owned()),
    }
}

fn workload(name: &WorkloadName, spec: &PodSpec) -> Workload {
    Workload { containers: spec.containers(), pod: spec.own_values(), ..without_values(name, Vec::new()) }
}

pub fn without_values(name: &WorkloadName, containers: Vec<&str>) -> Workload {
    let containers =
        containers.into_iter().map(|name| Container { name: name.to_owned(), ..Container::default() });
    let is_batch = matches!(name.kind.as_deref(), Some("Job" | "CronJob"));
    Workload { name: name.clone(), is_batch, containers: containers.collect(), ..Workload::default() }
}

/// Adds the workloads that have no template, and the containers that their templates do not have.
fn add_pods(
    scope: &Scope<'_>,
    used: &BTreeMap<WorkloadName, Used>,
    found: &mut BTreeMap<WorkloadName, Found>,
) -> Result<kube::Result<()>> {
    // Another operator's kind may own ReplicaSets or Jobs, whose names say nothing of it.
    let (mut owners, has_other_kinds) =
        (HashMap::new(), used.keys().any(|it| !has_template(it) && it.kind.as_deref() != Some("Pod")));
    for collection in [REPLICA_SETS, JOBS].into_iter().filter(|_| has_other_kinds) {
        let listed = scope.try_list(collection, |Object::<IgnoredAny> { metadata, .. }| {
            let owner = metadata.owner_references.iter().flatten().find(|it| it.controller == Some(true));
            owners.extend(metadata.uid.clone().zip(owner.map(|it| name(&metadata, &it.kind, &it.name))));
        })?;
        if listed.is_err() {
            return Ok(listed);
        }
    }
    scope.try_list(("v1", "pods"), |Object::<PodSpec> { metadata, spec, status }| {
        let pod = Pod { metadata, ..Pod::default() };
        let by_name = describe::workload(&pod);
        let through_owner = pod.controller().and_then(|owner| owners.get(&owner.uid).cloned());
        let name = through_owner.unwrap_or_else(|| name(&pod.metadata, &by_name.kind, &by_name.name));
        if has_template(&name) {
            found.get_mut(&name).into_iter().for_each(|it| add_injected(&mut it.workload, &spec));
        } else if used.contains_key(&name) {
            let unpatchable = match name.kind.as_deref() {
                Some("Pod") => (pod.metadata.name.as_ref() != Some(&name.name)).then_some(Note::Unnamed),
                kind => Some(Note::OtherKind(kind.unwrap_or_default().to_owned())),
            };
            let (new, labels) = (
                Workload { unpatchable, ..workload(&name, &spec) },
                vec![pod.metadata.labels.unwrap_or_default()],
            );
            let workload = &mut found.entry(name).or_insert(Found { workload: new, labels }).workload;
            workload.replicas += u64::from(!["Succeeded", "Failed"].contains(&&*status.phase));
            workload.is_batch = workload.replicas == 0;
        }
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
