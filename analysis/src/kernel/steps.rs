//! A run's readings in equal steps of time, as an incident stores them.

use std::ops::Range;

use podmonitor_recording::kernel::Field;

use super::need::Run;

/// Memory is the highest in the step, in bytes. A step without a reading has nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub need: Option<u64>,
    pub files: Option<u64>,
    pub cache: Option<u64>,
    /// In nanocore-milliseconds, and the milliseconds that it was measured for.
    cpu: (u64, u64),
    /// The throttled periods, and all.
    periods: (u64, u64),
}

impl Step {
    pub fn millicores(self) -> Option<u64> {
        Some(self.cpu.0.checked_div(self.cpu.1)?.div_ceil(1_000_000))
    }

    pub fn throttled_percent(self) -> Option<u64> {
        (self.periods.0 * 100).checked_div(self.periods.1)
    }
}

impl Run<'_> {
    /// Cuts `seconds` since 1970 into steps of `length` seconds.
    pub fn steps(self, seconds: Range<i64>, length: u32) -> Vec<Step> {
        let index = |second: i64| usize::try_from((second - seconds.start).div_euclid(length.into())).ok();
        let mut steps = vec![Step::default(); index(seconds.end - 1).map_or(0, |last| last + 1)];
        let mut level = None;
        for (reading, need) in self.readings.iter().zip(self.needs(self.has_start)) {
            // A last reading comes after the processes have ended, so the level before it stands for its window.
            let need = need.max(level.filter(|_| reading.end.is_some()));
            level = self.level(reading);
            let Some(step) = index(reading.millis.div_euclid(1000)).and_then(|index| steps.get_mut(index))
            else {
                continue;
            };
            step.need = step.need.max(need);
            step.files = step.files.max(reading.get(Field::Shmem).map(|_| self.files(reading)));
            step.cache = step.cache.max(reading.get(Field::Cache));
            if let Some((cpu, window)) = reading.get(Field::Cpu).zip(reading.get(Field::Window)) {
                step.cpu = (step.cpu.0.saturating_add(cpu.saturating_mul(window)), step.cpu.1 + window);
            }
            if let Some((part, all)) = reading.get(Field::ThrottledPeriods).zip(reading.get(Field::Periods)) {
                step.periods = (step.periods.0 + part, step.periods.1 + all);
            }
        }
        steps
    }
}
