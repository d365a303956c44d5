//! Moves a collector to the operator's image. The image is patched in place, which keeps an emptyDir.
//!
//! The rollout's state is in annotations on the pods, so a new operator takes it up where it was.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::names::COLLECTOR_CONTAINER;
use podmonitor_recording::time::shifted;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::health;
use super::observe::Observed;
use super::plan::{Plan, Step};
use super::rollout::{Permit, witness};
use crate::children::CollectorPod;
use crate::metadata::Metadata;

/// On a pod whose new image is on trial: a [`Trial`], as JSON.
pub const TRIAL: &str = "lsalab.nthu/upgrade";
/// On a pod that was given its old image back: the one that failed. While any pod has it, no other tries it.
pub const FAILED_IMAGE: &str = "lsalab.nthu/failed-image";

const QUEUE_PAUSE: Duration = Duration::from_secs(3);
/// A container of the old image that the kubelet was just starting reports as a new process too. By now the
/// kubelet has stopped it.
const SHORTEST_TRIAL: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trial {
    previous_image: String,
    /// The new image has started once the status names another collector process than this.
    previous_instance: Option<String>,
    since: Timestamp,
}

pub fn plan(observed: &Observed<'_>, pod: &CollectorPod, plan: &mut Plan) {
    let (status, wanted, now) = (&observed.monitor.status, &observed.collectors.image, observed.now);
    if let Some(trial) = pod.annotation(TRIAL) {
        return judge(observed, pod, serde_json::from_str(trial).ok(), plan);
    }
    if pod.image() == wanted {
        let forget_failure =
            pod.annotation(FAILED_IMAGE).map(|_| patch(wanted, &json!({FAILED_IMAGE: null})));
        return plan.steps.extend(forget_failure.map(Step::PatchPod));
    }
    plan.report.set_outdated("Upgrading", format!("moving to {wanted}"));
    plan.look_again_at(shifted(now, QUEUE_PAUSE), now);
    // One that is only coming back from a failed trial did work, and may again.
    let is_working = pod.annotation(FAILED_IMAGE).is_some()
        || pod.is_running() && health::has_reported(status, pod) && !health::is_cut_off(observed, pod);
    // The rollout counts once a second, so it may not have heard of this pod's own failure yet.
    let own_failure = (pod.annotation(FAILED_IMAGE) == Some(wanted)).then(|| Permit::Halted(witness(pod)));
    match own_failure.as_ref().unwrap_or(&observed.upgrade) {
        Permit::Halted(witness) => {
            let remedy = format!(
                "correct the operator's --collector-image, or remove that pod's annotation {FAILED_IMAGE} to try again. \
                 If the image needs a pull secret that the pod lacks, only a new pod can have it"
            );
            plan.report
                .set_outdated("UpgradeFailed", format!("{wanted} did not start on {witness}; {remedy}"));
        }
        // A collector that does not work cannot tell a good image from a bad one, and has little to lose.
        _ if !is_working => plan.steps.push(Step::PatchPod(patch(wanted, &json!({FAILED_IMAGE: null})))),
        Permit::Go => {
            let previous_instance = status.collector_instance.clone();
            let trial =
                json!(Trial { previous_image: pod.image().to_owned(), previous_instance, since: now });
            plan.steps.push(Step::BeginUpgrade(patch(
                wanted,
                &json!({TRIAL: trial.to_string(), FAILED_IMAGE: null}),
            )));
        }
        Permit::Wait => {}
    }
}

fn judge(observed: &Observed<'_>, pod: &CollectorPod, trial: Option<Trial>, plan: &mut Plan) {
    let pass = Step::PatchPod(patch(pod.image(), &json!({TRIAL: null})));
    let Some(trial) = trial else { return plan.steps.push(pass) };
    let (timeout, now) = (observed.collectors.upgrade_timeout, observed.now);
    let has_started =
        pod.is_running() && trial.previous_instance != observed.monitor.status.collector_instance;
    let verdict_at = match (has_started, pod.image() == observed.collectors.image) {
        (true, _) => shifted(trial.since, SHORTEST_TRIAL.min(timeout)),
        (false, true) => shifted(trial.since, timeout),
        (false, false) => now,
    };
    if now >= verdict_at && has_started {
        return plan.steps.push(pass);
    }
    plan.report.set_outdated("Upgrading", format!("moving to {}", pod.image()));
    if now < verdict_at {
        return plan.look_again_at(verdict_at, now);
    }
    plan.steps
        .push(Step::RollBack(patch(&trial.previous_image, &json!({TRIAL: null, FAILED_IMAGE: pod.image()}))));
}

fn patch(image: &str, annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}, "spec": {"containers": [{"name": COLLECTOR_CONTAINER, "image": image}]}})
}
