//! Which collectors may try a new image now: a few at a time, and none once it has failed on one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;

use super::upgrade::{FAILED_IMAGE, TRIAL};
use crate::children::CollectorPod;
use crate::metadata::Metadata;

const AT_ONCE: usize = 3;
/// Longer than the cache takes to show a patch.
const RESERVATION: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Permit {
    Go,
    #[default]
    Wait,
    /// The image failed on this pod, given as `namespace/name`.
    Halted(String),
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
        let mut trials = self.0.lock();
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
        let running = &mut self.0.lock().running;
        running.len() < AT_ONCE && running.insert(pod.uid().unwrap_or_default(), Instant::now()).is_none()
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

pub fn witness(pod: &CollectorPod) -> String {
    format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}
