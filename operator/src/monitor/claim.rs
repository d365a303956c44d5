//! The PersistentVolumeClaim that the operator makes for a monitor.
//!
//! With `reclaimPolicy: Delete` the monitor owns it, and the garbage collector deletes it. The operator itself
//! never deletes a claim, so no stale view of its own can.

use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_api::set::PodMonitorSet;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_api::{ReclaimPolicy, Scalar, StoredMonitor, names};
use podmonitor_client::quantity;
use podmonitor_recording::Target;
use serde_json::{Value, json};

use super::observed::{NameHolder, Observed};
use super::pod;
use crate::annotations::STORAGE;
use crate::args::Collectors;
use crate::children::{Claim, CollectorPod};
use crate::metadata::{Metadata, managed_metadata, owned_by, strings};

/// The size if a claim has to be made again, and came from a `--default-storage-size` that has since been removed.
const FALLBACK_SIZE: &str = "1Gi";

/// The spec's storage, or else the operator's default as it was when the monitor was new.
pub fn storage(
    settings: &Settings,
    monitor: &StoredMonitor,
    pod: Option<&CollectorPod>,
    collectors: &Collectors,
) -> Option<Storage> {
    let so_far = pod.and_then(|pod| pod.annotation(STORAGE)).or(monitor.status.storage.as_deref());
    let default = collectors.default_storage_size.clone();
    let size = match so_far {
        None => default,
        Some(pod::EMPTY_DIR) => None,
        Some(_) => Some(default.unwrap_or(FALLBACK_SIZE.into())),
    };
    // A set's claims are deleted by default, as are those that its template asks for.
    let reclaim = if monitor.owner::<PodMonitorSet>().is_some() {
        ReclaimPolicy::Delete
    } else {
        ReclaimPolicy::Retain
    };
    settings.storage.clone().or(size.map(|size| Storage::Made { size, class: None, reclaim }))
}

pub fn holder(claim: &Claim, monitor: &StoredMonitor, target: &Target) -> NameHolder {
    let is_for_us = claim.is_managed()
        && claim.annotation(names::MONITOR_ANNOTATION) == Some(monitor.name())
        && claim.annotation(names::TARGET_ANNOTATION) == Some(&target.to_string());
    // If an earlier monitor of this name owns it, the garbage collector is about to delete it.
    let will_be_deleted =
        claim.is_terminating() || claim.monitor().is_some_and(|owner| owner.uid != monitor.uid());
    match (is_for_us, will_be_deleted) {
        (true, false) => NameHolder::ThisMonitor,
        (true, true) => NameHolder::Terminating,
        (false, _) => NameHolder::Other,
    }
}

pub fn manifest(
    observed: &Observed<'_>,
    name: &str,
    size: &Scalar,
    class: Option<&str>,
    reclaim: ReclaimPolicy,
) -> PersistentVolumeClaim {
    let (monitor, collectors) = (observed.monitor, &observed.config.collectors);
    let mut metadata = managed_metadata(name);
    metadata.labels.get_or_insert_default().extend(strings([(names::MONITOR_UID_LABEL, monitor.uid())]));
    metadata.annotations = Some(strings([
        (names::MONITOR_ANNOTATION, monitor.name()),
        (names::TARGET_ANNOTATION, &observed.target.to_string()),
        (names::IMAGE_ANNOTATION, &collectors.image),
        (names::PULL_SECRETS_ANNOTATION, &collectors.pull_secrets.join(",")),
    ]));
    metadata.owner_references =
        owned_by(monitor).filter(|_| reclaim == ReclaimPolicy::Delete).map(|it| vec![it]);
    let requests = Some([("storage".to_owned(), Quantity(size.0.clone()))].into());
    let spec = PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".into()]),
        storage_class_name: class.map(str::to_owned),
        resources: Some(VolumeResourceRequirements { requests, limits: None }),
        ..PersistentVolumeClaimSpec::default()
    };
    PersistentVolumeClaim { metadata, spec: Some(spec), status: None }
}

/// The patch that makes the claim's owner agree with the policy. Only the monitor that made it may own it.
pub fn ownership(claim: &Claim, monitor: &StoredMonitor, reclaim: ReclaimPolicy) -> Option<Value> {
    let should_own =
        reclaim == ReclaimPolicy::Delete && claim.label(names::MONITOR_UID_LABEL) == Some(monitor.uid());
    let change = match (should_own, claim.monitor()) {
        (true, None) => json!(owned_by(monitor)),
        (false, Some(owner)) => json!({"$patch": "delete", "uid": owner.uid}),
        _ => return None,
    };
    Some(json!({"metadata": {"ownerReferences": [change]}}))
}

pub fn growth(claim: &Claim, size: &Scalar) -> Option<Value> {
    (quantity(&size.0) > claim.size().and_then(quantity))
        .then(|| json!({"spec": {"resources": {"requests": {"storage": size}}}}))
}
