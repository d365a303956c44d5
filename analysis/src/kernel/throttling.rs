//! How often the kernel held a container back at its CPU limit.

use podmonitor_recording::kernel::{Field, KernelReading};
use serde::Serialize;

use crate::readings::float;

const PERIOD_MILLIS: u64 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Throttling {
    /// The CPU periods in which it ran under a limit.
    pub periods: Option<u64>,
    pub throttled_periods: Option<u64>,
    pub throttled_percent: Option<f64>,
    /// It is often enough that its demand is unknown.
    pub throttled: bool,
}

impl Throttling {
    pub fn of<'a>(readings: impl IntoIterator<Item = &'a KernelReading, IntoIter: Clone>) -> Self {
        let readings = readings.into_iter();
        let sum = |field| Field::sum(field, readings.clone());
        Self::counted(sum(Field::Periods), sum(Field::ThrottledPeriods), sum(Field::Window).unwrap_or(0))
    }

    /// `millis` is the time in which these were counted.
    pub fn counted(periods: Option<u64>, throttled_periods: Option<u64>, millis: u64) -> Self {
        let percent =
            periods.zip(throttled_periods).map(|(all, part)| 100.0 * float(part) / float(all.max(1)));
        // Only periods in which it runs are counted, so a few at the start of an idle container are a high share.
        let least = (millis / PERIOD_MILLIS / 50).max(10);
        let throttled = throttled_periods >= Some(least) && percent >= Some(10.0);
        Self { periods, throttled_periods, throttled_percent: percent, throttled }
    }

    /// Such as `throttled in 535 of 1190 CPU periods (45%)`. It is `None` if it ran under no limit.
    pub fn describe(self) -> Option<String> {
        let (all, part) = (self.periods.filter(|all| *all > 0)?, self.throttled_periods?);
        Some(format!("throttled in {part} of {all} CPU periods ({:.0}%)", self.throttled_percent?))
    }
}
