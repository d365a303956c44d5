//! Moves collectors to the operator's image. The image is patched in place, which keeps an emptyDir.
//!
//! The rollout's state is in annotations on the pods, so a new operator takes it up where it was.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use podmonitor_api::names::COLLECTOR_CONTAINER;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::health;
use super::observe::Observed;
use super::plan::{Plan, Step};
use crate::children::{CollectorPod, Metadata};

/// On a pod whose new image is on trial: a [`Trial`], as JSON.
const TRIAL: &str = "lsalab.nthu/upgrade";
/// On a pod that was given its old image back: the one that failed. While any pod has it, no other tries it.
pub const FAILED_IMAGE: &str = "lsalab.nthu/failed-image";

const AT_ONCE: usize = 3;
const QUEUE_PAUSE: Duration = Duration::from_secs(3);
/// Longer than the cache takes to show a patch.
const RESERVATION: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trial {
    previous_image: String,
    /// The new image has started once the status names another collector process than this.
    previous_instance: Option<String>,
    since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Permit {
    Go,
    #[default]
    Wait,
    /// The image failed on this pod, given as `namespace/name`.
    Halted(String),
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
    plan.look_again_at(health::after(now, QUEUE_PAUSE), now);
    let is_working =
        pod.is_running() && health::has_reported(status, pod) && !health::is_cut_off(observed, pod);
    // The rollout counts once a second, so it may not have heard of this pod's own failure yet.
    let own_failure = (pod.annotation(FAILED_IMAGE) == Some(wanted)).then(|| Permit::Halted(witness(pod)));
    match own_failure.as_ref().unwrap_or(&observed.upgrade) {
        Permit::Halted(witness) => {
            let remedy = format!(
                "correct the operator's --collector-image, or remove that pod's annotation {FAILED_IMAGE} to try again"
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
    let instance = &observed.monitor.status.collector_instance;
    let Some(trial) = trial.filter(|trial| trial.previous_instance == *instance || !pod.is_running()) else {
        return plan.steps.push(Step::PatchPod(patch(pod.image(), &json!({TRIAL: null}))));
    };
    plan.report.set_outdated("Upgrading", format!("moving to {}", pod.image()));
    let deadline = health::after(trial.since, observed.collectors.upgrade_timeout);
    if observed.now < deadline && pod.image() == observed.collectors.image {
        return plan.look_again_at(deadline, observed.now);
    }
    plan.steps
        .push(Step::PatchPod(patch(&trial.previous_image, &json!({TRIAL: null, FAILED_IMAGE: pod.image()}))));
}

fn witness(pod: &CollectorPod) -> String {
    format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}

fn patch(image: &str, annotations: &Value) -> Value {
    json!({"metadata": {"annotations": annotations}, "spec": {"containers": [{"name": COLLECTOR_CONTAINER, "image": image}]}})
}

/// Keeps the number of pods on trial within bounds.
#[derive(Default)]
pub struct Rollout(Mutex<Trials>);

#[derive(Default)]
struct Trials {
    /// By pod UID, with when each was last known to be on trial.
    running: HashMap<String, Instant>,
    halted_by: Option<String>,
    counted: Option<Instant>,
}

impl Rollout {
    pub fn permit(&self, pods: &Store<CollectorPod>, image: &str) -> Permit {
        let mut trials = self.trials();
        // Every waiting monitor asks, so the pods are counted once a second and not for each.
        if trials.counted.is_none_or(|time| time.elapsed() > Duration::from_secs(1)) {
            trials.count(pods, image);
        }
        match &trials.halted_by {
            Some(witness) => Permit::Halted(witness.clone()),
            None if trials.running.len() < AT_ONCE => Permit::Go,
            None => Permit::Wait,
        }
    }

    /// False if others took the last places since the permit was given.
    pub fn reserve(&self, pod: &CollectorPod) -> bool {
        let running = &mut self.trials().running;
        running.len() < AT_ONCE && running.insert(pod.uid().unwrap_or_default(), Instant::now()).is_none()
    }

    fn trials(&self) -> MutexGuard<'_, Trials> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Trials {
    fn count(&mut self, pods: &Store<CollectorPod>, image: &str) {
        let now = Instant::now();
        self.running.retain(|_, known| known.elapsed() < RESERVATION);
        for pod in pods.state_filter(|pod| pod.annotation(TRIAL).is_some() && !pod.is_leaving()) {
            self.running.insert(pod.uid().unwrap_or_default(), now);
        }
        let failed = pods.state_filter(|pod| pod.annotation(FAILED_IMAGE) == Some(image));
        self.halted_by = failed.iter().map(|pod| witness(pod)).min();
        self.counted = Some(now);
    }
}
