//! The monitor that a set makes for a pod, and the change that brings an existing one in line.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_api::set::{KEPT_SINCE_ANNOTATION, SET_UID_LABEL, StoredSet};
use podmonitor_api::settings::quantity;
use podmonitor_api::{
    PodMonitor, PodMonitorSpec, ReclaimPolicy, StorageSpec, StoredMonitor, Template, names,
};

use crate::metadata::{Metadata, managed_metadata, owned_by, strings};

pub fn kept_since(monitor: &StoredMonitor) -> Option<Timestamp> {
    monitor.annotation(KEPT_SINCE_ANNOTATION)?.parse().ok()
}

/// Two sets choose the same name for a pod's monitor, so when they race, only one of them makes it.
pub fn create(
    pod: &str,
    set: &StoredSet,
    template: &Template,
    all: &[Arc<StoredMonitor>],
) -> Option<Box<PodMonitor>> {
    let holder = |name: &str| all.iter().find(|monitor| monitor.name() == name);
    let name = match holder(pod) {
        None => pod.to_owned(),
        // The set is reconciled again when that monitor is gone.
        Some(holder) if holder.is_terminating() => return None,
        Some(_) => Some(names::with_hash(pod, pod, 253)).filter(|name| holder(name).is_none())?,
    };
    let spec = PodMonitorSpec { pod_name: pod.to_owned(), pod_namespace: None, template: for_new(template) };
    let mut monitor =
        PodMonitor { metadata: managed_metadata(set.namespace_name(), &name), spec, status: None };
    monitor.metadata.owner_references = Some(owned_by(set).into_iter().collect());
    label(&mut monitor, set);
    Some(Box::new(monitor))
}

pub fn update(
    monitor: &StoredMonitor,
    set: &StoredSet,
    template: &Template,
    kept_since: Option<Timestamp>,
    suspend: bool,
) -> Option<Box<PodMonitor>> {
    let spec = monitor.spec.as_ref().ok()?;
    let mut wanted = PodMonitor { metadata: monitor.metadata.clone(), spec: spec.clone(), status: None };
    wanted.spec.template = for_existing(template, &spec.template);
    if suspend {
        wanted.spec.template.suspend = Some(true);
    }
    label(&mut wanted, set);
    match kept_since {
        Some(since) => wanted.annotations_mut().insert(KEPT_SINCE_ANNOTATION.to_owned(), since.to_string()),
        None => wanted.annotations_mut().remove(KEPT_SINCE_ANNOTATION),
    };
    let is_same = (&wanted.spec, wanted.labels(), wanted.annotations())
        == (spec, monitor.labels(), monitor.annotations());
    (!is_same).then(|| Box::new(wanted))
}

fn label(monitor: &mut PodMonitor, set: &StoredSet) {
    let uid = set.uid().unwrap_or_default();
    monitor.labels_mut().extend(strings([(names::MANAGED_BY_LABEL, names::OPERATOR), (SET_UID_LABEL, &uid)]));
}

fn for_new(template: &Template) -> Template {
    let mut spec = template.clone();
    if let Some(storage) = &mut spec.storage {
        // Claims default to Delete, or each run of a CronJob would leave one behind.
        let default = if storage.size.is_some() { ReclaimPolicy::Delete } else { ReclaimPolicy::Retain };
        storage.reclaim_policy.get_or_insert(default);
    }
    spec
}

/// What the API server would refuse to change stays as it is.
fn for_existing(template: &Template, existing: &Template) -> Template {
    let spec = for_new(template);
    let mut storage = existing.storage.clone();
    if let Some(old @ StorageSpec { size: Some(_), .. }) = &mut storage
        && let Some(new @ StorageSpec { size: Some(_), .. }) = &spec.storage
    {
        old.size = new.size.iter().chain(&old.size).max_by_key(|size| quantity(&size.0)).cloned();
        old.reclaim_policy = new.reclaim_policy;
    }
    Template { storage, ..spec }
}
