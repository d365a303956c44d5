//! Upgrades a collector to the operator's image, and rolls it back if that does not start. The image is patched in
//! place, which keeps an emptyDir.
//!
//! The rollout's state is in annotations on the pods, so a new operator continues where the last one stopped.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::names::COLLECTOR_CONTAINER;
use podmonitor_recording::time::shifted;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::health;
use super::observed::Observed;
use super::pod::BACKUP_GRACE_SECONDS;
use super::rollout::{Failure, UpgradePermit};
use super::step::{Plan, Step};
use crate::annotations::{FAILED_IMAGE, REQUESTED_IMAGE, SECRETS, UPGRADE};
use crate::children::CollectorPod;
use crate::image;
use crate::metadata::Metadata;

const QUEUE_PAUSE: Duration = Duration::from_secs(3);
/// If the kubelet was just restarting the old image, that process also reports as new. After this long the kubelet
/// has stopped it, so a report is from the new image.
const SHORTEST_UPGRADE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PendingUpgrade {
    /// As the pod had it. The admission policy needs this to come first.
    previous_image: String,
    previous_request: Option<String>,
    /// The new image has started once the status names another collector process than this.
    previous_instance: Option<String>,
    since: Timestamp,
}

/// The operator's, unless that has failed in this namespace. Another repository may have failed only for want of a
/// pull secret, which a new pod has.
pub fn image_for_new_pod<'a>(observed: &'a Observed<'_>) -> &'a str {
    let wanted = &observed.collectors.image;
    match &observed.upgrade {
        UpgradePermit::Halted(Failure { working_image, .. })
            if image::repository(working_image) == image::repository(wanted) =>
        {
            working_image
        }
        _ => wanted,
    }
}

pub fn plan(observed: &Observed<'_>, pod: &CollectorPod, plan: &mut Plan) {
    let (status, wanted, now) = (&observed.monitor.status, &observed.collectors.image, observed.now);
    if let Some(upgrade) = pod.annotation(UPGRADE) {
        return finish_or_roll_back(observed, pod, upgrade, plan);
    }
    if pod.requested_image() == wanted {
        let forget_failure = pod.annotation(FAILED_IMAGE).map(|_| annotate(&json!({FAILED_IMAGE: null})));
        return plan.steps.extend(forget_failure.map(Step::PatchPod));
    }
    plan.set_outdated("Upgrading", format!("moving to {wanted}"));
    plan.requeue.within(QUEUE_PAUSE);
    // A pod that was just rolled back counts as working, even if its old image has not started yet.
    let is_working = pod.annotation(FAILED_IMAGE).is_some()
        || pod.is_running() && health::has_reported(status, pod) && !health::has_void_token(observed, pod);
    // The rollout counts once a second, so it may not know of this pod's own failure yet.
    let own_failure = Failure::of(pod, wanted).map(UpgradePermit::Halted);
    match own_failure.as_ref().unwrap_or(&observed.upgrade) {
        UpgradePermit::Halted(Failure { pod: failed_pod, .. }) => {
            let remedy = format!(
                "correct the operator's --collector-image, or remove that pod's annotation {FAILED_IMAGE} to try again. \
                 If the image needs a pull secret that the pod lacks, only a new pod can have it"
            );
            plan.set_outdated("UpgradeFailed", format!("{wanted} did not start on {failed_pod}; {remedy}"));
        }
        // A collector that does not work cannot tell a good image from a bad one, and has little to lose.
        _ if !is_working => {
            let annotations = json!({REQUESTED_IMAGE: wanted, FAILED_IMAGE: null});
            plan.steps.push(Step::PatchPod(patch(wanted, &annotations)));
        }
        UpgradePermit::Go => {
            let upgrade = json!(PendingUpgrade {
                previous_image: pod.image().to_owned(),
                previous_request: Some(pod.requested_image().to_owned()),
                previous_instance: status.collector_instance.clone(),
                since: now
            });
            let annotations =
                json!({REQUESTED_IMAGE: wanted, UPGRADE: upgrade.to_string(), FAILED_IMAGE: null});
            plan.steps.push(Step::BeginUpgrade(patch(wanted, &annotations)));
        }
        UpgradePermit::Wait => {}
    }
}

fn finish_or_roll_back(observed: &Observed<'_>, pod: &CollectorPod, annotation: &str, plan: &mut Plan) {
    let finish = Step::PatchPod(annotate(&json!({UPGRADE: null})));
    let Ok(upgrade) = serde_json::from_str::<PendingUpgrade>(annotation) else {
        return plan.steps.push(finish);
    };
    let (timeout, now) = (observed.collectors.upgrade_timeout, observed.now);
    // The kubelet begins with the new image only after the old one's last backup.
    let has_backups = pod.annotation(SECRETS).is_some_and(|secrets| !secrets.is_empty());
    let stopping = Duration::from_secs(if has_backups { BACKUP_GRACE_SECONDS.into() } else { 0 });
    let has_started =
        pod.is_running() && upgrade.previous_instance != observed.monitor.status.collector_instance;
    let decide_at = match (has_started, pod.requested_image() == observed.collectors.image) {
        (true, _) => shifted(upgrade.since, SHORTEST_UPGRADE.min(timeout)),
        (false, true) => shifted(upgrade.since, timeout.saturating_add(stopping)),
        (false, false) => now,
    };
    if now >= decide_at && has_started {
        return plan.steps.push(finish);
    }
    plan.set_outdated("Upgrading", format!("moving to {}", pod.requested_image()));
    if plan.requeue.has_come(decide_at, now) {
        let annotations = json!({REQUESTED_IMAGE: upgrade.previous_request, UPGRADE: null, FAILED_IMAGE: pod.requested_image()});
        plan.steps.push(Step::RollBack(patch(&upgrade.previous_image, &annotations)));
    }
}

fn annotate(annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn patch(image: &str, annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}, "spec": {"containers": [{"name": COLLECTOR_CONTAINER, "image": image}]}})
}
