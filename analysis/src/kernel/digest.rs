//! Reduces a run's readings to what its workload's profile keeps, a stretch at a time.

use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_recording::kernel::{Field, KernelReading, RunEnd};
use podmonitor_recording::profile::{ContainerProfile, Day, Histogram, HourlyPeaks};
use podmonitor_recording::{Bytes, Nanocores};

use super::need::{Run, STAT_LAG_MILLIS, has_files, mapped};
use crate::readings::{Mean, START_UP, whole};

/// What its readings do not say of a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    pub has_start: bool,
    /// The files which ended containers left count as its own.
    pub has_leftover: bool,
    /// It is meant to run for good, so the CPU of its start is left out.
    pub is_service: bool,
    pub memory_limit: Option<Bytes>,
}

/// Remembers how far one run has been digested.
#[derive(Debug, Default)]
pub struct Digester {
    until: Option<i64>,
    open: Mean,
    /// These two are of the run's whole life so far, since a spike that recurs raises the mark only once.
    peak: Option<u64>,
    mark: Option<u64>,
    seconds: u64,
    /// Of the run's whole life so far.
    pub cpu: Histogram,
    /// Set once it has taken the run's last reading.
    pub end: Option<RunEnd>,
}

impl Digester {
    /// The time in milliseconds after which [`Self::take`] needs the readings. They overlap with the last stretch.
    pub fn needs_after(&self) -> i64 {
        self.until.map_or(i64::MIN, |until| until - 2 * STAT_LAG_MILLIS)
    }

    /// A part for the profile, without a name, unless nothing is new.
    pub fn take(&mut self, readings: &[KernelReading], run: Circumstances) -> Option<ContainerProfile> {
        let Circumstances { has_start, has_leftover, is_service, memory_limit: limit } = run;
        let last = readings.last()?;
        self.end = last.end;
        // Whether a rise of the mark was page cache shows only a moment later.
        let until = if last.end.is_some() { last.millis } else { last.millis - STAT_LAG_MILLIS };
        let range = readings.partition_point(|it| Some(it.millis) <= self.until)
            ..readings.partition_point(|it| it.millis <= until);
        let new = readings.get(range.clone()).filter(|new| !new.is_empty())?;
        let run = Run { readings, has_start, counts_leftover: has_leftover || has_files(new) };
        let counts_first_mark = self.until.is_none() && (has_start || run.trusts_first_mark(limit));
        let peak = run.needs(counts_first_mark).take(range.end).skip(range.start).flatten().max();
        self.peak = self.peak.max(peak);
        self.mark = self.mark.max(Field::Peak.highest(new));
        self.until = Some(new[new.len() - 1].millis);
        let to = new[new.len() - 1].time();
        let hour = Offset::UTC.to_datetime(to).hour().cast_unsigned();
        let mut day = Day {
            hours: 1 << hour,
            peaks: HourlyPeaks::of(hour, peak.unwrap_or(0)),
            working_set: Run { readings: new, ..run }.working_set_with_cache(),
            periods: Field::Periods.sum(new).unwrap_or(0),
            throttled: Field::ThrottledPeriods.sum(new).unwrap_or(0),
            peak: self.peak,
            mark: self.mark,
            mapped: new.iter().map(mapped).max(),
            missed_start: (!has_start && self.mark.is_none()).then_some(true),
            ..Day::default()
        };
        for reading in new {
            let Some((nanocores, seconds)) = self.mean(reading) else { continue };
            day.seconds += seconds;
            self.seconds += seconds;
            if !(has_start && is_service && self.seconds <= START_UP.as_secs()) {
                day.cpu.add(nanocores, seconds);
            }
        }
        self.cpu.merge(&day.cpu);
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
        let run = Circumstances { has_start: true, ..Circumstances::default() };
        for stretch in [1, 7, 30, 100, 302] {
            let (mut digester, mut total) = (Digester::default(), Day::default());
            for now in (1..=302).filter(|now| now % stretch == 0 || *now == 302) {
                let readings: Vec<_> =
                    (1..=now).map(reading).filter(|it| it.millis > digester.needs_after()).collect();
                total.merge(&digester.take(&readings, run).unwrap_or_default().total());
            }
            let mut cpu = Histogram::default();
            cpu.add(50_000_000, 300);
            assert_eq!((&total.cpu, total.seconds, total.periods), (&cpu, 300, 3000), "{stretch}");
            assert_eq!((total.peak, total.mark), (Some(170 * MI), Some(300 * MI)), "{stretch}");
            assert_eq!(total.hourly_peaks().collect::<Vec<_>>(), [(0, 170)], "{stretch}");
        }
    }

    #[test]
    fn a_burst_at_the_start_counts_for_a_job_and_not_for_a_service() {
        let cpu = |second| if second < 40 { 900_000_000 } else { 5_000_000 };
        let readings: Vec<_> = (1..=62).map(|second| reading(second).with(Field::Cpu, cpu(second))).collect();
        let level = |is_service| {
            let run = Circumstances { has_start: true, is_service, ..Circumstances::default() };
            let day = Digester::default().take(&readings, run).unwrap().total();
            (day.seconds, day.cpu.percentile(95).unwrap() / 100_000_000)
        };
        assert_eq!([level(false), level(true)], [(60, 9), (60, 0)]);
    }
}
