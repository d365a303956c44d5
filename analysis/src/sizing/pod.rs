//! The rules that concern all of a pod's containers together.

use super::container::within_ranges;
use super::note::Note;
use super::quota;
use super::values::{METRICS, Pair, Values, unit};
use super::workload::Workload;
use crate::readings::metric::Metric;

/// If the API server would refuse pods with these values, takes back as little as it must: the rises of requests, or
/// all rises, or else the cuts, or else all.
pub fn fit(workload: &Workload, metric: Metric, pairs: &mut Vec<Pair>) -> Option<Note> {
    let present: Vec<_> = workload.containers.iter().map(|it| it.present.get(metric)).collect();
    let refusal =
        |pairs: &[Pair]| refusal(workload, metric, pairs).or_else(|| fills_pod(workload, metric, pairs));
    let note = refusal(pairs).filter(|_| *pairs != present)?;
    let no_higher_request = |old: Pair, new: Pair| {
        let kept = Pair { request: old.request.min(new.request), ..new };
        // Without a request, it would get its new limit as one.
        let can_part =
            old.request.is_some() && !old.is_equal() && within_ranges(workload, metric, kept) == kept;
        if can_part || kept == new { kept } else { old }
    };
    let no_rise = |old: Pair, new: Pair| if old.raised_to(new) == old { new } else { old };
    let ways: [&dyn Fn(Pair, Pair) -> Pair; 3] = [&no_higher_request, &no_rise, &Pair::raised_to];
    let mut choices =
        ways.iter().map(|way| present.iter().zip(&*pairs).map(|(old, new)| way(*old, *new)).collect());
    let allowed = choices.find(|it: &Vec<_>| *it != present && refusal(it).is_none());
    *pairs = allowed.unwrap_or(present);
    Some(note)
}

/// Any change replaces its pods. So nothing may change while the new ones would be refused for a value that stays.
pub fn obstacle(workload: &Workload, values: &[Values]) -> Option<Note> {
    let of_metric = |metric: Metric| {
        let pairs: Vec<_> = values.iter().map(|it| it.get(metric)).collect();
        let is_outside = pairs.iter().any(|pair| within_ranges(workload, metric, *pair) != *pair);
        is_outside.then_some(Note::LimitRange).or_else(|| refusal(workload, metric, &pairs))
    };
    METRICS.into_iter().find_map(of_metric).or_else(|| quota::obstacle(workload, values))
}

/// A pod's own request defaults to its containers' sum, and at its limits would make it Guaranteed.
fn fills_pod(workload: &Workload, metric: Metric, pairs: &[Pair]) -> Option<Note> {
    let own = workload.pod.get(metric);
    let is_full =
        own.request.is_none() && own.limit == Some(workload.total(pairs.iter().map(|it| it.request)));
    (is_full && METRICS.iter().all(|it| workload.pod.limits.get(*it).is_some())).then_some(Note::PodResources)
}

fn refusal(workload: &Workload, metric: Metric, pairs: &[Pair]) -> Option<Note> {
    let requests = workload.total(pairs.iter().map(|it| it.request));
    let limits = workload.total(pairs.iter().map(|it| it.limit));
    let own = workload.pod.get(metric);
    let passes = |value: Option<u64>, bound: Option<u64>| bound.is_some() && value > bound;
    if passes(Some(requests), own.request.or(own.limit)) || pairs.iter().any(|it| passes(it.limit, own.limit))
    {
        return Some(Note::PodResources);
    }
    let requests = own.request.unwrap_or(requests);
    let limits = own.limit.unwrap_or(limits);
    let is_outside = workload.constraints.pod_ranges.iter().any(|range| {
        let most_by_ratio = range.ratio(metric).map(|ratio| requests.saturating_mul(ratio) / 1000);
        Some(requests) < range.min.get(metric)
            || (limits > 0 && Some(limits) < range.min.get(metric))
            || passes(Some(requests.max(limits)), range.max.get(metric))
            || passes(Some(limits), most_by_ratio)
    });
    is_outside.then_some(Note::LimitRange).or_else(|| quota::refusal(workload, metric, pairs))
}

/// A Guaranteed pod gets no swap, and may get cores of its own. So if these values would make it one, a request stays
/// just below its limit. Gives the index of that container.
pub fn keep_burstable(workload: &Workload, values: &mut [Values]) -> Option<usize> {
    if !workload.is_guaranteed_with(values) {
        return None;
    }
    let own = workload.containers.iter().enumerate().filter(|(_, container)| !container.is_injected);
    let mut all = own.flat_map(|(index, it)| METRICS.map(|metric| (index, metric, it.present.get(metric))));
    let (index, metric, present) = all.find(|(.., present)| !present.is_equal())?;
    let equal = values[index].get(metric);
    let apart = Pair { request: equal.request.map(|request| request.saturating_sub(unit(metric))), ..equal };
    let is_allowed = equal.request != present.request && within_ranges(workload, metric, apart) == apart;
    values[index].set(metric, if is_allowed { apart } else { present });
    Some(index)
}
