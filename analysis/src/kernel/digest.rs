//! Reduces a run's readings to what its workload's profile keeps, a stretch at a time.

use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_recording::kernel::{Field, KernelReading, RunEnd};
use podmonitor_recording::profile::{ContainerProfile, Day};
use podmonitor_recording::{Bytes, Nanocores};

use super::need::{Run, STAT_LAG_MILLIS, has_files, mapped};
use crate::readings::{Mean, whole};

/// Remembers how far one run has been digested.
#[derive(Debug, Default)]
pub struct Digester {
    until: Option<i64>,
    open: Mean,
    /// These two are of the run's whole life so far, since a spike that recurs raises the mark only once.
    peak: Option<u64>,
    mark: Option<u64>,
    /// Set once it has taken the run's last reading.
    pub end: Option<RunEnd>,
}

impl Digester {
    /// The time in milliseconds after which [`Self::take`] needs the readings. They overlap with the last stretch.
    pub fn needs_after(&self) -> i64 {
        self.until.map_or(i64::MIN, |until| until - 2 * STAT_LAG_MILLIS)
    }

    /// A part for the profile, without a name, unless nothing is new. `has_leftover` says that the files which ended
    /// containers left count as its own, and `limit` is its memory limit.
    pub fn take(
        &mut self,
        readings: &[KernelReading],
        has_start: bool,
        has_leftover: bool,
        limit: Option<Bytes>,
    ) -> Option<ContainerProfile> {
        let last = readings.last()?;
        self.end = last.end;
        // Whether a rise of the mark was page cache shows only a moment later.
        let until = if last.end.is_some() { last.millis } else { last.millis - STAT_LAG_MILLIS };
        let range = readings.partition_point(|it| Some(it.millis) <= self.until)
            ..readings.partition_point(|it| it.millis <= until);
        let new = readings.get(range.clone()).filter(|new| !new.is_empty())?;
        let run = Run { readings, has_start, counts_leftover: has_leftover || has_files(new) };
        let counts_first_mark = self.until.is_none() && (has_start || run.trusts_first_mark(limit));
        self.peak =
            self.peak.max(run.needs(counts_first_mark).take(range.end).skip(range.start).flatten().max());
        self.mark = self.mark.max(Field::Peak.highest(new));
        self.until = Some(new[new.len() - 1].millis);
        let to = new[new.len() - 1].time();
        let mut day = Day {
            hours: 1 << Offset::UTC.to_datetime(to).hour(),
            periods: Field::Periods.sum(new).unwrap_or(0),
            throttled: Field::ThrottledPeriods.sum(new).unwrap_or(0),
            peak: self.peak,
            mark: self.mark,
            mapped: new.iter().map(mapped).max(),
            missed_start: (!has_start && self.mark.is_none()).then_some(true),
            ..Day::default()
        };
        for (nanocores, seconds) in new.iter().filter_map(|reading| self.mean(reading)) {
            day.cpu.add(nanocores, seconds);
            day.seconds += seconds;
        }
        let first_seen = Timestamp::from_second(new[0].start_millis().div_euclid(1000)).ok()?;
        Some(ContainerProfile { first_seen, ..ContainerProfile::part("", to, day) })
    }

    fn mean(&mut self, reading: &KernelReading) -> Option<(u64, u64)> {
        if let Some((cpu, window)) = reading.get(Field::Cpu).zip(reading.window()) {
            self.open.add(Nanocores(cpu), window);
        }
        let (cpu, span) = self.open.take(reading.end.is_some())?;
        Some((cpu.0, whole(span.as_secs_f64()).max(1)))
    }
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::profile::Histogram;

    use super::*;

    const MI: u64 = 1 << 20;

    /// It holds 20Mi. At second 100 it spikes to 170Mi, and at second 200 page cache raises the mark to 300Mi.
    fn reading(second: i64) -> KernelReading {
        let mark = [(200, 300), (100, 170), (0, 20)].iter().find(|it| second >= it.0).unwrap().1;
        let cache = if second > 200 { 280 } else { 0 };
        KernelReading::new(second * 1000, None)
            .with(Field::Window, 1000)
            .with(Field::Cpu, 50_000_000)
            .with(Field::Periods, 10)
            .with(Field::Anon, 20 * MI)
            .with(Field::Shmem, 0)
            .with(Field::Cache, cache * MI)
            .with(Field::Peak, mark * MI)
    }

    #[test]
    fn however_the_readings_are_cut_each_counts_once_and_the_peak_stays() {
        for stretch in [1, 7, 30, 100, 302] {
            let (mut digester, mut total) = (Digester::default(), Day::default());
            for now in (1..=302).filter(|now| now % stretch == 0 || *now == 302) {
                let readings: Vec<_> =
                    (1..=now).map(reading).filter(|it| it.millis > digester.needs_after()).collect();
                total.merge(&digester.take(&readings, true, true, None).unwrap_or_default().total());
            }
            let mut cpu = Histogram::default();
            cpu.add(50_000_000, 300);
            assert_eq!((total.cpu, total.seconds, total.periods), (cpu, 300, 3000), "{stretch}");
            assert_eq!((total.peak, total.mark), (Some(170 * MI), Some(300 * MI)), "{stretch}");
        }
    }
}
