//! Which workload a pod belongs to.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use podmonitor_recording::ObjectName;
use podmonitor_recording::text::printable;
use serde::{Serialize, Serializer};

use super::pods::{PodTimeline, Pods};
use crate::readings::Key;

/// The letters and digits that Kubernetes makes its random suffixes and hashes of.
const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WorkloadName {
    pub namespace: String,
    /// Its kind is empty if the recording does not hold the owner, and its name then comes from the pods' names.
    pub object: ObjectName,
}

impl WorkloadName {
    /// It is safe to print.
    pub fn new(namespace: &str, ObjectName { kind, name }: &ObjectName) -> Self {
        Self {
            namespace: printable(namespace),
            object: ObjectName { kind: printable(kind), name: printable(name) },
        }
    }
}

impl Ord for WorkloadName {
    fn cmp(&self, other: &Self) -> Ordering {
        let [own, other] = [self, other].map(|it| (&it.namespace, &it.object.name, &it.object.kind));
        own.cmp(&other)
    }
}

impl PartialOrd for WorkloadName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for WorkloadName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ObjectName { kind, name } = &self.object;
        let kind = Some(kind).filter(|kind| !kind.is_empty());
        serializer.collect_map([("namespace", Some(&self.namespace)), ("name", Some(name)), ("kind", kind)])
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.object.fmt(f)
    }
}

/// The workload of each of these pods, in their order.
pub fn workloads(pods: &Pods<'_>) -> Vec<WorkloadName> {
    let name = |(key, pod): (&Key, &PodTimeline<'_>)| {
        let recorded = pod.lives.iter().rev().find_map(|life| life.description).map(|pod| &pod.workload);
        let by_name = || ObjectName { kind: String::new(), name: stem(&key.pod).to_owned() };
        WorkloadName::new(&key.namespace, &recorded.cloned().unwrap_or_else(by_name))
    };
    let mut names: Vec<_> = pods.iter().map(name).collect();
    // After an upgrade, a set holds recordings of one workload with and without its owner.
    let without_kind = |it: &WorkloadName| (it.namespace.clone(), it.object.name.clone());
    let known = names.iter().filter(|it| !it.object.kind.is_empty());
    let kinds: BTreeMap<_, _> = known.map(|it| (without_kind(it), it.object.kind.clone())).collect();
    for name in names.iter_mut().filter(|name| name.object.kind.is_empty()) {
        name.object.kind = kinds.get(&without_kind(name)).cloned().unwrap_or_default();
    }
    names
}

/// A pod's name without what its controller added: a random suffix, and before it a hash or a number, or an ordinal.
fn stem(pod: &str) -> &str {
    let is_random = |part: &str| part.chars().all(|c| SUFFIX_ALPHABET.contains(c));
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match pod.rsplit_once('-') {
        Some((rest, suffix)) if suffix.len() == 5 && is_random(suffix) => match rest.rsplit_once('-') {
            Some((name, middle))
                if is_number(middle) || ((6..=10).contains(&middle.len()) && is_random(middle)) =>
            {
                name
            }
            _ => rest,
        },
        Some((name, ordinal)) if is_number(ordinal) => name,
        _ => pod,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_controller_adds_is_taken_from_a_name() {
        let pods = ["web-7d9c5b6f4-x2k8p", "web-x2k8p", "web-0", "web-29969820-x2k8p", "web"];
        assert_eq!(pods.map(stem), ["web"; 5]);
        let pods = ["web-admin", "web-admin-x2k8p", "web-worker-7d9c5b6f4-x2k8p", "hidden-spike"];
        assert_eq!(pods.map(stem), ["web-admin", "web-admin", "web-worker", "hidden-spike"]);
    }
}
