//! Many pods in one report: a row for each, their total, and advice for each workload.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use serde::Serialize;

use crate::advice::Advice;
use crate::container::Container;
use crate::history::{History, WorkloadName};
use crate::resources::ContainerResources;
use crate::series::Key;
use crate::totals::{Pod, Total, by_pod};

/// All pods of a report, whatever their workloads.
#[derive(Debug, Serialize)]
pub struct AllPods {
    pub pods: Vec<Pod>,
    pub total: Total,
    /// By container name alone. It is the advice to take only if all pods are of one workload.
    advice: BTreeMap<String, Advice>,
}

#[derive(Debug, Serialize)]
pub struct Workload {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub pods: BTreeSet<String>,
    /// By container name.
    pub advice: BTreeMap<String, Advice>,
}

impl AllPods {
    /// `containers` are in the order of their keys.
    pub(crate) fn new(containers: &[Container<'_>], workloads: &[Workload]) -> Self {
        let pods = by_pod(containers).map(|members| Pod {
            namespace: members[0].key.namespace.clone(),
            name: members[0].key.pod.clone(),
            total: Total::new(members),
        });
        let mut advice = advice_by_name(containers.iter());
        for (name, advice) in &mut advice {
            if workloads.iter().filter(|workload| workload.advice.contains_key(name)).nth(1).is_some() {
                let caution =
                    "Several workloads have a container of this name. The key workloads has advice for each.";
                advice.cautions.insert(0, caution.to_owned());
            }
        }
        Self { pods: pods.collect(), total: Total::new(containers), advice }
    }
}

impl Workload {
    pub(crate) fn all(containers: &[Container<'_>]) -> Vec<Self> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for container in containers {
            members.entry(&container.history.workload).or_default().push(container);
        }
        let workload = |(name, members): (&WorkloadName, Vec<&Container<'_>>)| Self {
            name: name.clone(),
            pods: members.iter().map(|container| container.key.pod.clone()).collect(),
            advice: advice_by_name(members.into_iter()),
        };
        members.into_iter().map(workload).collect()
    }
}

fn advice_by_name<'a>(containers: impl Iterator<Item = &'a Container<'a>>) -> BTreeMap<String, Advice> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for container in containers {
        by_name
            .entry(container.key.container.clone())
            .or_default()
            .extend((!container.gone).then_some(container));
    }
    let advice = |replicas: &[&Container<'_>]| match replicas {
        [] => Advice::for_gone(),
        _ => Advice::for_replicas(
            &replicas.iter().map(|it| it.observed()).collect::<Vec<_>>(),
            present(replicas),
        ),
    };
    by_name.into_iter().map(|(name, replicas)| (name, advice(&replicas))).collect()
}

/// What the template most likely says now. Where running pods differ, as in a rollout, the highest memory limit
/// is taken, so that the advice lowers no pod's.
fn present(replicas: &[&Container<'_>]) -> Option<ContainerResources> {
    let newest = replicas.iter().map(|it| it.history.last_pod_start).max()?;
    let current =
        replicas.iter().filter(|it| !it.history.pod_has_ended || it.history.last_pod_start == newest);
    let known = current.filter_map(|it| Some((it.present()?, it.history.last_pod_start)));
    known.max_by_key(|(it, start)| (it.limits.memory.unwrap_or(Bytes(u64::MAX)), *start)).map(|(it, _)| it)
}

/// The containers that the newest pod of their workload does not have.
pub(crate) fn gone(histories: &BTreeMap<Key, History>) -> BTreeSet<Key> {
    let mut newest = BTreeMap::<(&WorkloadName, Option<&str>), Option<Timestamp>>::new();
    for (key, history) in histories {
        for container in [None, Some(key.container.as_str())] {
            let start = newest.entry((&history.workload, container)).or_default();
            *start = history.last_pod_start.max(*start);
        }
    }
    let is_gone = |(key, history): &(&Key, &History)| {
        newest[&(&history.workload, Some(key.container.as_str()))] < newest[&(&history.workload, None)]
    };
    histories.iter().filter(is_gone).map(|(key, _)| key.clone()).collect()
}
