//! One day of one container. The doc comments of the fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::histogram::Histogram;
use super::hourly::{HourlyPeaks, mebibytes};

/// The fields that a later release has stored. Whoever writes a profile back must keep them.
pub type Unknown = BTreeMap<String, serde_json::Value>;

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
    /// The most that any pod needed in each hour from midnight, in Mi. For an hour that lacks one, the day's peak stands.
    #[serde(default, skip_serializing_if = "HourlyPeaks::is_empty")]
    #[schemars(with = "String", length(max = 264))]
    pub peaks: HourlyPeaks,
    /// The highest working set while page cache in use was a notable part of it.
    pub working_set: Option<u64>,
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
    /// How often a pod's memory limit was raised to rescue it.
    pub rescues: Option<u64>,
    /// The highest limit that a rescued pod had begun with.
    pub rescued_from: Option<u64>,
    /// True if a run failed for another cause.
    pub failed: Option<bool>,
    /// True if a run's start was not read, on a kernel that has no high-water mark to cover it.
    pub missed_start: Option<bool>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
}

impl Day {
    /// Each hour in which it was seen, with its peak in Mi.
    pub fn hourly_peaks(&self) -> impl Iterator<Item = (u8, u32)> {
        let hours = (0..24).filter(|hour| self.hours >> hour & 1 == 1);
        hours.filter_map(|hour| Some((hour, self.peaks.get(hour).or(self.peak.map(mebibytes))?)))
    }

    pub fn merge(&mut self, other: &Self) {
        self.hours |= other.hours;
        self.cpu.merge(&other.cpu);
        self.seconds = self.seconds.saturating_add(other.seconds);
        self.runs = self.runs.saturating_add(other.runs);
        self.periods = self.periods.saturating_add(other.periods);
        self.throttled = self.throttled.saturating_add(other.throttled);
        self.peak = self.peak.max(other.peak);
        self.peaks.merge(&other.peaks);
        self.working_set = self.working_set.max(other.working_set);
        self.mark = self.mark.max(other.mark);
        self.mapped = self.mapped.max(other.mapped);
        self.level = self.level.max(other.level);
        self.leak = self.leak.max(other.leak);
        for (cause, limit) in &other.kills {
            let highest = self.kills.entry(cause.clone()).or_default();
            *highest = (*limit).max(*highest);
        }
        self.rescues = self.rescues.into_iter().chain(other.rescues).reduce(u64::saturating_add);
        self.rescued_from = self.rescued_from.max(other.rescued_from);
        self.failed = self.failed.max(other.failed);
        self.missed_start = self.missed_start.max(other.missed_start);
    }
}
