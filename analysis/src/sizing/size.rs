//! The one sizing function.

use std::cmp::Reverse;

use podmonitor_recording::event::Role;

use super::advice::Advice;
use super::history::Seen;
use super::note::Note;
use super::plan::Plan;
use super::policy::Policy;
use super::quota::Ledger;
use super::result::{Freed, Row, Sizing};
use super::workload::{Container, Workload};

const FEWEST_RUNS: u64 = 3;

pub fn size(workload: &Workload, policy: Policy) -> Sizing {
    let waits: Vec<_> = workload.containers.iter().map(|it| wait(workload, it, policy)).collect();
    let advised = Plan::new(workload, policy, |_| true);
    let safe = Plan::new(workload, policy, |index| waits[index].is_none());
    let lowered = Plan::new(workload, Policy { lowers_limits: true, ..policy }, |_| true);
    let row = |(index, container): (usize, &Container)| {
        let mut notes = advised.notes[index].clone();
        let values = advised.values[index];
        notes.extend(safe.notes[index].iter().filter(|note| matches!(note, Note::Quota { .. })).cloned());
        notes.extend(waits[index].clone().filter(|_| values != safe.values[index]));
        let unpatchable =
            container.is_injected.then_some(Note::Injected).or(workload.constraints.unpatchable.clone());
        let is_patched = unpatchable.is_none();
        notes.extend(unpatchable);
        let advice = Advice::new(workload, container, policy, advised.needs[index].clone(), values, notes);
        Row::new(container, advice, safe.values[index], is_patched)
    };
    Sizing {
        name: workload.name.clone(),
        replicas: workload.replicas,
        containers: workload.containers.iter().enumerate().map(row).collect(),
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
        let patched = |row: &Row| if row.patch.is_some() { row.safe } else { row.current };
        ledger.take(&workload, &sizing.containers.iter().map(patched).collect::<Vec<_>>());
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
