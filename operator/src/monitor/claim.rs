//! The claim that the operator makes for a monitor.
//!
//! With `reclaimPolicy: Delete` the monitor owns it, and the garbage collector deletes it. The operator itself
//! never deletes a claim, so no stale view of its own can.

use podmonitor_api::set::PodMonitorSet;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_api::{ReclaimPolicy, Scalar, StoredMonitor, names};
use podmonitor_client::quantity;
use podmonitor_recording::Target;
use serde_json::{Value, json};

use super::observe::{Holder, Observed};
use super::pod;
use crate::args::Collectors;
use crate::children::{Claim, CollectorPod};
use crate::metadata::{Metadata, owned_by};

/// For a claim made by a default that has since been taken away, should it need making again.
const FALLBACK_SIZE: &str = "1Gi";

/// The spec's storage, or else the operator's default as it was when the monitor was new.
pub fn storage(
    settings: &Settings,
    monitor: &StoredMonitor,
    pod: Option<&CollectorPod>,
    collectors: &Collectors,
) -> Option<Storage> {
    let so_far = pod.and_then(|pod| pod.annotation(pod::STORAGE)).or(monitor.status.storage.as_deref());
    let default = collectors.default_storage_size.clone();
    let size = match so_far {
        None => default,
        Some(pod::EMPTY_DIR) => None,
        Some(_) => Some(default.unwrap_or(FALLBACK_SIZE.into())),
    };
    // As for a claim that a set's template asks for.
    let reclaim = if monitor.owner::<PodMonitorSet>().is_some() {
        ReclaimPolicy::Delete
    } else {
        ReclaimPolicy::Retain
    };
    settings.storage.clone().or(size.map(|size| Storage::Made { size, class: None, reclaim }))
}

pub fn holder(claim: &Claim, monitor: &StoredMonitor, target: &Target) -> Holder {
    let is_for_us = claim.is_ours()
        && claim.annotation(names::MONITOR_ANNOTATION) == Some(monitor.name())
        && claim.annotation(names::TARGET_ANNOTATION) == Some(&target.to_string());
    // An owner of our name but not our UID is an earlier monitor, and the claim is about to follow it.
    let is_doomed = claim.is_leaving() || claim.monitor().is_some_and(|owner| owner.uid != monitor.uid());
    match (is_for_us, is_doomed) {
        (true, false) => Holder::Us,
        (true, true) => Holder::Leaving,
        (false, _) => Holder::Other,
    }
}

pub fn manifest(
    observed: &Observed<'_>,
    name: &str,
    size: &Scalar,
    class: Option<&str>,
    reclaim: ReclaimPolicy,
) -> Value {
    let monitor = observed.monitor;
    let owners = Vec::from_iter((reclaim == ReclaimPolicy::Delete).then(|| owned_by(monitor)));
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": name,
            "labels": {names::MANAGED_BY_LABEL: names::OPERATOR, names::MONITOR_UID_LABEL: monitor.uid()},
            "annotations": {
                names::MONITOR_ANNOTATION: monitor.name(),
                names::TARGET_ANNOTATION: observed.target.to_string(),
                names::IMAGE_ANNOTATION: observed.collectors.image,
                names::PULL_SECRETS_ANNOTATION: observed.collectors.pull_secrets.join(","),
            },
            "ownerReferences": owners,
        },
        "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": size}}},
    })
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
