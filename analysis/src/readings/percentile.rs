//! Percentiles in which each value counts for the time that it stands for, so that readings can have any spacing.

use std::time::Duration;

use podmonitor_recording::statistics::Statistics;

use super::metric::float;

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
    pub fn statistics(&mut self) -> Option<Statistics> {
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

/// A metrics server's windows wobble by a few milliseconds, and evenly spaced samples should weigh the same.
pub fn milliseconds(time: Duration) -> u32 {
    let exact = u32::try_from(time.as_millis()).unwrap_or(u32::MAX).max(1);
    if exact < 5000 { exact } else { exact.saturating_add(500) / 1000 * 1000 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statistics(readings: &[(u64, u64)]) -> Option<Statistics> {
        let readings = readings.iter().map(|(value, millis)| (*value, Duration::from_millis(*millis)));
        readings.collect::<Distribution>().statistics()
    }

    #[test]
    fn a_reading_counts_as_often_as_its_weight() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..200 {
            let readings: Vec<_> = (0..count).map(|_| (random.u64(..50), random.u64(1..20))).collect();
            let repeated = readings.iter().flat_map(|(value, weight)| (0..*weight).map(|_| (*value, 1.0)));
            let (found, expected) = (statistics(&readings).unwrap(), Statistics::of(repeated).unwrap());
            assert!((found.mean - expected.mean).abs() < 1e-9);
            assert_eq!(Statistics { mean: 0.0, ..found }, Statistics { mean: 0.0, ..expected });
        }
        assert_eq!(statistics(&[]), None);
    }

    #[test]
    fn a_burst_of_fast_readings_does_not_outweigh_the_calm_hour_around_it() {
        let readings = [vec![(10, 15_000); 240], vec![(900, 100); 300]].concat();
        let found = statistics(&readings).unwrap();
        assert_eq!([found.p50, found.p95, found.p99, found.max], [10, 10, 10, 900]);
    }

    #[test]
    fn windows_that_wobble_weigh_the_same() {
        assert_eq!(statistics(&[(1, 14_995), (2, 15_004)]).unwrap().p50, 1);
    }
}
