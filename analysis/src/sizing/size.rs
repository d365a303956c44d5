//! The one sizing function.

use std::cmp::Reverse;

use podmonitor_recording::event::Role;
use serde::Serialize;

use super::advice::{Advice, Need, Risk};
use super::basis::as_rows;
use super::history::Seen;
use super::note::Note;
use super::pod::Plan;
use super::quota::Ledger;
use super::workload::{Container, Policy, Workload};
use crate::readings::{Metric, Values, float};
use crate::timeline::WorkloadName;

const FEWEST_RUNS: u64 = 3;

#[derive(Debug, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub replicas: u64,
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
    let needs: Vec<_> = containers().map(|it| Need::new(workload, it, policy)).collect();
    let waits: Vec<_> = containers().map(|it| wait(workload, it, policy)).collect();
    let wanted_now = containers().zip(&needs).zip(&waits).map(|((it, need), wait)| match wait {
        Some(_) => Values::from_fn(|metric| it.present[metric].raised_to(need.values[metric])),
        None => need.values,
    });
    let safe = Plan::new(workload, wanted_now);
    let advised = Plan::new(workload, needs.iter().map(|it| it.values));
    let lowering = Policy { lowers_limits: true, ..policy };
    let lowered = Plan::new(workload, containers().map(|it| Need::new(workload, it, lowering).values));

    let advice = |(index, container): (usize, &Container)| {
        let mut advice = Advice {
            container: container.clone(),
            values: advised.values[index],
            safe: safe.values[index],
            notes: advised.notes[index].clone(),
            risk: None,
            need: needs[index],
            policy,
        };
        advice.notes.extend(safe.notes[index].iter().filter(|it| matches!(it, Note::Quota { .. })).cloned());
        advice.notes.extend(waits[index].clone().filter(|_| advice.values != advice.safe));
        advice.assess(workload)
    };
    Sizing {
        name: workload.name.clone(),
        replicas: workload.replicas,
        containers: containers().enumerate().map(advice).collect(),
        freed: Freed::by(workload, &safe.values),
        freed_later: Freed::by(workload, &advised.values),
        freed_with_lower_limits: Freed::by(workload, &lowered.values),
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

/// Why nothing of this container may be lowered yet.
fn wait(workload: &Workload, container: &Container, policy: Policy) -> Option<Note> {
    // An init container runs only for a moment in each pod, and a Job's sidecar never completes.
    let shares = container.role == Some(Role::Init) || (workload.is_batch && container.role.is_some());
    let peers = if shares { &workload.containers[..] } else { std::slice::from_ref(container) };
    let most = |value: fn(&Seen) -> u64| peers.iter().map(|it| value(&it.history.seen)).max().unwrap_or(0);
    if policy.min_history.is_zero() {
        None
    } else if workload.is_batch {
        (most(|it| it.completed_runs) < FEWEST_RUNS).then_some(Note::TooFewRuns)
    } else {
        (most(|it| it.seconds) < policy.min_history.as_secs()).then_some(Note::TooShort(policy.min_history))
    }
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

/// Of requests. A negative figure is what is needed in addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Freed {
    pub cpu_cores: f64,
    pub memory_bytes: f64,
}

impl Freed {
    fn by(workload: &Workload, values: &[Values]) -> Self {
        let [cpu, memory_bytes] = Metric::ALL.map(|metric| {
            let total = |values: Vec<_>| float(workload.total(&values, |it| it[metric].request));
            let freed = total(workload.present()) - total(workload.patched(values));
            // With a request of the pod's own, that is what the scheduler counts.
            let counts = !workload.is_batch && workload.pod[metric].request.is_none();
            if counts { freed * float(workload.replicas) } else { 0.0 }
        });
        Self { cpu_cores: cpu / 1e9, memory_bytes }
    }

    #[must_use]
    pub fn plus(self, Self { cpu_cores, memory_bytes }: Self) -> Self {
        Self { cpu_cores: self.cpu_cores + cpu_cores, memory_bytes: self.memory_bytes + memory_bytes }
    }

    /// At these prices for a core and for a GiB.
    pub fn worth(self, [core, gibibyte]: [f64; 2]) -> f64 {
        self.cpu_cores * core + self.memory_bytes / f64::from(1 << 30) * gibibyte
    }
}
