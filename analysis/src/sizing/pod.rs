//! The rules that concern all of a pod's containers together.

use super::container::{settle, within_ranges};
use super::note::Note;
use super::quota;
use super::workload::Workload;
use crate::readings::{Metric, Pair, Values};

/// As much of what was wanted as all rules allow. Each list has an item for each container.
pub struct Plan {
    pub values: Vec<Values>,
    pub notes: Vec<Vec<Note>>,
}

impl Plan {
    pub fn new(workload: &Workload, wanted: impl Iterator<Item = Values>) -> Self {
        let mut plan = Self { values: wanted.collect(), notes: vec![Vec::new(); workload.containers.len()] };
        for metric in Metric::ALL {
            for ((container, values), notes) in
                workload.containers.iter().zip(&mut plan.values).zip(&mut plan.notes)
            {
                values[metric] = settle(workload, container, metric, values[metric], notes);
            }
            if let Some((allowed, note)) = fit(workload, metric, &workload.patched(&plan.values)) {
                plan.take_back(workload, allowed, &note);
            }
        }
        if let Some(index) = keep_burstable(workload, &mut plan.values) {
            plan.notes[index].push(Note::Burstable);
        }
        if let Some(note) = obstacle(workload, &workload.patched(&plan.values)) {
            plan.take_back(workload, workload.present(), &note);
        }
        plan
    }

    fn take_back(&mut self, workload: &Workload, allowed: Vec<Values>, note: &Note) {
        for (index, allowed) in allowed.into_iter().enumerate() {
            if !workload.containers[index].is_injected && self.values[index] != allowed {
                self.values[index] = allowed;
                self.notes[index].push(note.clone());
            }
        }
    }
}

/// If the API server would refuse pods with these values, takes back as little as it must: the rises of requests, or
/// all rises, or else the cuts, or else all.
fn fit(workload: &Workload, metric: Metric, values: &[Values]) -> Option<(Vec<Values>, Note)> {
    let by = |way: &dyn Fn(Pair, Pair) -> Pair| {
        let mut values = values.to_vec();
        for (new, container) in values.iter_mut().zip(&workload.containers) {
            new[metric] = way(container.present[metric], new[metric]);
        }
        values
    };
    let unchanged = by(&|old, _| old);
    let refusal = |it: &[Values]| refusal(workload, metric, it).or_else(|| fills_pod(workload, metric, it));
    let note = refusal(values).filter(|_| values != unchanged)?;
    let no_higher_request = |old: Pair, new: Pair| {
        let kept = Pair { request: old.request.min(new.request), ..new };
        // Without a request, it would get its new limit as one.
        let can_part =
            old.request.is_some() && !old.is_equal() && within_ranges(workload, metric, kept) == kept;
        if can_part || kept == new { kept } else { old }
    };
    let no_rise = |old: Pair, new: Pair| if old.raised_to(new) == old { new } else { old };
    let choices = [by(&no_higher_request), by(&no_rise), by(&Pair::raised_to)];
    let allowed = choices.into_iter().find(|it| *it != unchanged && refusal(it).is_none());
    Some((allowed.unwrap_or(unchanged), note))
}

/// Any change replaces its pods. So nothing may change while the new ones would be refused for a value that stays.
fn obstacle(workload: &Workload, values: &[Values]) -> Option<Note> {
    let of_metric = |metric: Metric| {
        let is_outside = values.iter().any(|it| within_ranges(workload, metric, it[metric]) != it[metric]);
        is_outside.then_some(Note::LimitRange).or_else(|| refusal(workload, metric, values))
    };
    Metric::ALL.into_iter().find_map(of_metric).or_else(|| quota::obstacle(workload, values))
}

/// A pod's own request defaults to its containers' sum, and at its limits would make it Guaranteed.
fn fills_pod(workload: &Workload, metric: Metric, values: &[Values]) -> Option<Note> {
    let full = Pair { request: None, limit: Some(workload.total(values, |it| it[metric].request)) };
    let own = workload.pod;
    (own[metric] == full && own.cpu.limit.and(own.memory.limit).is_some()).then_some(Note::PodResources)
}

fn refusal(workload: &Workload, metric: Metric, values: &[Values]) -> Option<Note> {
    let requests = workload.total(values, |it| it[metric].request);
    let highest_limit = values.iter().filter_map(|it| it[metric].limit).max().unwrap_or(0);
    let own = workload.pod[metric];
    let passes = |value: u64, bound: Option<u64>| bound.is_some_and(|bound| value > bound);
    if passes(requests, own.request.or(own.limit)) || passes(highest_limit, own.limit) {
        return Some(Note::PodResources);
    }
    let requests = own.request.unwrap_or(requests);
    let limits = own.limit.unwrap_or(workload.total(values, |it| it[metric].limit));
    let is_outside = workload.constraints.pod_ranges.iter().map(|it| it[metric]).any(|range| {
        Some(requests) < range.min
            || (limits > 0 && Some(limits) < range.min)
            || passes(requests.max(limits), range.max)
            || passes(limits, range.ratio.map(|ratio| requests.saturating_mul(ratio) / 1000))
    });
    is_outside.then_some(Note::LimitRange).or_else(|| quota::refusal(workload, metric, values))
}

/// A Guaranteed pod gets no swap, and may get cores of its own. So if these values would make it one, a request stays
/// just below its limit. Gives the index of that container.
fn keep_burstable(workload: &Workload, values: &mut [Values]) -> Option<usize> {
    if !workload.is_guaranteed_with(values) {
        return None;
    }
    let own = workload.containers.iter().enumerate().filter(|(_, container)| !container.is_injected);
    let mut all = own.flat_map(|(index, it)| Metric::ALL.map(|metric| (index, metric, it.present[metric])));
    let (index, metric, present) = all.find(|(.., present)| !present.is_equal())?;
    let equal = values[index][metric];
    let apart = Pair { request: equal.request.map(|request| request.saturating_sub(metric.unit())), ..equal };
    let is_allowed = equal.request != present.request && within_ranges(workload, metric, apart) == apart;
    values[index][metric] = if is_allowed { apart } else { present };
    Some(index)
}
