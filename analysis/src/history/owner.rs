//! Which workload a pod belongs to.

use std::collections::BTreeMap;
use std::fmt;

use podmonitor_recording::text::printable;
use serde::Serialize;

use super::pods::PodsByName;
use crate::series::Key;

/// The letters and digits that Kubernetes makes its random suffixes and hashes of.
const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkloadName {
    pub namespace: String,
    pub name: String,
    /// `None` if the recording does not hold the owner, and `name` comes from the pods' names.
    pub kind: Option<String>,
}

impl WorkloadName {
    /// Whether its kind's pods run to an end.
    pub fn is_batch(&self) -> bool {
        matches!(self.kind.as_deref(), Some("Job" | "CronJob"))
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Some(kind) => write!(f, "{}/{}", kind.to_lowercase(), self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The workload of each of these containers, in their order.
pub fn workloads<'a>(keys: impl Iterator<Item = &'a Key>, lives: &PodsByName<'_>) -> Vec<WorkloadName> {
    let name = |key: &Key| {
        let recorded = lives.of(key).iter().rev().find_map(|life| life.description).map(|pod| &pod.workload);
        WorkloadName {
            namespace: key.namespace.clone(),
            name: recorded.map_or_else(|| stem(&key.pod).to_owned(), |workload| printable(&workload.name)),
            kind: recorded.map(|workload| printable(&workload.kind)),
        }
    };
    let mut names: Vec<_> = keys.map(name).collect();
    // After an upgrade, a set holds recordings of one workload with and without its owner.
    let known =
        names.iter().filter_map(|it| Some(((it.namespace.clone(), it.name.clone()), it.kind.clone()?)));
    let kinds: BTreeMap<_, _> = known.collect();
    for name in names.iter_mut().filter(|name| name.kind.is_none()) {
        name.kind = kinds.get(&(name.namespace.clone(), name.name.clone())).cloned();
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
