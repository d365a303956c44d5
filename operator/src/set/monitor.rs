//! The monitor that a set makes for a pod, and the change that brings an existing one in line.

use jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use podmonitor_api::set::{KEPT_SINCE_ANNOTATION, SET_UID_LABEL, SetSettings, StoredSet};
use podmonitor_api::{PodMonitor, PodMonitorSpec, StoredMonitor, names};

use super::observed::Observed;
use super::template;
use crate::metadata::{Metadata, owned_by};

/// Two sets choose the same name for a pod's monitor, so when they race, only one of them makes it.
pub fn create(pod: &str, settings: &SetSettings, observed: &Observed<'_>) -> Option<Box<PodMonitor>> {
    let holder = |name: &str| observed.monitors.iter().find(|monitor| monitor.name() == name);
    let name = match holder(pod) {
        None => pod.to_owned(),
        // The set is reconciled again when that monitor is gone.
        Some(holder) if holder.is_terminating() => return None,
        Some(_) => Some(names::with_hash(pod, pod, 253)).filter(|name| holder(name).is_none())?,
    };
    let spec = PodMonitorSpec {
        pod_name: pod.to_owned(),
        pod_namespace: None,
        template: template::for_new(&settings.template),
    };
    let mut monitor = PodMonitor::new(&name, spec);
    monitor.metadata.owner_references = Some(owned_by(observed.set).into_iter().collect());
    label(monitor.meta_mut(), observed.set);
    Some(Box::new(monitor))
}

pub fn update(
    monitor: &StoredMonitor,
    spec: &PodMonitorSpec,
    settings: &SetSettings,
    set: &StoredSet,
    kept_since: Option<Timestamp>,
    suspend: bool,
) -> Option<Box<PodMonitor>> {
    let template = template::for_existing(&settings.template, &spec.template);
    let mut wanted = PodMonitor {
        metadata: monitor.metadata.clone(),
        spec: PodMonitorSpec { template, ..spec.clone() },
        status: None,
    };
    if suspend {
        wanted.spec.template.suspend = Some(true);
    }
    label(wanted.meta_mut(), set);
    wanted.annotations_mut().remove(KEPT_SINCE_ANNOTATION);
    wanted
        .annotations_mut()
        .extend(kept_since.map(|since| (KEPT_SINCE_ANNOTATION.to_owned(), since.to_string())));
    let is_same = (&wanted.spec, wanted.labels(), wanted.annotations())
        == (spec, monitor.labels(), monitor.annotations());
    (!is_same).then(|| Box::new(wanted))
}

fn label(metadata: &mut ObjectMeta, set: &StoredSet) {
    let labels = metadata.labels.get_or_insert_default();
    labels.insert(names::MANAGED_BY_LABEL.to_owned(), names::OPERATOR.to_owned());
    labels.insert(SET_UID_LABEL.to_owned(), set.uid().unwrap_or_default());
}
