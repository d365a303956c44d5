//! Decides which sets to create for labelled workloads, and which to release. It does no I/O.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{GroupVersionKind, ObjectMeta};
use podmonitor_api::names;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, StoredSet, TargetRef};

use super::workloads::Workloads;
use crate::annotations::{RELEASED, WORKLOAD};
use crate::metadata::{Metadata, managed_metadata, strings};

#[derive(Debug)]
pub enum Step {
    Create { set: Box<PodMonitorSet>, wanted_name: String },
    SetReleased(Arc<StoredSet>, bool),
}

pub fn plan(labelled: &[(GroupVersionKind, Workloads)], sets: &[Arc<StoredSet>]) -> Vec<Step> {
    let (mut steps, mut served, mut taken) = (Vec::new(), HashSet::new(), HashSet::new());
    for set in sets {
        let namespace = set.namespace().unwrap_or_default();
        taken.insert((namespace.clone(), set.name_any()));
        let Some(workload) = set.annotation(WORKLOAD).filter(|_| set.is_managed()) else { continue };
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
            let target =
                TargetRef { api_version: kind.api_version(), kind: kind.kind.clone(), name: name.clone() };
            let spec = PodMonitorSetSpec { target_ref: Some(target), ..PodMonitorSetSpec::default() };
            let (namespace, annotations) = (Some(namespace.clone()), Some(strings([(WORKLOAD, &workload)])));
            let metadata = ObjectMeta { namespace, annotations, ..managed_metadata(&free) };
            let set = Box::new(PodMonitorSet { metadata, spec, status: None });
            steps.push(Step::Create { set, wanted_name: name.clone() });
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
        let [Step::Create { set, .. }] = &plan(&labelled, &[])[..] else { panic!() };
        let sets = [Arc::new(serde_json::from_value(serde_json::json!(set)).unwrap())];
        assert!(plan(&labelled, &sets).is_empty() && plan(&job(None), &sets).is_empty());
        assert!(matches!(plan(&job(Some([].into())), &sets)[..], [Step::SetReleased(_, true)]));
    }
}
