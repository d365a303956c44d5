//! `--max-increase`.

use std::collections::BTreeMap;

use podmonitor_recording::quantity::Decimal;

use super::comparison::{Comparison, Figure, Pair, change_percent};
use super::verdict::{Outcome, Verdict, too_few};
use crate::readings::metric::{Metric, whole};
use crate::usage::container::Container;

const WHOLE: u128 = 1_000_000;

#[derive(Debug)]
pub struct MaxIncrease {
    /// In millionths, so that exactly 10% more is within 10%. With `None` any rise passes.
    pub cpu: Option<u64>,
    pub memory: Option<u64>,
    pub ignore_noise: bool,
    /// A container that has no baseline yet passes.
    pub allow_missing_baseline: bool,
}

/// Why a rise past the budget may mean nothing.
enum Noise {
    /// It is smaller than this.
    Small(u64),
    Scatter,
    /// It may lie in the time for which nothing measured one of the runs.
    Unseen,
}

impl MaxIncrease {
    /// The outcomes, each with its subject. Without a `comparison` there is no baseline yet.
    pub(super) fn check<'a>(
        &self,
        containers: &[&'a Container<'_>],
        comparison: Option<&Comparison>,
        min_samples: usize,
    ) -> Vec<(&'a str, Outcome)> {
        let mut by_name = BTreeMap::<&str, Vec<_>>::new();
        for container in containers {
            by_name.entry(&container.key.container).or_default().push(container);
        }
        let mut outcomes = Vec::new();
        for (name, replicas) in by_name {
            let samples = replicas.iter().map(|it| it.best_usage().samples).sum();
            let pair = comparison.and_then(|it| it.containers.iter().find(|pair| pair.container == name));
            match pair.filter(|pair| !self.allow_missing_baseline || pair.baseline.usage.samples > 0) {
                Some(pair) => {
                    for (metric, allowed) in [(Metric::Cpu, self.cpu), (Metric::Memory, self.memory)] {
                        outcomes
                            .extend(allowed.map(|it| (name, self.compare(pair, metric, it, min_samples))));
                    }
                }
                // Such a run could not serve as the next one's baseline.
                None if samples < min_samples && !replicas.iter().all(|it| it.has_enough(min_samples)) => {
                    outcomes.push((
                        name,
                        (Verdict::CannotTell, too_few(samples, replicas[0].source(), min_samples)),
                    ));
                }
                None => outcomes
                    .push((name, (Verdict::Within, "it has no baseline yet, so no rise was checked".into()))),
            }
        }
        if comparison.is_some_and(|comparison| comparison.baseline_lost) {
            outcomes.push(("baseline", (Verdict::CannotTell, "a part of it was lost".to_owned())));
        }
        outcomes
    }

    fn compare(&self, pair: &Pair, metric: Metric, allowed: u64, min_samples: usize) -> Outcome {
        let (figure, Pair { baseline, current, .. }) = (pair.figure(metric), pair);
        let cannot_tell = |why: &str| (Verdict::CannotTell, format!("{}: {why}", figure.name()));
        let Some(before) = figure.of(baseline) else {
            return cannot_tell("the baseline has no samples of it");
        };
        let Some(after) = figure.of(current) else { return cannot_tell("it has no samples") };
        let change =
            change_percent(before, after).map(|change| format!(" ({change:+.1}%)")).unwrap_or_default();
        let detail = format!(
            "{} {} → {}{change}, with +{}% allowed",
            figure.name(),
            figure.show(before),
            figure.show(after),
            Decimal { units: allowed, places: 4 }
        );
        let has_risen = exceeds(before, after, allowed);
        let noise = has_risen.then(|| noise(pair, metric, [before, after], allowed)).flatten();
        let is_over = has_risen && !(self.ignore_noise && noise.is_some());
        let fewest =
            [baseline, current].iter().filter(|side| !side.is_whole).map(|side| side.usage.samples).min();
        match (pair.inconclusive.filter(|_| metric == Metric::Cpu), noise) {
            // If this run was throttled, the true rise is only larger. If the baseline was, it may not be real.
            (Some(why), _) if !is_over || baseline.usage.cpu_at_limit => {
                cannot_tell(&format!("inconclusive: {why}"))
            }
            (_, Some(_)) if is_over => {
                (Verdict::Over, format!("{detail}. This may be noise, which --ignore-noise=false counts"))
            }
            _ if is_over => (Verdict::Over, detail),
            _ if let Some(fewest) = fewest.filter(|it| *it < min_samples) => {
                cannot_tell(&too_few(fewest, pair.source, min_samples))
            }
            (_, Some(Noise::Small(floor))) => {
                (Verdict::Within, format!("{detail}. A rise under {} is ignored", figure.show(floor)))
            }
            (_, Some(Noise::Scatter)) => (
                Verdict::CannotTell,
                format!("{detail}. The scatter of the samples could explain it; record for longer"),
            ),
            (_, Some(Noise::Unseen)) => (
                Verdict::CannotTell,
                format!(
                    "{detail}. The time that was not measured could explain it; record with the node \
                     agent, or bound only memory, as with --max-increase memory=10%"
                ),
            ),
            (_, None) => (Verdict::Within, detail),
        }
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

fn noise(pair: &Pair, metric: Metric, [before, after]: [u64; 2], allowed: u64) -> Option<Noise> {
    let (Pair { baseline, current, .. }, rise) = (pair, after - before);
    // A peak that comes from an OOM kill is no sample, and so no noise.
    if metric == Metric::Memory && Some(after) > current.usage.memory.map(|memory| memory.max) {
        return None;
    }
    let floor = floor(pair.figure(metric), before);
    if rise < floor {
        return Some(Noise::Small(floor));
    }
    if let Some((old, new)) = baseline.cpu_time.zip(current.cpu_time).filter(|_| metric == Metric::Cpu) {
        let [most_before, least_after] = [old.highest(new), new.lowest()].map(|seconds| whole(seconds * 1e9));
        let is_sure =
            exceeds(most_before, least_after, allowed) && least_after >= before.saturating_add(floor);
        return (!is_sure).then_some(Noise::Unseen);
    }
    // The kernel's mark of a whole run is exact.
    if pair.have_completed() && baseline.is_whole {
        return None;
    }
    let rests_on_bursts = metric == Metric::Cpu
        && current.scatter.lowest_cpu_p95.is_some_and(|low| !exceeds(before, low, allowed));
    let has_no_scatter_yet = baseline.usage.samples.min(current.usage.samples) < 2;
    (rests_on_bursts || has_no_scatter_yet || rise <= current.scatter.margin(baseline.scatter, metric))
        .then_some(Noise::Scatter)
}
