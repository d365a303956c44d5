//! The rules that concern the sum over a pod's containers.

use podmonitor_recording::event::Role;

use super::container::raises_only;
use super::note::Note;
use super::workload::{Pair, Workload};
use crate::metric::Metric;

/// What the scheduler counts: the containers that run side by side, or an init container if that is more.
pub fn total(workload: &Workload, values: impl Iterator<Item = Option<u64>>) -> u64 {
    let (mut running, mut starting) = (0_u64, 0);
    for (container, value) in workload.containers.iter().zip(values) {
        let sum = running.saturating_add(value.unwrap_or(0));
        if container.role == Some(Role::Init) {
            starting = sum.max(starting);
        } else {
            running = sum;
        }
    }
    running.max(starting)
}

/// If the API server would refuse a pod with these values, takes back the rises, or else the cuts, or else all.
pub fn fit(workload: &Workload, metric: Metric, present: &[Pair], pairs: &mut Vec<Pair>) -> Option<Note> {
    let note = refusal(workload, metric, pairs).filter(|_| pairs != present)?;
    let only = |keeps_rises: bool| -> Vec<_> {
        let pick = |(old, new): (&Pair, &Pair)| match raises_only(*old, *new) {
            risen if keeps_rises => risen,
            risen if risen == *old => *new,
            _ => *old,
        };
        present.iter().zip(&*pairs).map(pick).collect()
    };
    let allowed = [only(false), only(true)]
        .into_iter()
        .find(|it| it != present && refusal(workload, metric, it).is_none());
    *pairs = allowed.unwrap_or_else(|| present.to_vec());
    Some(note)
}

fn refusal(workload: &Workload, metric: Metric, pairs: &[Pair]) -> Option<Note> {
    let requests = total(workload, pairs.iter().map(|it| it.request));
    let limits = total(workload, pairs.iter().map(|it| it.limit));
    let own = workload.pod.get(metric);
    let passes = |value: Option<u64>, bound: Option<u64>| bound.is_some() && value > bound;
    if passes(Some(requests), own.request.or(own.limit)) || pairs.iter().any(|it| passes(it.limit, own.limit))
    {
        return Some(Note::PodResources);
    }
    let (requests, limits) = (own.request.unwrap_or(requests), own.limit.unwrap_or(limits));
    let is_outside = workload.pod_ranges.iter().any(|range| {
        let most_by_ratio = range.ratio(metric).map(|ratio| requests.saturating_mul(ratio) / 1000);
        Some(requests) < range.min.get(metric)
            || (limits > 0 && Some(limits) < range.min.get(metric))
            || passes(Some(requests.max(limits)), range.max.get(metric))
            || passes(Some(limits), most_by_ratio)
    });
    is_outside.then_some(Note::LimitRange)
}
