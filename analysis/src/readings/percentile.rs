//! Percentiles in which each value counts for the time that it stands for, so that readings can have any spacing.

use std::time::Duration;

use super::metric::float;

/// Each percentile is a value that was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub mean: f64,
    pub p50: u64,
    pub p95: u64,
    pub p99: u64,
    pub max: u64,
}

/// Values with their weights, in milliseconds.
#[derive(Debug, Default)]
pub struct Distribution {
    values: Vec<(u64, u32)>,
    total: u64,
    /// The sum of value × seconds, and of the seconds, without the rounding of [`milliseconds`].
    integral: f64,
    seconds: f64,
}

impl FromIterator<(u64, Duration)> for Distribution {
    fn from_iter<I: IntoIterator<Item = (u64, Duration)>>(readings: I) -> Self {
        let mut all = Self::default();
        for (value, time) in readings {
            let (weight, seconds) = (milliseconds(time), time.as_secs_f64().max(1e-3));
            all.values.push((value, weight));
            all.total += u64::from(weight);
            all.integral += float(value) * seconds;
            all.seconds += seconds;
        }
        all
    }
}

impl Distribution {
    pub fn statistics(mut self) -> Option<Statistics> {
        Some(Statistics {
            max: self.values.iter().map(|(value, _)| *value).max()?,
            mean: self.integral / self.seconds,
            p50: self.percentile(50)?,
            p95: self.percentile(95)?,
            p99: self.percentile(99)?,
        })
    }

    /// The lowest value that was not exceeded for this share of the time. It takes linear time.
    pub fn percentile(&mut self, percent: u64) -> Option<u64> {
        let (mut rest, mut wanted) = (&mut self.values[..], (self.total * percent).div_ceil(100).max(1));
        while !rest.is_empty() {
            let middle = rest.len() / 2;
            let (lower, &mut (value, weight), higher) = rest.select_nth_unstable_by_key(middle, |it| it.0);
            let below: u64 = lower.iter().map(|(_, weight)| u64::from(*weight)).sum();
            if wanted <= below {
                rest = lower;
            } else if wanted <= below + u64::from(weight) {
                return Some(value);
            } else {
                (rest, wanted) = (higher, wanted - below - u64::from(weight));
            }
        }
        None
    }
}

/// Of two in the middle, the lower.
pub fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

/// A metrics server's windows wobble by a few milliseconds, and evenly spaced samples should weigh the same.
pub fn milliseconds(time: Duration) -> u32 {
    let exact = u32::try_from(time.as_millis()).unwrap_or(u32::MAX).max(1);
    if exact < 5000 { exact } else { exact.saturating_add(500) / 1000 * 1000 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statistics(readings: impl IntoIterator<Item = (u64, u64)>) -> Option<Statistics> {
        let readings = readings.into_iter().map(|(value, millis)| (value, Duration::from_millis(millis)));
        readings.collect::<Distribution>().statistics()
    }

    /// From numpy: `average(values, weights=weights)` and `percentile(values, q, method="inverted_cdf")`.
    #[test]
    fn agrees_with_numpy() {
        for (count, mean, ranks) in [
            (1, 7_919.000_000, [7_919, 7_919, 7_919, 7_919]),
            (2, 20_313.956_522, [7_919, 31_676, 31_676, 31_676]),
            (19, 397_083.927_126, [338_308, 958_199, 958_199, 958_199]),
            (20, 383_122.380_228, [288_585, 858_753, 958_199, 958_199]),
            (21, 387_120.461_538, [338_308, 858_753, 958_199, 958_199]),
            (100, 481_531.921_357, [493_020, 954_906, 972_077, 981_288]),
            (101, 484_508.495_420, [495_062, 954_906, 972_077, 981_288]),
            (9973, 499_252.740_692, [498_076, 951_630, 990_173, 999_957]),
        ] {
            let readings = (1..=count).map(|i: u64| (i * i * 7919 % 1_000_003, 10 + i % 7));
            assert!((statistics(readings.clone()).unwrap().mean - mean).abs() < 1e-5, "{count} values");
            let even = statistics(readings.map(|(value, _)| (value, 1))).unwrap();
            assert_eq!([even.p50, even.p95, even.p99, even.max], ranks, "{count} values");
        }
    }

    #[test]
    fn a_reading_counts_as_often_as_its_weight() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..200 {
            let readings: Vec<_> = (0..count).map(|_| (random.u64(..50), random.u64(1..20))).collect();
            let repeated = readings.iter().flat_map(|(value, weight)| (0..*weight).map(|_| (*value, 1)));
            let expected = statistics(repeated).unwrap();
            let found = statistics(readings).unwrap();
            assert!((found.mean - expected.mean).abs() < 1e-9);
            assert_eq!(Statistics { mean: 0.0, ..found }, Statistics { mean: 0.0, ..expected });
        }
        assert_eq!(statistics([]), None);
    }

    #[test]
    fn a_burst_of_fast_readings_does_not_outweigh_the_calm_hour_around_it() {
        let readings = [vec![(10, 15_000); 240], vec![(900, 100); 300]].concat();
        let found = statistics(readings).unwrap();
        assert_eq!([found.p50, found.p95, found.p99, found.max], [10, 10, 10, 900]);
    }

    #[test]
    fn windows_that_wobble_weigh_the_same() {
        assert_eq!(statistics([(1, 14_995), (2, 15_004)]).unwrap().p50, 1);
    }
}
