//! The statistics of a series of readings.

/// Percentiles are nearest-rank, so each is a value that was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub mean: f64,
    pub p50: u64,
    pub p95: u64,
    pub p99: u64,
    pub max: u64,
}

impl Statistics {
    /// Of `(value, weight)` pairs, in linear time. The weights, which must be positive, bear on the mean alone.
    #[expect(clippy::cast_precision_loss, reason = "a mean needs no more than 15 digits")]
    pub fn of(readings: impl Iterator<Item = (u64, f64)>) -> Option<Self> {
        let mut values = Vec::with_capacity(readings.size_hint().0);
        let (mut sum, mut weights) = (0.0, 0.0);
        for (value, weight) in readings {
            sum += value as f64 * weight;
            weights += weight;
            values.push(value);
        }
        let count = values.len();
        let max = *values.iter().max()?;
        // Each selection leaves the smaller values before it, so the next looks only at those.
        let mut end = count;
        let [p99, p95, p50] = [99, 95, 50].map(|percent| {
            let rank = nearest_rank(count, percent);
            let value = *values[..end].select_nth_unstable(rank - 1).1;
            end = rank;
            value
        });
        Some(Self { mean: sum / weights, p50, p95, p99, max })
    }
}

/// The place of a percentile among `count` ascending values, counted from 1.
pub fn nearest_rank(count: usize, percent: usize) -> usize {
    (count * percent).div_ceil(100)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From numpy: `average(values, weights=weights)` and `percentile(values, q, method="inverted_cdf")`.
    #[test]
    fn agrees_with_numpy() {
        let expected = [
            (1, 7_919.000_000, [7_919, 7_919, 7_919, 7_919]),
            (2, 20_313.956_522, [7_919, 31_676, 31_676, 31_676]),
            (19, 397_083.927_126, [338_308, 958_199, 958_199, 958_199]),
            (20, 383_122.380_228, [288_585, 858_753, 958_199, 958_199]),
            (21, 387_120.461_538, [338_308, 858_753, 958_199, 958_199]),
            (100, 481_531.921_357, [493_020, 954_906, 972_077, 981_288]),
            (101, 484_508.495_420, [495_062, 954_906, 972_077, 981_288]),
            (9973, 499_252.740_692, [498_076, 951_630, 990_173, 999_957]),
        ];
        for (count, mean, ranks) in expected {
            let readings =
                (1..=count).map(|i: u32| (u64::from(i).pow(2) * 7919 % 1_000_003, f64::from(10 + i % 7)));
            let found = Statistics::of(readings).unwrap();
            assert_eq!([found.p50, found.p95, found.p99, found.max], ranks, "{count} values");
            assert!((found.mean - mean).abs() < 1e-5, "{count} values: {}", found.mean);
        }
    }

    #[test]
    fn no_readings_have_no_statistics() {
        assert_eq!(Statistics::of(std::iter::empty()), None);
    }
}
