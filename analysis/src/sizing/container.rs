//! The rules that concern one container alone.

use super::note::Note;
use super::setback::Setback;
use super::workload::{Container, Workload};
use crate::readings::{Metric, Pair};

/// As much of `wanted` as these rules allow.
pub fn settle(
    workload: &Workload,
    container: &Container,
    metric: Metric,
    wanted: Pair,
    notes: &mut Vec<Note>,
) -> Pair {
    let present = container.present[metric];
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
    let is_chosen = metric == Metric::Memory && present.is_equal() && !goes_back_apart(container);
    if (is_guaranteed || is_chosen) && pair != present {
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

/// Its memory request came to equal its limit only by the change that it has died of.
fn goes_back_apart(container: &Container) -> bool {
    let setback = Setback::find(&container.history.resources);
    setback.is_some_and(|it| it.stands(container.present) && !it.before.memory.is_equal())
}

pub fn within_ranges(workload: &Workload, metric: Metric, mut pair: Pair) -> Pair {
    let unit = metric.unit();
    for range in workload.constraints.container_ranges.iter().map(|it| it[metric]) {
        let within = |value: u64| value.max(range.min.unwrap_or(0)).min(range.max.unwrap_or(u64::MAX));
        pair.limit = pair.limit.map(within);
        let by_ratio = pair.limit.zip(range.ratio).map(|(limit, ratio)| {
            limit.saturating_mul(1000).div_ceil(ratio).div_ceil(unit).saturating_mul(unit).min(limit)
        });
        pair.request = pair.request.map(within).max(by_ratio);
    }
    pair
}

/// A change under 10% is no change.
pub fn unless_small(present: Option<u64>, wanted: Option<u64>) -> Option<u64> {
    let is_small = present.zip(wanted).is_some_and(|(old, new)| old.abs_diff(new) < old.div_ceil(10));
    if is_small { present } else { wanted }
}

/// The same for a limit, which rises from 5% on: by then a third of its margin is gone.
pub fn limit_unless_small(present: Option<u64>, wanted: Option<u64>) -> Option<u64> {
    let is_at_risk = present.is_some_and(|old| wanted >= Some(old.saturating_add(old.div_ceil(20))));
    if is_at_risk { wanted } else { unless_small(present, wanted) }
}
