//! How often `--max-increase 10%` fails a run, on seeded pairs of noisy recordings.

use std::f64::consts::TAU;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use podmonitor_analysis::budget::{Budget, Verdict};
use podmonitor_analysis::readings::{ByMetric, whole};
use podmonitor_analysis::{Key, Point, Recording, Report, Span};
use podmonitor_recording::{Bytes, Nanocores};

const PAIRS: usize = 2000;

/// Forty samples around 200m and 200Mi, each times its factor, with normal noise of 5%.
fn recording(rng: &mut Rng, [cpu, memory]: [f64; 2]) -> Recording {
    let mut noisy = |mean: f64| {
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        whole(mean * (1.0 + 0.05 * normal))
    };
    let point = |index: i64| {
        let (cpu, memory) = (Nanocores(noisy(200e6 * cpu)), Bytes(noisy(200.0 * 1_048_576.0 * memory)));
        Point::new(Timestamp::from_second(15 * index).unwrap(), cpu, memory, Some(Duration::from_secs(15)))
    };
    Recording { series: [(Key::default(), (0..40).map(point).collect())].into(), ..Recording::default() }
}

/// How many of the pairs are over the budget.
fn failures(rise: [f64; 2]) -> usize {
    let max_increase = ByMetric::from_fn(|_| Some(100_000));
    let budget = Budget { max_increase, ignore_noise: true, min_samples: 3, ..Budget::default() };
    let mut rng = Rng::with_seed(12);
    let fails = |_: &usize| {
        let recordings = [recording(&mut rng, [1.0, 1.0]), recording(&mut rng, rise)];
        let [baseline, mut report] =
            recordings.each_ref().map(|it| Report::new(String::new(), it, Span::default(), &[]));
        report.compare_with(&baseline);
        report.judge(&budget, false);
        report.budget.unwrap().verdict == Verdict::Over
    };
    let failures = (0..PAIRS).filter(fails).count();
    println!("{failures} of {PAIRS} pairs fail with the factors {rise:?}");
    failures
}

#[test]
fn under_2_percent_of_equal_pairs_fail() {
    assert!(failures([1.0, 1.0]) * 100 < PAIRS * 2);
}

#[test]
fn over_99_percent_of_rises_of_30_percent_fail() {
    for rise in [[1.3, 1.3], [1.3, 1.0], [1.0, 1.3]] {
        assert!(failures(rise) * 100 > PAIRS * 99);
    }
}
