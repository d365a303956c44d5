//! Many pods in one report: a row for each, their total, and advice for each workload.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::replicas;
use crate::readings::series::Key;
use crate::sizing::{self, Advice, Note, Policy, size};
use crate::timeline::{Timeline, WorkloadName};
use crate::usage::container::Container;
use crate::usage::totals::{Pod, Total, by_pod};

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
    /// What that advice was made from.
    #[serde(skip)]
    pub recorded: sizing::Workload,
}

impl AllPods {
    /// `containers` are in the order of their keys.
    pub(crate) fn new(containers: &[Container<'_>], workloads: &[Workload], policy: Policy) -> Self {
        let pods = by_pod(containers).map(|members| Pod {
            namespace: members[0].key.namespace.clone(),
            name: members[0].key.pod.clone(),
            total: Total::new(members),
        });
        let all: Vec<_> = containers.iter().collect();
        let mut advice = advice_by_name(&all, &replicas::workload(&all), policy);
        for (name, advice) in &mut advice {
            if workloads.iter().filter(|workload| workload.advice.contains_key(name)).nth(1).is_some() {
                advice.notes.insert(0, Note::SharedName);
            }
        }
        Self { pods: pods.collect(), total: Total::new(containers), advice }
    }
}

impl Workload {
    pub(crate) fn all(containers: &[Container<'_>], policy: Policy) -> Vec<Self> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for container in containers {
            members.entry(&container.timeline.workload).or_default().push(container);
        }
        let workload = |(name, members): (&WorkloadName, Vec<&Container<'_>>)| {
            let recorded = replicas::workload(&members);
            Self {
                name: name.clone(),
                pods: members.iter().map(|container| container.key.pod.clone()).collect(),
                advice: advice_by_name(&members, &recorded, policy),
                recorded,
            }
        };
        members.into_iter().map(workload).collect()
    }
}

/// Gives each container the advice for its own pod. `containers` are in the order of their keys.
pub(crate) fn advise_each(containers: &mut [Container<'_>], policy: Policy) {
    for pod in
        containers.chunk_by_mut(|a, b| (&a.key.namespace, &a.key.pod) == (&b.key.namespace, &b.key.pod))
    {
        for container in pod.iter_mut() {
            container.advice.history = replicas::history(container, policy.cpu_percentile);
        }
        for row in size(&replicas::workload(&Vec::from_iter(&*pod)), policy).containers {
            if let Some(container) = pod.iter_mut().find(|it| it.key.container == row.container) {
                container.advice = row.advice;
            }
        }
    }
}

fn advice_by_name(
    all: &[&Container<'_>],
    recorded: &sizing::Workload,
    policy: Policy,
) -> BTreeMap<String, Advice> {
    let gone = all.iter().filter(|it| it.gone).map(|it| (it.key.container.clone(), Advice::gone()));
    gone.chain(size(recorded, policy).containers.into_iter().map(|row| (row.container, row.advice))).collect()
}

/// The containers that the newest pod of their workload does not have.
pub(crate) fn gone(timelines: &BTreeMap<Key, Timeline>) -> BTreeSet<Key> {
    let mut newest = BTreeMap::<(&WorkloadName, Option<&str>), Option<Timestamp>>::new();
    for (key, timeline) in timelines {
        for container in [None, Some(key.container.as_str())] {
            let start = newest.entry((&timeline.workload, container)).or_default();
            *start = timeline.last_pod_start.max(*start);
        }
    }
    let is_gone = |(key, timeline): &(&Key, &Timeline)| {
        newest[&(&timeline.workload, Some(key.container.as_str()))] < newest[&(&timeline.workload, None)]
    };
    timelines.iter().filter(is_gone).map(|(key, _)| key.clone()).collect()
}
