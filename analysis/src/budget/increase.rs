//! `--max-increase`.

use std::collections::BTreeMap;

use podmonitor_recording::quantity::Decimal;

use super::verdict::{Outcome, Verdict, too_few};
use crate::comparison::{Comparison, Pair, change_percent};
use crate::container::Container;
use crate::metric::Metric;

const WHOLE: u128 = 1_000_000;

#[derive(Debug)]
pub struct MaxIncrease {
    /// In millionths, so that exactly 10% more is within 10%.
    pub millionths: u64,
    pub ignore_noise: bool,
    /// A container that has no baseline yet passes.
    pub allow_missing_baseline: bool,
}

/// Why a rise past the budget may mean nothing.
enum Noise {
    /// It is smaller than this.
    Small(u64),
    Scatter,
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
                    outcomes.extend(
                        [Metric::Cpu, Metric::Memory].map(|it| (name, self.compare(pair, it, min_samples))),
                    );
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

    fn compare(&self, pair: &Pair, metric: Metric, min_samples: usize) -> Outcome {
        let (name, Pair { baseline, current, .. }) = (metric.figure_name(), pair);
        let cannot_tell = |why: &str| (Verdict::CannotTell, format!("{name}: {why}"));
        let Some(before) = baseline.figure(metric) else {
            return cannot_tell("the baseline has no samples of it");
        };
        let Some(after) = current.figure(metric) else { return cannot_tell("it has no samples") };
        let change =
            change_percent(before, after).map(|change| format!(" ({change:+.1}%)")).unwrap_or_default();
        let allowed = Decimal { units: self.millionths, places: 4 };
        let detail = format!(
            "{name} {} → {}{change}, with +{allowed}% allowed",
            metric.show(before),
            metric.show(after)
        );
        let noise = self.is_over(before, after).then(|| self.noise(pair, metric, before, after)).flatten();
        let is_over = self.is_over(before, after) && !(self.ignore_noise && noise.is_some());
        let fewest =
            [baseline, current].iter().filter(|side| !side.is_whole).map(|side| side.usage.samples).min();
        match (pair.inconclusive.filter(|_| metric == Metric::Cpu), noise) {
            // If this run was throttled, the true rise is only larger. If the baseline was, it may not be real.
            (Some(why), _) if !is_over || baseline.usage.cpu_at_limit => {
                cannot_tell(&format!("inconclusive: {why}"))
            }
            (_, Some(_)) if is_over => {
                (Verdict::Over, format!("{detail}. This may be noise: see --ignore-noise"))
            }
            _ if is_over => (Verdict::Over, detail),
            _ if let Some(fewest) = fewest.filter(|it| *it < min_samples) => {
                cannot_tell(&too_few(fewest, pair.source, min_samples))
            }
            (_, Some(Noise::Small(floor))) => {
                (Verdict::Within, format!("{detail}. A rise under {} is ignored", metric.show(floor)))
            }
            (_, Some(Noise::Scatter)) => (
                Verdict::CannotTell,
                format!("{detail}. The scatter of the samples could explain it; record for longer"),
            ),
            (_, None) => (Verdict::Within, detail),
        }
    }

    fn is_over(&self, before: u64, after: u64) -> bool {
        u128::from(after) * WHOLE > u128::from(before) * (WHOLE + u128::from(self.millionths))
    }

    fn noise(&self, pair: &Pair, metric: Metric, before: u64, after: u64) -> Option<Noise> {
        let (Pair { baseline, current, .. }, rise) = (pair, after - before);
        let floor = if metric == Metric::Cpu { 10_000_000 } else { 8 << 20 };
        // A peak that comes from an OOM kill is no sample, and so no noise.
        if metric == Metric::Memory && Some(after) > current.usage.memory.map(|memory| memory.max) {
            return None;
        }
        if rise < floor {
            return Some(Noise::Small(floor));
        }
        let rests_on_bursts = metric == Metric::Cpu
            && current.scatter.lowest_cpu_p95.is_some_and(|low| !self.is_over(before, low));
        let has_no_scatter_yet = baseline.usage.samples.min(current.usage.samples) < 2;
        (rests_on_bursts || has_no_scatter_yet || rise <= current.scatter.margin(baseline.scatter, metric))
            .then_some(Noise::Scatter)
    }
}
