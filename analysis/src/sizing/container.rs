//! The rules that concern one container alone.

use podmonitor_recording::{Bytes, Nanocores};

use super::note::Note;
use super::workload::{Container, Pair, Workload};
use crate::advice::Advice;
use crate::metric::Metric;
use crate::source::Source;

/// What the advice asks for, before any rule.
pub fn wanted(advice: &Advice, metric: Metric, present: Pair) -> Pair {
    let bytes = |text: &Option<String>| text.as_ref()?.parse().ok().map(|it: Bytes| it.0);
    let (request, limit) = match metric {
        Metric::Cpu => {
            let request =
                advice.cpu_request.as_ref().and_then(|it| it.parse().ok()).map(|it: Nanocores| it.0);
            (request.map(|request| request.min(present.limit.unwrap_or(u64::MAX))), None)
        }
        // The recording may be of a pod with another limit than the workload has now.
        Metric::Memory if advice.source == Source::Metrics => (
            bytes(&advice.memory_request),
            present.limit.and(present.limit.max(bytes(&advice.memory_request))),
        ),
        Metric::Memory => (bytes(&advice.memory_request), bytes(&advice.memory_limit)),
    };
    Pair { request: request.or(present.request), limit: limit.or(present.limit) }
}

/// A change under 10% is no change.
pub fn unless_small(present: Option<u64>, wanted: Option<u64>) -> Option<u64> {
    let is_small =
        present.zip(wanted).is_some_and(|(present, wanted)| present.abs_diff(wanted) < present.div_ceil(10));
    if is_small { present } else { wanted }
}

/// To set a limit where there is none is to lower it.
pub fn raises_only(present: Pair, wanted: Pair) -> Pair {
    Pair {
        request: present.request.max(wanted.request),
        limit: present.limit.and(present.limit.max(wanted.limit)),
    }
}

pub fn settle(
    workload: &Workload,
    container: &Container,
    metric: Metric,
    mut pair: Pair,
    notes: &mut Vec<Note>,
) -> Pair {
    let present = workload.in_force(container).get(metric);
    if workload.is_under_vpa {
        notes.push(Note::Vpa);
        return present;
    }
    if workload.is_guaranteed_by_its_limits() {
        notes.push(Note::PodLimitsOnly);
        return present;
    }
    if let Some(by) = container.sized_by.clone().filter(|_| metric == Metric::Memory) {
        pair.limit = raises_only(present, pair).limit;
        notes.push(Note::SizesItself(by));
    }
    pair = Pair {
        request: unless_small(present.request, pair.request),
        limit: unless_small(present.limit, pair.limit),
    };
    let scales_on_it = |(scaled, name): &(Metric, Option<String>)| {
        *scaled == metric && name.as_ref().is_none_or(|it| *it == container.name)
    };
    let is_held = workload.scaled_on.iter().any(scales_on_it);
    if is_held {
        pair.request = present.request;
        notes.push(Note::Hpa(metric));
    }
    if workload.is_guaranteed() && !container.is_injected && pair != present {
        let both = if is_held || metric == Metric::Cpu { present.limit } else { pair.limit };
        notes.extend((pair.request != both || is_held).then_some(Note::Guaranteed));
        pair = Pair { request: both, limit: both };
    }
    if pair.limit.is_some() && pair.request > pair.limit {
        let is_limit_new = pair.limit != present.limit;
        let both = if is_limit_new { unless_small(present.limit, pair.request) } else { pair.limit };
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

fn within_ranges(workload: &Workload, metric: Metric, mut pair: Pair) -> Pair {
    let unit = if metric == Metric::Cpu { 1_000_000 } else { 1 << 20 };
    for range in &workload.container_ranges {
        let (min, max) = (range.min.get(metric).unwrap_or(0), range.max.get(metric).unwrap_or(u64::MAX));
        pair.limit = pair.limit.map(|limit| limit.max(min).min(max));
        let by_ratio = pair.limit.zip(range.ratio(metric)).map(|(limit, ratio)| {
            limit.saturating_mul(1000).div_ceil(ratio).div_ceil(unit).saturating_mul(unit).min(limit)
        });
        pair.request = pair.request.map(|request| request.max(min).min(max)).max(by_ratio);
    }
    pair
}
