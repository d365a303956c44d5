//! Which collectors may try a new image now: a few at a time, and none once it has failed on one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;

use crate::annotations::{FAILED_IMAGE, UPGRADE};
use crate::children::CollectorPod;
use crate::metadata::Metadata;

const AT_ONCE: usize = 3;
/// A pod counts as upgrading for this long after its patch, until the cache shows the patch.
const RESERVATION: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum UpgradePermit {
    Go,
    #[default]
    Wait,
    /// The image failed on this pod, given as `namespace/name`.
    Halted(String),
}

/// Limits how many pods are being upgraded at once.
#[derive(Default)]
pub struct Rollout(Mutex<Upgrades>);

#[derive(Default)]
struct Upgrades {
    /// By pod UID, with when each was last known to be upgrading.
    running: HashMap<String, Instant>,
    halted_by: Option<String>,
    counted: Option<Instant>,
}

impl Rollout {
    pub fn permit(&self, pods: &Store<CollectorPod>, image: &str) -> UpgradePermit {
        let mut upgrades = self.0.lock();
        // Every waiting monitor asks, so the pods are counted once a second and not for each.
        if upgrades.counted.is_none_or(|time| time.elapsed() > Duration::from_secs(1)) {
            upgrades.count(pods, image);
        }
        match &upgrades.halted_by {
            Some(failed_pod) => UpgradePermit::Halted(failed_pod.clone()),
            None if upgrades.running.len() < AT_ONCE => UpgradePermit::Go,
            None => UpgradePermit::Wait,
        }
    }

    /// False if others took the last places since the permit was given.
    pub fn reserve(&self, pod: &CollectorPod) -> bool {
        let running = &mut self.0.lock().running;
        running.len() < AT_ONCE && running.insert(pod.uid().unwrap_or_default(), Instant::now()).is_none()
    }
}

impl Upgrades {
    fn count(&mut self, pods: &Store<CollectorPod>, image: &str) {
        let now = Instant::now();
        self.running.retain(|_, known| known.elapsed() < RESERVATION);
        for pod in pods.state_filter(|pod| pod.annotation(UPGRADE).is_some() && !pod.is_terminating()) {
            self.running.insert(pod.uid().unwrap_or_default(), now);
        }
        let failed = pods.state_filter(|pod| pod.annotation(FAILED_IMAGE) == Some(image));
        self.halted_by = failed.iter().map(|pod| full_name(pod)).min();
        self.counted = Some(now);
    }
}

pub fn full_name(pod: &CollectorPod) -> String {
    format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any())
}
