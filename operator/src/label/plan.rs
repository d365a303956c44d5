//! Decides which sets to create for labelled workloads, and which to release. It does no I/O.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;
use podmonitor_api::names;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, StoredSet, TargetRef};
use serde_json::{Value, json};

use super::workloads::Workloads;
use crate::annotations::{RELEASED, WORKLOAD};
use crate::metadata::{Metadata, managed_metadata, strings};

#[derive(Debug)]
pub enum Step {
    Create { set: Value, wanted_name: String },
    SetReleased(Arc<StoredSet>, bool),
}

pub fn plan(labelled: &[Workloads], sets: &[Arc<StoredSet>]) -> Vec<Step> {
    let (mut steps, mut served, mut taken) = (Vec::new(), HashSet::new(), HashSet::new());
    for set in sets {
        let namespace = set.namespace().unwrap_or_default();
        taken.insert((namespace.clone(), set.name_any()));
        let Some(workload) = set.annotation(WORKLOAD).filter(|_| set.is_managed()) else { continue };
        let (kind, name) = workload.rsplit_once('/').unwrap_or_default();
        let is_labelled =
            match labelled.iter().find(|it| format!("{}/{}", it.kind.group, it.kind.kind) == kind) {
                Some(it) => {
                    it.names.lock().as_ref().map(|all| all.contains(&(namespace.clone(), name.to_owned())))
                }
                None => Some(false),
            };
        let is_released = set.annotation(RELEASED).is_some();
        if is_labelled == Some(is_released) {
            steps.push(Step::SetReleased(Arc::clone(set), !is_released));
        }
        served.insert((namespace, workload.to_owned()));
    }
    for Workloads { kind, names: workloads } in labelled {
        for (namespace, name) in workloads.lock().iter().flatten() {
            let workload = format!("{}/{}/{name}", kind.group, kind.kind);
            if served.contains(&(namespace.clone(), workload.clone())) {
                continue;
            }
            let with_kind = format!("{name}-{}", kind.kind.to_lowercase());
            let candidates = [name.clone(), with_kind.clone(), names::with_hash(&with_kind, &workload, 253)];
            let take = |name: &&String| {
                names::is_subdomain(name) && taken.insert((namespace.clone(), (*name).clone()))
            };
            let Some(free) = candidates.iter().find(take) else { continue };
            let target =
                TargetRef { api_version: kind.api_version(), kind: kind.kind.clone(), name: name.clone() };
            let spec = PodMonitorSetSpec { target_ref: Some(target), ..PodMonitorSetSpec::default() };
            let mut metadata = managed_metadata(namespace, free);
            metadata.annotations = Some(strings([(WORKLOAD, &workload)]));
            let set = json!(PodMonitorSet { metadata, spec, status: None });
            steps.push(Step::Create { set, wanted_name: name.clone() });
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use kube::api::GroupVersionKind;

    use super::*;
    use crate::label::workloads::Names;

    #[test]
    fn a_set_is_released_only_once_its_workload_is_known_to_be_gone() {
        let job = |names: Names| {
            [Workloads { kind: GroupVersionKind::gvk("batch", "v1", "Job"), names: names.into() }]
        };
        let labelled = job(Some([("shop".to_owned(), "build".to_owned())].into()));
        let [Step::Create { set, .. }] = &plan(&labelled, &[])[..] else { panic!() };
        let sets = [Arc::new(serde_json::from_value(set.clone()).unwrap())];
        assert!(plan(&labelled, &sets).is_empty() && plan(&job(None), &sets).is_empty());
        assert!(matches!(plan(&job(Some([].into())), &sets)[..], [Step::SetReleased(_, true)]));
    }
}
