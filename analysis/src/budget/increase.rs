//! `--max-increase`.

use std::collections::BTreeMap;

use itertools::Itertools;
use podmonitor_recording::quantity::Decimal;

use super::comparison::{Comparison, Figure, Pair};
use super::verdict::{Budget, Check, Outcome, Verdict, too_few};
use crate::readings::{Metric, whole};
use crate::usage::Container;

const WHOLE: u128 = 1_000_000;
const SCATTER: &str = "The scatter of the samples could explain it; record for longer";
const UNSEEN: &str = "The time that was not measured could explain it; record with the node agent, or bound only \
    memory, as with --max-increase memory=10%";

/// Without a `comparison` there is no baseline yet.
pub fn checks<'a>(
    budget: &Budget,
    containers: impl Iterator<Item = &'a Container<'a>>,
    comparison: Option<&Comparison>,
) -> Vec<Check> {
    let mut checks = Vec::new();
    for (name, replicas) in BTreeMap::from_iter(containers.into_group_map_by(|it| &it.key.container)) {
        let pair = comparison.and_then(|it| it.containers.iter().find(|pair| pair.container == *name));
        let mut add = |outcome| checks.push(Check::new(name, pair.map(|pair| pair.source), outcome));
        let samples = replicas.iter().map(|it| it.best_usage().samples).sum();
        let is_short = samples < budget.min_samples;
        match pair.filter(|pair| !budget.allow_missing_baseline || pair.baseline.usage.samples > 0) {
            Some(pair) => Metric::ALL.into_iter().filter_map(|it| compare(budget, pair, it)).for_each(add),
            // Such a run could not serve as the next one's baseline.
            None if is_short && !replicas.iter().all(|it| it.has_enough(budget.min_samples)) => {
                add((Verdict::CannotTell, too_few(samples, replicas[0].source(), budget.min_samples)));
            }
            None => add((Verdict::Within, "it has no baseline yet, so no rise was checked".into())),
        }
    }
    if comparison.is_some_and(|comparison| comparison.baseline_lost) {
        checks.push(Check::new("baseline", None, (Verdict::CannotTell, "a part of it was lost".to_owned())));
    }
    checks
}

/// `None` if this metric may rise.
fn compare(budget: &Budget, pair: &Pair, metric: Metric) -> Option<Outcome> {
    let allowed = budget.max_increase[metric]?;
    let Pair { baseline, current, .. } = pair;
    let figure = pair.figure(metric);
    let cannot_tell = |why: &str| Some((Verdict::CannotTell, format!("{figure}: {why}")));
    let Some(before) = figure.of(baseline) else { return cannot_tell("the baseline has no samples of it") };
    let Some(after) = figure.of(current) else { return cannot_tell("it has no samples") };
    let change = figure.change(baseline, current).map(|it| format!(" ({it:+.1}%)")).unwrap_or_default();
    let [old, new] = [before, after].map(|it| figure.show(it));
    let detail =
        format!("{figure} {old} → {new}{change}, with +{}% allowed", Decimal { units: allowed, places: 4 });
    let has_risen = exceeds(before, after, allowed);
    let noise = has_risen.then(|| noise(pair, metric, [before, after], allowed)).flatten();
    let is_over = has_risen && !(budget.ignore_noise && noise.is_some());
    let fewest = [baseline, current].iter().filter(|it| !it.is_whole).map(|it| it.usage.samples).min();
    match (pair.inconclusive.filter(|_| metric == Metric::Cpu), noise) {
        // If this run was throttled, the true rise is only larger. If the baseline was, it may not be real.
        (Some(why), _) if !is_over || baseline.usage.cpu_at_limit => {
            cannot_tell(&format!("inconclusive: {why}"))
        }
        (_, Some(_)) if is_over => {
            Some((Verdict::Over, format!("{detail}. This may be noise, which --ignore-noise=false counts")))
        }
        _ if is_over => Some((Verdict::Over, detail)),
        _ if let Some(fewest) = fewest.filter(|it| *it < budget.min_samples) => {
            cannot_tell(&too_few(fewest, pair.source, budget.min_samples))
        }
        (_, Some((verdict, why))) => Some((verdict, format!("{detail}. {why}"))),
        (_, None) => Some((Verdict::Within, detail)),
    }
}

fn exceeds(before: u64, after: u64, allowed: u64) -> bool {
    u128::from(after) * WHOLE > u128::from(before) * (WHOLE + u128::from(allowed))
}

/// The least rise that identical runs do not show.
fn floor(figure: Figure, before: u64) -> u64 {
    const MI: u64 = 1 << 20;
    match figure {
        Figure::CpuP95 => 10_000_000,
        // The same work takes longer on a core whose caches, or whose other thread, a neighbour uses.
        Figure::CpuTime => (before / 5 * 3).max(50_000_000),
        // The runtime's own start leaves up to 7Mi in the kernel's mark.
        Figure::PeakMemory => (before / 4).min(8 * MI).max((8 * MI).saturating_sub(before)),
    }
}

/// Why a rise past the budget may mean nothing, and the verdict then.
fn noise(pair: &Pair, metric: Metric, [before, after]: [u64; 2], allowed: u64) -> Option<Outcome> {
    let (Pair { baseline, current, .. }, rise) = (pair, after - before);
    // A peak that comes from an OOM kill is no sample, and so no noise.
    if metric == Metric::Memory && Some(after) > current.usage.memory.map(|memory| memory.max) {
        return None;
    }
    let floor = floor(pair.figure(metric), before);
    if rise < floor {
        let floor = pair.figure(metric).show(floor);
        return Some((Verdict::Within, format!("A rise under {floor} is ignored")));
    }
    if let Some((old, new)) = baseline.cpu_time.zip(current.cpu_time).filter(|_| metric == Metric::Cpu) {
        let [most_before, least_after] = [old.highest(new), new.lowest()].map(|seconds| whole(seconds * 1e9));
        let is_sure =
            exceeds(most_before, least_after, allowed) && least_after >= before.saturating_add(floor);
        return (!is_sure).then(|| (Verdict::CannotTell, UNSEEN.to_owned()));
    }
    // The kernel's mark of a whole run is exact.
    if pair.have_completed() && baseline.is_whole {
        return None;
    }
    let rests_on_bursts = metric == Metric::Cpu
        && current.scatter.lowest_cpu_p95.is_some_and(|low| !exceeds(before, low, allowed));
    let has_no_scatter_yet = baseline.usage.samples.min(current.usage.samples) < 2;
    (rests_on_bursts || has_no_scatter_yet || rise <= current.scatter.margin(baseline.scatter, metric))
        .then(|| (Verdict::CannotTell, SCATTER.to_owned()))
}
