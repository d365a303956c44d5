//! One container's part of a profile, and how two parts merge. The doc comments are what `kubectl explain` shows.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::histogram::Histogram;
use crate::program::Program;

pub const KEPT_DAYS: u8 = 14;
/// As JSON. The rest of a spec takes under 1 KiB, so a profile stays within 8 KiB a container.
const LARGEST: usize = 7 << 10;
/// A new pod may run a script for a long time before it starts its JVM.
const PROGRAM_LASTS: SignedDuration = SignedDuration::from_hours(24);

/// What one container has used, in all pods of the workload.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerProfile {
    /// The container's name.
    #[schemars(length(max = 63))]
    pub name: String,
    /// When it was first read.
    #[schemars(with = "String", length(max = 32))]
    pub first_seen: Timestamp,
    /// When it was last read.
    #[schemars(with = "String", length(max = 32))]
    pub last_seen: Timestamp,
    /// When its memory was last found to be growing steadily.
    #[schemars(with = "Option<String>", length(max = 32))]
    pub last_growing: Option<Timestamp>,
    /// When a run's memory was last found to have levelled off.
    #[schemars(with = "Option<String>", length(max = 32))]
    pub last_level: Option<Timestamp>,
    /// What it runs. Absent if its processes are unknown.
    pub program: Option<Program>,
    /// When that was last seen.
    #[schemars(with = "Option<String>", length(max = 32))]
    pub program_seen: Option<Timestamp>,
    /// The days on which it ran, oldest first.
    #[schemars(length(max = KEPT_DAYS))]
    pub days: Vec<Day>,
}

/// One day in UTC. Memory is in bytes.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Day {
    /// Such as `2026-12-25`.
    #[schemars(with = "String", length(max = 10))]
    pub date: Date,
    /// The hours in which it was seen, as bits. The lowest is for the hour from midnight.
    pub hours: u32,
    /// The time for which it was read, added up over the pods.
    pub seconds: u64,
    /// The runs that were read from their start until they finished with exit code 0.
    pub runs: u64,
    /// The seconds at each level of CPU, over means of 15 s. `12:300` is 300 s at up to 10m × 1.05^12, and a bare number is for the next level.
    #[schemars(with = "String", length(max = 4096))]
    pub cpu: Histogram,
    /// The CPU periods in which it ran under a limit.
    pub periods: u64,
    /// Those of them in which it was throttled.
    pub throttled: u64,
    /// The most that it needed, over the whole life of each run that went on this day. Page cache is left out.
    pub peak: Option<u64>,
    /// The kernel's high-water mark. If it is well above the peak, page cache may have hidden a spike.
    pub mark: Option<u64>,
    /// The most files that it had mapped, which the peak includes.
    pub mapped: Option<u64>,
    /// The highest peak of a run whose memory had levelled off.
    pub level: Option<u64>,
    /// The rate of a leak, in bytes an hour.
    pub leak: Option<u64>,
    /// The cause of each OOM kill, with the highest of its own limits at which that happened, or 0 if the limit was not its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 16))]
    pub kills: BTreeMap<String, u64>,
    /// True if a run failed for another cause.
    pub failed: Option<bool>,
    /// True if a run's start was not read, on a kernel that has no high-water mark to cover it.
    pub missed_start: Option<bool>,
}

impl Day {
    pub fn merge(&mut self, other: &Self) {
        self.hours |= other.hours;
        self.cpu.merge(&other.cpu);
        self.seconds = self.seconds.saturating_add(other.seconds);
        self.runs = self.runs.saturating_add(other.runs);
        self.periods = self.periods.saturating_add(other.periods);
        self.throttled = self.throttled.saturating_add(other.throttled);
        self.peak = self.peak.max(other.peak);
        self.mark = self.mark.max(other.mark);
        self.mapped = self.mapped.max(other.mapped);
        self.level = self.level.max(other.level);
        self.leak = self.leak.max(other.leak);
        for (cause, limit) in &other.kills {
            let highest = self.kills.entry(cause.clone()).or_default();
            *highest = (*limit).max(*highest);
        }
        self.failed = self.failed.max(other.failed);
        self.missed_start = self.missed_start.max(other.missed_start);
    }
}

impl ContainerProfile {
    /// A part that says `day` of this moment.
    pub fn part(name: &str, time: Timestamp, day: Day) -> Self {
        let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
        let days = vec![Day { date: Offset::UTC.to_datetime(time).date(), ..day }];
        Self { name: name.to_owned(), first_seen: time, last_seen: time, days, ..Self::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.first_seen = self.first_seen.min(other.first_seen);
        self.last_seen = self.last_seen.max(other.last_seen);
        self.last_growing = self.last_growing.max(other.last_growing);
        self.last_level = self.last_level.max(other.last_level);
        if other.program_counts_until() >= self.program_counts_until() {
            (self.program, self.program_seen) = (other.program.clone(), other.program_seen);
        }
        for day in &other.days {
            match self.days.iter_mut().find(|known| known.date == day.date) {
                Some(known) => known.merge(day),
                None => self.days.push(day.clone()),
            }
        }
        self.days.sort_by_key(|day| day.date);
    }

    /// Of two programs the later one counts, but one that sizes itself is not forgotten at once.
    fn program_counts_until(&self) -> Option<Timestamp> {
        let lasts = self.program.as_ref()?.sized_by().map_or(SignedDuration::ZERO, |_| PROGRAM_LASTS);
        self.program_seen?.checked_add(lasts).ok()
    }

    /// Leaves only what may be merged twice.
    pub fn drop_sums(&mut self) {
        for day in &mut self.days {
            (day.seconds, day.runs, day.periods, day.throttled, day.cpu) = Default::default();
        }
    }

    /// All of its days as one.
    pub fn total(&self) -> Day {
        let mut total = Day::default();
        for day in &self.days {
            total.merge(day);
        }
        total
    }

    /// The time in which any pod of it was read. Many replicas for an hour are still an hour.
    pub fn seconds_seen(&self) -> u64 {
        let of_day = |day: &Day| day.seconds.min(u64::from(day.hours.count_ones()) * 3600);
        let span = self.last_seen.duration_since(self.first_seen).unsigned_abs().as_secs() + 1;
        span.min(self.days.iter().map(of_day).sum())
    }

    /// Drops the days that are too old or lie in the future, and then the low end of the histograms until it fits.
    pub fn trim(&mut self, today: Date) {
        let kept = today.saturating_sub(i64::from(KEPT_DAYS - 1).days())..=today.saturating_add(1.day());
        self.days.retain(|day| kept.contains(&day.date));
        self.days.drain(..self.days.len().saturating_sub(KEPT_DAYS.into()));
        while let Some(excess) =
            serde_json::to_vec(self).ok().and_then(|json| json.len().checked_sub(LARGEST + 1))
        {
            // A bucket takes at most 25 bytes.
            for _ in 0..=excess / 25 {
                match self.days.iter_mut().map(|day| &mut day.cpu).max_by_key(|cpu| cpu.buckets()) {
                    Some(longest) if longest.buckets() > 1 => longest.shorten(),
                    Some(_) => {
                        self.days.remove(0);
                        break;
                    }
                    None => return,
                }
            }
        }
    }
}
