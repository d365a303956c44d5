//! The CPU of the one pod that takes most, which a few busy pods among many idle ones would otherwise lose. The doc
//! comments of the fields are what `kubectl explain` shows.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::day::Unknown;
use super::histogram::Histogram;

/// A run counts as idle for as long as it is younger than this, so that one which lived only through a rush is not the busiest.
const FULL_AGE_SECONDS: u64 = 86_400;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BusiestRun {
    /// The start of its container's ID.
    #[schemars(length(max = 16))]
    pub id: String,
    /// When it was last read.
    #[schemars(with = "String", length(max = 32))]
    pub last_seen: Timestamp,
    /// Like a day's, over its whole life.
    #[schemars(with = "String", length(max = 4096))]
    pub cpu: Histogram,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Unknown,
}

impl BusiestRun {
    /// In a history of `seconds`.
    pub fn percentile(&self, percent: u8, seconds: u64) -> Option<u64> {
        let mut cpu = self.cpu.clone();
        cpu.add(0, seconds.min(FULL_AGE_SECONDS).saturating_sub(cpu.seconds()));
        cpu.percentile(percent)
    }

    /// Every pod offers its run with each write, so one that has calmed down is soon replaced.
    pub(super) fn replaces(&self, known: &Self) -> bool {
        let rank = |it: &Self| [u64::MAX, 0].map(|seconds| it.percentile(95, seconds));
        if self.id == known.id { self.last_seen >= known.last_seen } else { rank(self) > rank(known) }
    }
}
