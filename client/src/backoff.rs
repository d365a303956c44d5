use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Waits that double up to a ceiling, with jitter so that many clients do not retry in step.
///
/// It wraps backon, whose own iterator can neither be reset nor change its ceiling as the scrape period does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn failures(self) -> u32 {
        self.failures
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failure, and gives the wait before the next attempt.
    pub fn next_wait(&mut self, ceiling: Duration) -> Duration {
        // The jitter adds up to 100%, so the waits before it are halved.
        let waits =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_delay(ceiling / 2);
        let wait = waits.with_jitter().without_max_times().build().nth(self.failures.min(32) as usize);
        self.failures = self.failures.saturating_add(1);
        wait.unwrap_or(ceiling)
    }
}

/// Between `least` and `most` percent of `duration`.
pub fn jitter(duration: Duration, least: u32, most: u32) -> Duration {
    duration / 10_000 * fastrand::u32(least * 100..=most * 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_the_ceiling_and_differ() {
        fastrand::seed(1);
        let (mut backoff, ceiling) = (Backoff::default(), Duration::from_secs(30));
        let waits: Vec<_> = (0..100).map(|_| backoff.next_wait(ceiling)).collect();
        assert!(waits[0] <= Duration::from_secs(1));
        assert!(waits[5..].iter().all(|wait| (ceiling / 2..=ceiling).contains(wait)));
        assert_ne!(waits[98], waits[99]);
    }
}
