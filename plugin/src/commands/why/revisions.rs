//! Whether the deaths began with a new image or new limits. A workload's earlier revisions tell, since an incident
//! knows only how the container was when it died.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::{ControllerRevision, ReplicaSet};
use k8s_openapi::api::core::v1::PodSpec;
use kube::api::{ListParams, ObjectMeta};
use podmonitor_analysis::wording::duration;
use podmonitor_client::Namespaced;
use podmonitor_recording::time::elapsed;

use super::answer::{Group, MOST_EXPLAINED};
use super::history::{self, Settings};
use super::incidents::Incident;
use super::inquiry::Inquiry;

struct Revision {
    metadata: ObjectMeta,
    number: i64,
    pod: PodSpec,
}

pub fn add(inquiry: &Inquiry<'_>, groups: &mut [Group<'_>]) -> Result<()> {
    let firsts = || groups.iter().take(MOST_EXPLAINED).filter_map(|group| group.first_incident);
    let has = |kinds: &[&str]| firsts().any(|it| kinds.contains(&&*it.spec.workload.kind));
    let mut revisions = Vec::new();
    if has(&["Deployment"]) {
        revisions.extend(list(inquiry)?.into_iter().filter_map(of_replica_set));
    }
    if has(&["StatefulSet", "DaemonSet"]) {
        revisions.extend(list(inquiry)?.into_iter().filter_map(of_controller_revision));
    }
    revisions.sort_by_key(|revision| revision.number);
    for group in groups.iter_mut().take(MOST_EXPLAINED) {
        group.history.extend(group.first_incident.and_then(|first| beginning(first, &revisions)));
    }
    Ok(())
}

fn list<K: Namespaced>(inquiry: &Inquiry<'_>) -> Result<Vec<K>> {
    Ok(inquiry.cluster.wait(inquiry.api().list(&ListParams::default()))?.into_iter().flatten().collect())
}

fn of_replica_set(set: ReplicaSet) -> Option<Revision> {
    let number = set.metadata.annotations.as_ref()?.get("deployment.kubernetes.io/revision")?.parse().ok()?;
    Some(Revision { number, pod: set.spec?.template?.spec?, metadata: set.metadata })
}

fn of_controller_revision(revision: ControllerRevision) -> Option<Revision> {
    let pod = serde_json::from_value(revision.data?.0.pointer_mut("/spec/template/spec")?.take()).ok()?;
    Some(Revision { number: revision.revision, pod, metadata: revision.metadata })
}

fn beginning(first: &Incident, all: &[Revision]) -> Option<String> {
    let (spec, time) = (&first.spec, first.death.time);
    let is_own = |it: &&Revision| {
        let mut owners = it.metadata.owner_references.iter().flatten();
        owners.any(|owner| owner.kind == spec.workload.kind && owner.name == spec.workload.name)
            && it.metadata.namespace.as_ref() == Some(&first.death.key.namespace)
            && it.created() <= time
    };
    let own: Vec<_> = all.iter().filter(is_own).collect();
    // In a rollout, the pod that died need not be of the newest revision.
    let index =
        own.iter().rposition(|it| match spec.owner.as_ref().filter(|owner| owner.kind == "ReplicaSet") {
            Some(owner) => it.metadata.name.as_ref() == Some(&owner.name),
            None => it.settings(&spec.container) == Some(history::settings(spec)),
        })?;
    let (revision, before) = (own[index], own[index.checked_sub(1)?]);
    // A rollback gives an old revision a new number, and leaves no time of when that was.
    if revision.created() < before.created() {
        return None;
    }
    let change = match before.settings(&spec.container) {
        None => "added this container".to_owned(),
        Some(old) => {
            let changed = history::changes(&old, &revision.settings(&spec.container)?);
            format!("changed {}", changed.as_deref().unwrap_or("neither its image nor its limits"))
        }
    };
    let after = duration(elapsed(revision.created(), time));
    Some(format!("The first known one came {after} after revision {}, which {change}.", revision.number))
}

impl Revision {
    fn created(&self) -> Timestamp {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
    }

    fn settings(&self, container: &str) -> Option<Settings> {
        let mut containers = self.pod.containers.iter().chain(self.pod.init_containers.iter().flatten());
        let found = containers.find(|it| it.name == container)?;
        let limit = |name| Some(found.resources.as_ref()?.limits.as_ref()?.get(name)?.0.clone());
        Some([found.image.clone(), limit("memory"), limit("cpu")])
    }
}
