//! The PersistentVolumeClaim that the operator makes for a monitor.
//!
//! With `reclaimPolicy: Delete` the monitor owns it, and the garbage collector deletes it. The operator itself
//! deletes only a claim that has never had a volume, so no stale view of its own can lose a recording.

use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use podmonitor_api::set::PodMonitorSet;
use podmonitor_api::settings::{Settings, Storage, quantity};
use podmonitor_api::{ReclaimPolicy, Scalar, StoredMonitor, names};
use podmonitor_recording::Target;
use serde_json::{Value, json};

use super::observed::{NameHolder, Observed};
use super::resources::recording_mebibytes;
use crate::args::Collectors;
use crate::children::Claim;
use crate::metadata::{Metadata, managed_metadata, owned_by, strings};

/// The least that most clouds provide.
const DEFAULT_GIBIBYTES: u64 = 1;

/// The claim of a monitor whose spec has no storage.
pub fn default(settings: &Settings, monitor: &StoredMonitor, collectors: &Collectors) -> Storage {
    let (size, reclaim) = match collectors.default_storage_size.clone() {
        // A set's claims are deleted by default, as are those that its template asks for.
        Some(size) if monitor.owner::<PodMonitorSet>().is_some() => (size, ReclaimPolicy::Delete),
        Some(size) => (size, ReclaimPolicy::Retain),
        None => (Scalar(format!("{}Gi", gibibytes_needed(settings))), ReclaimPolicy::Delete),
    };
    Storage::Made { size, class: None, reclaim }
}

/// Whether `spec.output` asks for more than the default claim holds, which then has to grow with it.
pub fn outgrows_default(settings: &Settings, collectors: &Collectors) -> bool {
    collectors.default_storage_size.is_none() && gibibytes_needed(settings) > DEFAULT_GIBIBYTES
}

/// With a fifth more, for the file system and the collector's own log.
fn gibibytes_needed(settings: &Settings) -> u64 {
    (recording_mebibytes(settings) * 6 / 5).div_ceil(1 << 10).max(DEFAULT_GIBIBYTES)
}

pub fn is_made_by(claim: &Claim, monitor: &StoredMonitor) -> bool {
    claim.label(names::MONITOR_UID_LABEL) == Some(monitor.uid())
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
    let should_own = reclaim == ReclaimPolicy::Delete && is_made_by(claim, monitor);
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
