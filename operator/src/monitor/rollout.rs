//! Which collectors may try a new image now: a few at a time, and none in a namespace where it has failed.
//!
//! A tenant can make or annotate any pod of its own namespace, so such a pod has no say beyond that namespace.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;

use crate::annotations::{FAILED_IMAGE, UPGRADE};
use crate::caches::Caches;
use crate::children::CollectorPod;
use crate::metadata::Metadata;

const AT_ONCE_IN_A_NAMESPACE: usize = 3;
const AT_ONCE: usize = 10;
/// A pod counts as upgrading for this long after its patch, until the cache shows the patch.
const RESERVATION: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub enum UpgradePermit {
    Go,
    Wait,
    Halted(Failure),
}

/// A pod on which the new image failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub pod: String,
    /// The one that it went back to.
    pub working_image: String,
}

impl Failure {
    pub fn of(pod: &CollectorPod, image: &str) -> Option<Self> {
        (pod.annotation(FAILED_IMAGE) == Some(image))
            .then(|| Self { pod: pod.name_any(), working_image: pod.requested_image().to_owned() })
    }
}

/// Limits how many pods are being upgraded at once.
#[derive(Default)]
pub struct Rollout {
    /// By namespace and pod UID, with when each was last known to be upgrading.
    running: HashMap<String, HashMap<String, Instant>>,
    /// By namespace.
    failures: HashMap<String, Failure>,
    counted: Option<Instant>,
}

impl Rollout {
    pub fn permit(&mut self, caches: &Caches, namespace: &str, image: &str) -> UpgradePermit {
        // Every waiting monitor asks, so the pods are counted once a second and not for each.
        if self.counted.is_none_or(|time| time.elapsed() > Duration::from_secs(1)) {
            self.count(caches, image);
        }
        match self.failures.get(namespace) {
            Some(failure) => UpgradePermit::Halted(failure.clone()),
            None if self.has_room(namespace) => UpgradePermit::Go,
            None => UpgradePermit::Wait,
        }
    }

    /// False if others took the last places since the permit was given.
    pub fn reserve(&mut self, pod: &CollectorPod) -> bool {
        self.has_room(pod.namespace_name()) && self.add(pod)
    }

    fn has_room(&self, namespace: &str) -> bool {
        let in_all: usize = self.running.values().map(|pods| pods.len().min(AT_ONCE_IN_A_NAMESPACE)).sum();
        in_all < AT_ONCE && self.running.get(namespace).map_or(0, HashMap::len) < AT_ONCE_IN_A_NAMESPACE
    }

    /// Whether it is new.
    fn add(&mut self, pod: &CollectorPod) -> bool {
        let pods = self.running.entry(pod.namespace().unwrap_or_default()).or_default();
        pods.insert(pod.uid().unwrap_or_default(), Instant::now()).is_none()
    }

    fn count(&mut self, caches: &Caches, image: &str) {
        self.running.retain(|_, pods| {
            pods.retain(|_, known| known.elapsed() < RESERVATION);
            !pods.is_empty()
        });
        self.failures.clear();
        let mut marked = caches.pods.state_filter(|pod| {
            pod.annotation(UPGRADE).or(pod.annotation(FAILED_IMAGE)).is_some() && !pod.is_terminating()
        });
        marked.sort_by_key(|pod| pod.name_any());
        for pod in marked.iter().filter(|pod| is_a_collector(pod, caches)) {
            if pod.annotation(UPGRADE).is_some() {
                self.add(pod);
            }
            if let Some(failure) = Failure::of(pod, image) {
                self.failures.entry(pod.namespace().unwrap_or_default()).or_insert(failure);
            }
        }
        self.counted = Some(Instant::now());
    }
}

/// Anyone can copy a collector's labels and its owner, but its monitor's status names only the real one.
fn is_a_collector(pod: &CollectorPod, caches: &Caches) -> bool {
    caches.monitor_of(pod).is_some_and(|monitor| monitor.status.collector_pod == pod.metadata.name)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn no_namespace_takes_more_than_its_share_of_the_places() {
        let pod = |namespace: &str, n: u8| {
            from_value(json!({"metadata": {"namespace": namespace, "uid": n.to_string()}})).unwrap()
        };
        let mut rollout = Rollout::default();
        for n in 0..50 {
            rollout.add(&pod("greedy", n));
        }
        let granted = ["greedy", "a", "b", "c", "d"]
            .map(|namespace| (50..60).filter(|n| rollout.reserve(&pod(namespace, *n))).count());
        assert_eq!(granted, [0, 3, 3, 1, 0]);
    }
}
