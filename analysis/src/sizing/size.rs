//! The one sizing function.

use std::cmp::Reverse;

use serde::Serialize;

use super::advice::{Advice, Risk};
use super::freed::Freed;
use super::json::as_rows;
use super::manager::Manager;
use super::need::Need;
use super::note::Note;
use super::pod::Plan;
use super::quota::Ledger;
use super::wait::Wait;
use super::workload::{Container, Policy, Workload};
use crate::readings::{Metric, Values};
use crate::timeline::WorkloadName;

#[derive(Debug, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub replicas: u64,
    pub managed_by: Option<Manager>,
    #[serde(skip)]
    pub is_batch: bool,
    #[serde(serialize_with = "as_rows")]
    pub containers: Vec<Advice>,
    /// By the changes that are safe now, over all replicas.
    pub freed: Freed,
    /// The same, with the provisional ones too.
    pub freed_later: Freed,
    /// What that would be if limits were lowered too.
    pub freed_with_lower_limits: Freed,
}

pub fn size(workload: &Workload, policy: Policy) -> Sizing {
    let containers = || workload.containers.iter();
    let needs = |policy| containers().map(|it| Need::new(workload, it, policy)).collect::<Vec<_>>();
    let (needs, lowered) = (needs(policy), needs(Policy { lowers_limits: true, ..policy }));
    let waits: Vec<_> = containers().map(|it| Wait::of(workload, it, policy)).collect();
    let now = |((container, need), wait): ((&Container, &Need), &Option<Wait>)| Need {
        values: wait.as_ref().map_or(need.values, |wait| wait.allows(container.present, need.values)),
        ..*need
    };
    let safe = plan(workload, &containers().zip(&needs).zip(&waits).map(now).collect::<Vec<_>>());
    let advised = plan(workload, &needs);
    let [freed, freed_later, freed_with_lower_limits] =
        [&safe, &advised, &plan(workload, &lowered)].map(|it| Freed::by_each(workload, &it.values));

    let advice = |(index, container): (usize, &Container)| {
        let mut advice = Advice {
            container: container.clone(),
            values: advised.values[index],
            safe: safe.values[index],
            notes: advised.notes[index].clone(),
            risk: None,
            freed: freed[index],
            freed_later: freed_later[index],
            need: needs[index],
            policy,
        };
        advice.notes.extend(safe.notes[index].iter().filter(|it| matches!(it, Note::Quota { .. })).cloned());
        advice.notes.extend(
            waits[index].as_ref().map(|it| it.reason.clone()).filter(|_| advice.values != advice.safe),
        );
        advice.assess(workload)
    };
    Sizing {
        name: workload.name.clone(),
        replicas: workload.replicas,
        managed_by: workload.constraints.manager.clone(),
        is_batch: workload.is_batch,
        containers: containers().enumerate().map(advice).collect(),
        freed: freed.into_iter().sum(),
        freed_later: freed_later.into_iter().sum(),
        freed_with_lower_limits: freed_with_lower_limits.into_iter().sum(),
    }
}

/// If the rules have no room for a raise with its whole margin, the least that is not at risk is better than none.
fn plan(workload: &Workload, needs: &[Need]) -> Plan {
    let whole = Plan::new(workload, needs.iter().map(|it| it.values));
    let least = |(need, container): (&Need, &Container)| {
        let (mut values, present) = (need.values, container.present.memory.limit);
        if present.is_some() && values.memory.limit > present && need.setback.is_none() {
            values.memory.limit = need.least_limit;
        }
        values
    };
    let least: Vec<_> = needs.iter().zip(&workload.containers).map(least).collect();
    let falls_short = |((least, need), planned): ((&Values, &Need), &Values)| {
        *least != need.values && planned.memory.limit < least.memory.limit
    };
    if least.iter().zip(needs).zip(&whole.values).any(falls_short) {
        Plan::new(workload, least.into_iter())
    } else {
        whole
    }
}

/// The raises of workloads that share a quota fit it together. Its room goes to the most at risk first.
pub fn size_all(mut workloads: Vec<Workload>, policy: Policy) -> Vec<Sizing> {
    let mut ledger = Ledger::new(&workloads);
    let risk = |it: &Workload| it.constraints.quotas.first().and_then(|_| size(it, policy).risk());
    workloads.sort_by_cached_key(|it| Reverse(risk(it)));
    let next = |mut workload: Workload| {
        ledger.show(&mut workload);
        let sizing = size(&workload, policy);
        ledger.take(&workload, &sizing.containers.iter().map(Advice::patched).collect::<Vec<_>>());
        sizing
    };
    workloads.into_iter().map(next).collect()
}

impl Sizing {
    pub fn risk(&self) -> Option<Risk> {
        self.containers.iter().filter_map(|it| it.risk).max()
    }

    /// Whether a patch would change anything now.
    pub fn has_changes(&self) -> bool {
        self.containers.iter().any(|it| it.patched() != it.container.present)
    }

    /// Whether a patch would lower a request now.
    pub fn has_waste(&self) -> bool {
        let lowers =
            |it: &Advice, metric: Metric| it.patched()[metric].request < it.container.present[metric].request;
        self.containers.iter().any(|it| lowers(it, Metric::Cpu) || lowers(it, Metric::Memory))
    }
}
