//! Many pods in one report: a row for each, their total, and advice for each workload.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::replicas;
use crate::cause::Ending;
use crate::readings::Key;
use crate::sizing::{self, Advice, Note, Policy, size};
use crate::timeline::{Timeline, WorkloadName};
use crate::usage::{Container, Total};

/// All pods of a report, whatever their workloads.
#[derive(Debug, Serialize)]
pub struct AllPods {
    pub pods: Vec<Pod>,
    pub total: Total,
    /// By container name alone. It is the advice to take only if all pods are of one workload.
    advice: BTreeMap<String, Advice>,
}

#[derive(Debug, Serialize)]
pub struct Pod {
    pub namespace: String,
    #[serde(rename = "pod")]
    pub name: String,
    #[serde(flatten)]
    pub total: Total,
}

#[derive(Debug, Serialize)]
pub struct Workload {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub pods: BTreeSet<String>,
    /// By container name.
    pub advice: BTreeMap<String, Advice>,
    /// What that advice was made from.
    #[serde(skip)]
    pub recorded: sizing::Workload,
}

pub(super) fn is_same_pod(a: &Container<'_>, b: &Container<'_>) -> bool {
    a.key.namespace == b.key.namespace && a.key.pod == b.key.pod
}

impl AllPods {
    /// `containers` are in the order of their keys.
    pub(super) fn new(containers: &[Container<'_>], workloads: &[Workload], policy: Policy) -> Self {
        let pods = containers.chunk_by(is_same_pod).map(|members| Pod {
            namespace: members[0].key.namespace.clone(),
            name: members[0].key.pod.clone(),
            total: Total::new(members),
        });
        let mut advice = Workload::new(&Vec::from_iter(containers), policy).advice;
        for (name, advice) in &mut advice {
            if workloads.iter().filter(|workload| workload.advice.contains_key(name)).nth(1).is_some() {
                advice.notes.insert(0, Note::SharedName);
            }
        }
        Self { pods: pods.collect(), total: Total::new(containers), advice }
    }
}

impl Workload {
    pub(super) fn all(containers: &[Container<'_>], policy: Policy) -> Vec<Self> {
        let members = BTreeMap::from_iter(containers.iter().into_group_map_by(|it| &it.timeline.workload));
        members.values().map(|members| Self::new(members, policy)).collect()
    }

    fn new(members: &[&Container<'_>], policy: Policy) -> Self {
        let recorded = replicas::workload(members);
        let gone =
            members.iter().filter(|it| it.gone).map(|it| (it.key.container.clone(), Advice::default()));
        let sized = size(&recorded, policy).containers.into_iter().map(|it| (it.container.name.clone(), it));
        let pods = members.iter().map(|it| it.key.pod.clone()).collect();
        Self { name: recorded.name.clone(), pods, advice: gone.chain(sized).collect(), recorded }
    }
}

/// Gives each container the advice for its own pod. `containers` are in the order of their keys.
pub(super) fn advise_each(containers: &mut [Container<'_>], policy: Policy) {
    for pod in containers.chunk_by_mut(is_same_pod) {
        for container in pod.iter_mut() {
            container.advice.container.history = replicas::history(container, policy.cpu_percentile);
        }
        for advice in size(&replicas::workload(&Vec::from_iter(&*pod)), policy).containers {
            if let Some(container) = pod.iter_mut().find(|it| it.key.container == advice.container.name) {
                container.advice = advice;
            }
        }
    }
}

/// Takes back a leak where a run of that container has since levelled off. Call it after [`advise_each`].
pub(super) fn review_leaks(containers: &mut [Container<'_>]) {
    let name = |it: &Container<'_>| (it.timeline.workload.clone(), it.key.container.clone());
    let levels =
        containers.iter().filter_map(|it| Some((name(it), it.advice.container.history.memory.level?)));
    let levels = levels.into_grouping_map().max();
    for container in containers {
        let Some(level) = levels.get(&name(container)) else { continue };
        for Ending { diagnosis, exit_code, memory_limit_bytes, .. } in &mut container.terminations {
            if let Some(diagnosis) = diagnosis {
                diagnosis.review_by_level(*exit_code, *memory_limit_bytes, *level);
            }
        }
    }
}

/// The containers that the newest pod of their workload does not have.
pub(super) fn gone(timelines: &BTreeMap<Key, Timeline>) -> BTreeSet<Key> {
    let starts = || timelines.iter().map(|(key, it)| (&it.workload, &key.container, it.last_pod_start));
    let newest = starts().map(|(workload, _, start)| (workload, start)).into_grouping_map().max();
    let kept: BTreeSet<_> = starts().filter(|(workload, _, start)| *start == newest[workload]).collect();
    let is_kept =
        |key: &Key, it: &Timeline| kept.contains(&(&it.workload, &key.container, newest[&it.workload]));
    timelines.iter().filter(|(key, it)| !is_kept(key, it)).map(|(key, _)| key.clone()).collect()
}
