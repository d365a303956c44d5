//! One container's part of a profile, and how two parts merge. The doc comments are what `kubectl explain` shows.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::busiest::BusiestRun;
use super::changes::{Change, InForce, KEPT_CHANGES, Version};
use super::day::{Day, Unknown};
use super::hourly::HourlyPeaks;
use crate::program::Program;

pub const KEPT_DAYS: u8 = 14;
/// As JSON. The rest of a spec takes under 1 KiB, so a profile stays within 8 KiB a container.
const LARGEST: usize = 7 << 10;
/// Hourly peaks are given up before a histogram gets shorter than this.
const FEW_BUCKETS: usize = 8;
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
    /// Its last versions, the latest at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = KEPT_CHANGES))]
    pub versions: Vec<Version>,
    /// The last requests and limits that were in force, the latest at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = KEPT_CHANGES))]
    pub resources: Vec<InForce>,
    /// The run that took most CPU.
    pub busiest: Option<BusiestRun>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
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
        Version::merge_all(&mut self.versions, &other.versions);
        InForce::merge_all(&mut self.resources, &other.resources);
        if other.busiest.as_ref().is_some_and(|new| self.busiest.as_ref().is_none_or(|old| new.replaces(old)))
        {
            self.busiest.clone_from(&other.busiest);
        }
    }

    /// Of two programs the later one counts, but one that sizes itself is not forgotten at once.
    fn program_counts_until(&self) -> Option<Timestamp> {
        let lasts = self.program.as_ref()?.sized_by().map_or(SignedDuration::ZERO, |_| PROGRAM_LASTS);
        self.program_seen?.checked_add(lasts).ok()
    }

    /// Leaves only what may be merged twice.
    pub fn drop_sums(&mut self) {
        for day in &mut self.days {
            (day.seconds, day.runs, day.periods, day.throttled, day.cpu, day.rescues) = Default::default();
        }
        for version in &mut self.versions {
            (version.seconds, version.runs) = (0, 0);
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

    /// Drops all that is of other days.
    pub fn keep(&mut self, days: &RangeInclusive<Date>) {
        let is_kept = |time: Timestamp| days.contains(&Offset::UTC.to_datetime(time).date());
        self.days.retain(|day| days.contains(&day.date));
        self.versions.retain(|it| is_kept(it.last_seen));
        self.resources.retain(|it| is_kept(it.last_seen));
        self.busiest.take_if(|it| !is_kept(it.last_seen));
    }

    /// Drops what is too old or lies in the future, and then gives up detail until it fits. No figure falls by that.
    pub fn trim(&mut self, today: Date) {
        self.keep(&(today.saturating_sub(i64::from(KEPT_DAYS - 1).days())..=today.saturating_add(1.day())));
        self.days.drain(..self.days.len().saturating_sub(KEPT_DAYS.into()));
        while let Some(excess) =
            serde_json::to_vec(self).ok().and_then(|json| json.len().checked_sub(LARGEST + 1))
        {
            // A bucket takes at most 25 bytes.
            for _ in 0..=excess / 25 {
                let with_peaks = self.days.iter().position(|day| !day.peaks.is_empty());
                let all = self.days.iter_mut().map(|day| &mut day.cpu);
                let longest =
                    all.chain(self.busiest.as_mut().map(|it| &mut it.cpu)).max_by_key(|it| it.buckets());
                let fewest = if with_peaks.is_some() { FEW_BUCKETS } else { 1 };
                if let Some(longest) = longest.filter(|it| it.buckets() > fewest) {
                    longest.shorten();
                    continue;
                }
                match with_peaks {
                    Some(oldest) => self.days[oldest].peaks = HourlyPeaks::default(),
                    None if self.days.is_empty() => return,
                    None => drop(self.days.remove(0)),
                }
                break;
            }
        }
    }
}
