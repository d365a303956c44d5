//! What a container used, hour by hour, for the rules that go by its usual use and for holding values against it.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_recording::profile::{Day, Histogram, mebibytes};
use serde::Serialize;

use crate::readings::{MEBIBYTE, Point, Values, float};

const HOUR: i64 = 3600;

/// Each value is that of the pod that needed most. Thousands may be held at once, so it is small.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// The hour since 1970, and its peak in Mi. Oldest first.
    hours: Vec<(i32, u32)>,
    /// The start of each day, and its percentile of CPU.
    pub cpu_by_day: Vec<(Timestamp, u64)>,
    cpu: Histogram,
}

fn hour_of(time: Timestamp) -> i32 {
    i32::try_from(time.as_second().div_euclid(HOUR)).unwrap_or(i32::MAX)
}

fn start_of(hour: i32) -> Timestamp {
    Timestamp::from_second(i64::from(hour) * HOUR).unwrap_or_default()
}

fn highest<K: Ord, V: Ord + Default + Copy>(all: impl Iterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut highest = BTreeMap::<K, V>::new();
    for (key, value) in all {
        let known = highest.entry(key).or_default();
        *known = value.max(*known);
    }
    highest.into_iter().collect()
}

impl Past {
    pub(super) fn of_days(days: &[Day], cpu_percentile: u8) -> Self {
        let starts =
            || days.iter().filter_map(|day| Some((Offset::UTC.to_timestamp(day.date.into()).ok()?, day)));
        let hours = starts().flat_map(|(start, day)| {
            day.hourly_peaks().map(move |(hour, peak)| (hour_of(start) + i32::from(hour), peak))
        });
        Self::new(hours, starts().map(|(start, day)| (start, &day.cpu)), cpu_percentile)
    }

    /// `means` are those of CPU.
    pub(crate) fn of_points(points: &[Point], means: &[Point], cpu_percentile: u8) -> Self {
        let peak = |hour: &[Point]| {
            (hour_of(hour[0].time), hour.iter().map(|it| mebibytes(it.memory.0)).fold(0, u32::max))
        };
        let mut days = BTreeMap::<_, Histogram>::new();
        for mean in means {
            let seconds = mean.window().unwrap_or_default().as_secs().max(1);
            days.entry(hour_of(mean.time).div_euclid(24)).or_default().add(mean.cpu.0, seconds);
        }
        let hours = points.chunk_by(|a, b| hour_of(a.time) == hour_of(b.time)).map(peak);
        Self::new(hours, days.iter().map(|(day, cpu)| (start_of(day * 24), cpu)), cpu_percentile)
    }

    fn new<'a>(
        hours: impl Iterator<Item = (i32, u32)>,
        days: impl Iterator<Item = (Timestamp, &'a Histogram)>,
        percent: u8,
    ) -> Self {
        let mut past = Self { hours: hours.sorted().collect(), ..Self::default() };
        for (start, cpu) in days {
            past.cpu.merge(cpu);
            past.cpu_by_day.extend(cpu.percentile(percent).map(|level| (start, level)));
        }
        past
    }

    pub(super) fn of_replicas<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut cpu = Histogram::default();
        for past in all.clone() {
            cpu.merge(&past.cpu);
        }
        Self {
            hours: highest(all.clone().flat_map(|it| it.hours.iter().copied())),
            cpu_by_day: highest(all.flat_map(|it| it.cpu_by_day.iter().copied())),
            cpu,
        }
    }

    /// The start of each hour in which it was seen, with its peak in bytes.
    pub fn hourly_peaks(&self) -> impl ExactSizeIterator<Item = (Timestamp, u64)> {
        self.hours.iter().map(|(hour, peak)| (start_of(*hour), u64::from(*peak) * MEBIBYTE))
    }

    /// The same for each day.
    pub fn daily_peaks(&self) -> Vec<(Timestamp, u64)> {
        highest(
            self.hours
                .iter()
                .map(|(hour, peak)| (start_of(hour - hour.rem_euclid(24)), u64::from(*peak) * MEBIBYTE)),
        )
    }

    /// Of the hourly peaks, in bytes.
    pub(super) fn percentile(&self, percent: usize, since: Option<Timestamp>) -> Option<u64> {
        let hours = self.hours.iter().filter(|(hour, _)| Some(*hour) >= since.map(hour_of));
        let mut peaks: Vec<_> = hours.map(|(_, peak)| *peak).collect();
        let rank = (peaks.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(u64::from(*peaks.select_nth_unstable(rank).1) * MEBIBYTE)
    }

    /// Whether its last hour is more than a twentieth above all before its last half day.
    pub(super) fn is_at_new_height(&self) -> bool {
        let Some((now, peak)) = self.hours.last() else { return true };
        self.hours
            .iter()
            .take_while(|(hour, _)| hour + 12 <= *now)
            .all(|(_, old)| old.saturating_add(old / 20) < *peak)
    }

    pub(super) fn hours_above(&self, bytes: u64) -> usize {
        self.hourly_peaks().filter(|(_, peak)| *peak > bytes).count()
    }

    pub fn above(&self, Values { cpu, memory }: Values) -> Above {
        let seconds = self.cpu.seconds();
        let share = |request| float(self.cpu.seconds_above(request)) / float(seconds);
        Above {
            cpu_request_share: cpu.request.filter(|_| seconds > 0).map(share),
            memory_request_hours: memory.request.map(|request| self.hours_above(request)),
            memory_limit_hours: memory.limit.map(|limit| self.hours_above(limit.saturating_sub(1))),
        }
    }
}

/// How often it would have been above some values. A limit counts once it is reached.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Above {
    /// Of the time of all pods.
    pub cpu_request_share: Option<f64>,
    pub memory_request_hours: Option<usize>,
    pub memory_limit_hours: Option<usize>,
}
