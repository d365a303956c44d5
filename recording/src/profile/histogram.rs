//! How many seconds a container spent at each level of CPU. The levels lie 5% apart, and each value is rounded up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// No lower request is advised.
const LOWEST_NANOCORES: u64 = 10_000_000;

/// The highest value of each bucket, in nanocores. The last is about 2,500 cores.
const BOUNDS: [u64; 256] = {
    let (mut bounds, mut index) = ([LOWEST_NANOCORES; 256], 1);
    while index < bounds.len() {
        bounds[index] = bounds[index - 1] + bounds[index - 1] / 20;
        index += 1;
    }
    bounds
};

/// It is stored as words such as `12:300`, for 300 seconds in bucket 12. A bare number is for the next bucket.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Histogram(BTreeMap<u8, u64>);

impl Histogram {
    pub fn add(&mut self, nanocores: u64, seconds: u64) {
        let bucket = u8::try_from(BOUNDS.partition_point(|bound| *bound < nanocores)).unwrap_or(u8::MAX);
        self.add_to(bucket, seconds);
    }

    pub fn merge(&mut self, other: &Self) {
        for (bucket, seconds) in &other.0 {
            self.add_to(*bucket, *seconds);
        }
    }

    fn add_to(&mut self, bucket: u8, seconds: u64) {
        if seconds > 0 {
            let sum = self.0.entry(bucket).or_default();
            *sum = sum.saturating_add(seconds);
        }
    }

    pub fn seconds(&self) -> u64 {
        self.seconds_above(0)
    }

    /// A level that is within 5% of `nanocores` may count too.
    pub fn seconds_above(&self, nanocores: u64) -> u64 {
        let above = self.0.iter().filter(|(bucket, _)| BOUNDS[usize::from(**bucket)] > nanocores);
        above.fold(0, |sum, (_, seconds)| sum.saturating_add(*seconds))
    }

    /// The nanocores that were not exceeded for this share of the time.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let (total, mut sum) = (self.0.values().copied().map(u128::from).sum::<u128>(), 0);
        let (bucket, _) = self.0.iter().find(|(_, seconds)| {
            sum += u128::from(**seconds);
            sum * 100 >= total * u128::from(percent)
        })?;
        Some(BOUNDS[usize::from(*bucket)])
    }

    pub(super) fn buckets(&self) -> usize {
        self.0.len()
    }

    /// Makes it shorter by moving one bucket into the next: the one that moves least time least far. Those from p90 to
    /// p99 go last, as requests are made from them.
    pub(super) fn shorten(&mut self) {
        let (total, mut below) = (u128::from(self.seconds()), 0);
        let moves = self.0.iter().zip(self.0.keys().skip(1)).map(|((bucket, seconds), next)| {
            let seconds = u128::from(*seconds);
            let is_precious = below * 100 < total * 99 && (below + seconds) * 100 >= total * 90;
            let holds_p95 = (below * 100..(below + seconds) * 100 + 1).contains(&(total * 95));
            below += seconds;
            ((holds_p95, is_precious, seconds * u128::from(next - bucket)), *bucket, *next)
        });
        if let Some((_, bucket, next)) = moves.min()
            && let Some(seconds) = self.0.remove(&bucket)
        {
            self.add_to(next, seconds);
        }
    }
}

impl From<Histogram> for String {
    fn from(histogram: Histogram) -> Self {
        let mut next = Some(0);
        let words = histogram.0.into_iter().map(|(bucket, seconds)| {
            let is_next = std::mem::replace(&mut next, bucket.checked_add(1)) == Some(bucket);
            if is_next { seconds.to_string() } else { format!("{bucket}:{seconds}") }
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Histogram {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (mut histogram, mut next) = (Self::default(), Some(0));
        for word in text.split_whitespace() {
            let (bucket, seconds) =
                word.split_once(':').map_or((next, word), |(bucket, rest)| (bucket.parse().ok(), rest));
            let (bucket, seconds) = bucket.zip(seconds.parse().ok()).ok_or("it is not a histogram")?;
            histogram.add_to(bucket, seconds);
            next = bucket.checked_add(1);
        }
        Ok(histogram)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_at_most_five_percent_above_the_truth_and_survives_being_stored() {
        let values: Vec<u64> = (1..=1000).map(|step| 10_000_000 + step * step * 31_337).collect();
        let mut histogram = Histogram::default();
        for value in &values {
            histogram.add(*value, 15);
        }
        let stored = Histogram::try_from(String::from(histogram.clone())).unwrap();
        assert_eq!(stored, histogram);
        for percent in 1..=100 {
            let (truth, found) = (values[usize::from(percent) * 10 - 1], stored.percentile(percent).unwrap());
            assert!((truth..=truth + truth / 20).contains(&found), "p{percent}: {found} for {truth}");
        }
    }

    #[test]
    fn rare_bursts_of_every_height_do_not_raise_the_percentile_of_a_shortened_one() {
        let mut histogram = Histogram::default();
        histogram.add(20_000_000, 80_000);
        (1..200).for_each(|step| histogram.add(step * 30_000_000, 15));
        let truth = [50, 95, 100].map(|it| histogram.percentile(it));
        while histogram.buckets() > 8 {
            histogram.shorten();
        }
        assert_eq!([50, 95, 100].map(|it| histogram.percentile(it)), truth);
    }

    #[test]
    fn the_stored_form_never_changes_and_anything_else_is_refused() {
        let read = |text: &str| Histogram::try_from(text.to_owned());
        let histogram = read("90 14:5 5").unwrap();
        assert_eq!([90, 95, 100].map(|it| histogram.percentile(it).unwrap() / 100_000), [100, 197, 207]);
        assert!(["x", "256:1", "255:1 1", "1:-1", "1:"].iter().all(|text| read(text).is_err()));
    }
}
