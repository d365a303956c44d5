//! The PersistentVolumeClaim that the operator makes for a monitor.
//!
//! With `reclaimPolicy: Delete` the monitor owns it, and the garbage collector deletes it. The operator itself
//! deletes only a claim that has never had a volume, so no stale view of its own can lose a recording.

use podmonitor_api::set::PodMonitorSet;
use podmonitor_api::settings::{Settings, Storage, quantity};
use podmonitor_api::{ReclaimPolicy, Scalar, StoredMonitor, names};
use serde_json::{Value, json};

use super::observed::{NameHolder, Observed};
use super::resources::recording_mebibytes;
use crate::args::Collectors;
use crate::children::Claim;
use crate::metadata::{Metadata, owned_by};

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

pub fn holder(claim: &Claim, monitor: &StoredMonitor) -> NameHolder {
    let is_for_us = claim.is_managed()
        && claim.annotation(names::MONITOR_ANNOTATION) == Some(monitor.name())
        && claim.annotation(names::TARGET_ANNOTATION) == Some(&monitor.target().to_string());
    // If an earlier monitor of this name owns it, the garbage collector is about to delete it.
    let will_be_deleted =
        claim.is_terminating() || claim.monitor().is_some_and(|owner| owner.uid != monitor.uid());
    match (is_for_us, will_be_deleted) {
        (true, false) => NameHolder::ThisMonitor,
        (true, true) => NameHolder::Terminating,
        (false, _) => NameHolder::Other,
    }
}

/// `None` unless the operator is to make the claim.
pub fn manifest(observed: &Observed<'_>, name: &str) -> Option<Value> {
    let Observed { monitor, collectors, settings, .. } = observed;
    let Storage::Made { size, class, reclaim } = &settings.storage else { return None };
    let owner = owned_by(*monitor).filter(|_| *reclaim == ReclaimPolicy::Delete);
    let metadata = json!({
        "namespace": monitor.namespace(),
        "name": name,
        "labels": {names::MANAGED_BY_LABEL: names::OPERATOR, names::MONITOR_UID_LABEL: monitor.uid()},
        "annotations": {
            names::MONITOR_ANNOTATION: monitor.name(),
            names::TARGET_ANNOTATION: monitor.target().to_string(),
            names::IMAGE_ANNOTATION: collectors.image,
            names::PULL_SECRETS_ANNOTATION: collectors.pull_secrets.join(","),
        },
        "ownerReferences": owner.as_slice(),
    });
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class,
        "resources": {"requests": {"storage": size}},
    });
    Some(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}))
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
