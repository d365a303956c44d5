//! The rules that concern one container alone.

use super::note::Note;
use super::values::{Pair, limit_unless_small, unit, unless_small};
use super::workload::{Container, Workload};
use crate::readings::metric::Metric;

/// As much of `wanted` as these rules allow.
pub fn settle(
    workload: &Workload,
    container: &Container,
    metric: Metric,
    wanted: Pair,
    notes: &mut Vec<Note>,
) -> Pair {
    let present = container.present.get(metric);
    if workload.constraints.is_under_vpa {
        notes.push(Note::Vpa);
        return present;
    }
    if workload.is_guaranteed_by_its_limits() {
        notes.push(Note::PodLimitsOnly);
        return present;
    }
    let mut pair = Pair {
        request: unless_small(present.request, wanted.request),
        limit: limit_unless_small(present.limit, wanted.limit),
    };
    let scales_on_it = |(scaled, name): &(Metric, Option<String>)| {
        *scaled == metric && name.as_ref().is_none_or(|it| *it == container.name)
    };
    let is_held = workload.constraints.scaled_on.iter().any(scales_on_it);
    if is_held {
        pair.request = present.request;
        notes.push(Note::Hpa(metric));
    }
    let is_guaranteed = !container.is_injected && workload.is_guaranteed_with(&workload.present());
    // A memory request that equals its limit is the owner's choice, so the two move together.
    if (is_guaranteed || (metric == Metric::Memory && present.is_equal())) && pair != present {
        let both = if is_held { present.limit } else { pair.limit };
        let note = if metric == Metric::Cpu { Note::Guaranteed } else { Note::RequestIsLimit };
        notes.extend((pair.request != both || is_held).then_some(note));
        pair = Pair { request: both, limit: both };
    }
    if pair.limit.is_some() && pair.request > pair.limit {
        let is_limit_new = pair.limit != present.limit;
        let both = if is_limit_new { limit_unless_small(present.limit, pair.request) } else { pair.limit };
        pair = Pair { request: pair.request.min(both), limit: both };
    }
    if pair == present {
        return pair;
    }
    let allowed = within_ranges(workload, metric, pair);
    notes.extend((allowed != pair).then_some(Note::LimitRange));
    // A range that came after the workload must not cut a limit below the need, or move a CPU limit.
    let is_unsafe = allowed.limit < pair.limit.min(present.limit)
        || (metric == Metric::Cpu && allowed.limit != present.limit);
    if is_unsafe || (is_held && allowed.request != present.request) { present } else { allowed }
}

pub fn within_ranges(workload: &Workload, metric: Metric, mut pair: Pair) -> Pair {
    let unit = unit(metric);
    for range in &workload.constraints.container_ranges {
        let min = range.min.get(metric).unwrap_or(0);
        let max = range.max.get(metric).unwrap_or(u64::MAX);
        pair.limit = pair.limit.map(|limit| limit.max(min).min(max));
        let by_ratio = pair.limit.zip(range.ratio(metric)).map(|(limit, ratio)| {
            limit.saturating_mul(1000).div_ceil(ratio).div_ceil(unit).saturating_mul(unit).min(limit)
        });
        pair.request = pair.request.map(|request| request.max(min).min(max)).max(by_ratio);
    }
    pair
}
