//! `(labelled workloads, sets) -> actions`. Pure.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::GroupVersionKind;
use podmonitor_api::names;
use podmonitor_api::set::StoredSet;
use serde_json::{Value, json};

use super::kinds::Workloads;
use crate::metadata::Metadata;
use crate::set::RELEASED;

/// On a set that a label made: its workload, as `GROUP/KIND/NAME`. The spec is the user's to edit.
const WORKLOAD: &str = "lsalab.nthu/workload";

#[derive(Debug)]
pub enum Step {
    Create { namespace: String, manifest: Value, wanted_name: String },
    SetReleased(Arc<StoredSet>, bool),
}

pub fn plan(labelled: &[(GroupVersionKind, Workloads)], sets: &[Arc<StoredSet>]) -> Vec<Step> {
    let (mut steps, mut served, mut taken) = (Vec::new(), HashSet::new(), HashSet::new());
    for set in sets {
        let namespace = set.namespace().unwrap_or_default();
        taken.insert((namespace.clone(), set.name_any()));
        let Some(workload) = set.annotation(WORKLOAD).filter(|_| set.is_ours()) else { continue };
        let (kind, name) = workload.rsplit_once('/').unwrap_or_default();
        let is_labelled = match labelled
            .iter()
            .find(|(watched, _)| format!("{}/{}", watched.group, watched.kind) == kind)
        {
            Some((_, known)) => {
                known.as_ref().map(|known| known.contains(&(namespace.clone(), name.to_owned())))
            }
            None => Some(false),
        };
        if let Some(is_labelled) =
            is_labelled.filter(|is_labelled| *is_labelled == set.annotation(RELEASED).is_some())
        {
            steps.push(Step::SetReleased(Arc::clone(set), !is_labelled));
        }
        served.insert((namespace, workload.to_owned()));
    }
    for (kind, workloads) in labelled {
        for (namespace, name) in workloads.iter().flatten() {
            let workload = format!("{}/{}/{name}", kind.group, kind.kind);
            if served.contains(&(namespace.clone(), workload.clone())) {
                continue;
            }
            let with_kind = format!("{name}-{}", kind.kind.to_lowercase());
            let mut candidates =
                [name.clone(), with_kind.clone(), names::with_hash(&with_kind, &workload, 253)].into_iter();
            let Some(free) = candidates
                .find(|name| names::is_subdomain(name) && taken.insert((namespace.clone(), name.clone())))
            else {
                continue;
            };
            let manifest = json!({
                "apiVersion": "lsalab.nthu/v1",
                "kind": "PodMonitorSet",
                "metadata": {"name": free, "labels": {names::MANAGED_BY_LABEL: names::OPERATOR}, "annotations": {WORKLOAD: workload}},
                "spec": {"targetRef": {"apiVersion": kind.api_version(), "kind": kind.kind, "name": name}},
            });
            steps.push(Step::Create { namespace: namespace.clone(), manifest, wanted_name: name.clone() });
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_released_only_once_its_workload_is_known_to_be_gone() {
        let job = |workloads: Workloads| [(GroupVersionKind::gvk("batch", "v1", "Job"), workloads)];
        let labelled = job(Some([("shop".to_owned(), "build".to_owned())].into()));
        let [Step::Create { manifest, .. }] = &mut plan(&labelled, &[])[..] else { panic!() };
        manifest["metadata"]["namespace"] = json!("shop");
        let sets = [Arc::new(serde_json::from_value(manifest.take()).unwrap())];
        assert!(plan(&labelled, &sets).is_empty() && plan(&job(None), &sets).is_empty());
        assert!(matches!(plan(&job(Some([].into())), &sets)[..], [Step::SetReleased(_, true)]));
    }
}
