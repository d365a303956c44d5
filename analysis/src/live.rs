//! What the live view shows of a container at one moment, as the agent works it out and sends it.

use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::{Bytes, ObjectName};
use serde::{Deserialize, Serialize};

use crate::kernel::{Run, Throttling, mean_cpu};
use crate::readings::{Key, float, whole};
use crate::wording::seconds;

/// What a row's lines cover, and for how long an ended container keeps its row.
pub const RECENT_MILLIS: i64 = 60_000;
/// A slice of a line or of a chart, and what the throttling is of.
pub const STEP_MILLIS: i64 = 5000;
/// What the agent keeps.
pub const KEPT_MILLIS: i64 = 900_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub key: Key,
    pub workload: ObjectName,
    pub restarts: u32,
    pub cpu: Gauge,
    /// What it needs, without page cache.
    pub memory: Gauge,
    pub throttled_percent: Option<f64>,
    /// The worst first.
    pub troubles: Vec<Trouble>,
}

/// In nanocores or bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauge {
    /// `None` if it does not run.
    pub used: Option<u64>,
    pub request: Option<u64>,
    pub limit: Option<u64>,
    /// The highest of each recent step, in percent of the highest of all.
    pub line: Vec<Option<u8>>,
}

/// The worst last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trouble {
    Raised {
        from: Bytes,
    },
    /// With the kubelet's reason.
    Waiting(String),
    Throttled,
    AtCeiling,
    NearLimit,
    Leak {
        seconds_left: u64,
    },
    Killed,
}

/// One container's last 15 minutes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    pub steps: Vec<Step>,
    /// Each with its PID, its name and its own memory, the largest first. Empty if they are unknown.
    pub processes: Vec<(u32, String, Bytes)>,
    /// Each with how many seconds ago it was, the latest first.
    pub deaths: Vec<(u64, String)>,
}

/// The highest of each figure in a step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub seconds_ago: u64,
    pub cpu: u64,
    /// With shared memory and files in memory.
    pub heap: u64,
    pub cache: u64,
    /// The percentages of the time in which a process waited for CPU and for memory, where the kernel has them.
    pub pressure: [Option<f64>; 2],
}

impl Trouble {
    /// For a table's cell.
    pub fn tag(&self) -> String {
        match self {
            Self::Raised { from } => format!("limit was {from}"),
            Self::Waiting(reason) => reason.clone(),
            Self::Throttled => "throttled".to_owned(),
            Self::AtCeiling => "at ceiling".to_owned(),
            Self::NearLimit => "near limit".to_owned(),
            Self::Leak { seconds_left } => format!("leak: {} left", seconds(*seconds_left)),
            Self::Killed => "OOM killed".to_owned(),
        }
    }
}

impl Gauge {
    pub fn share_of(&self, bound: Option<u64>) -> Option<f64> {
        Some(float(self.used?) / float(bound.filter(|it| *it > 0)?))
    }
}

fn after(readings: &[KernelReading], millis: i64) -> &[KernelReading] {
    &readings[readings.partition_point(|it| it.millis <= millis)..]
}

impl Row {
    /// Fills in its figures at `now`, from the recent readings of all its runs up to then, oldest first.
    pub fn measure(&mut self, readings: &[KernelReading], now: i64) {
        let level = |it: &KernelReading| Run::default().level(it);
        self.cpu.line = line(readings, now, mean_cpu);
        self.memory.line = line(readings, now, |step| step.iter().filter_map(level).max());
        self.troubles.extend(readings.iter().any(KernelReading::has_kill).then_some(Trouble::Killed));
        if let Some(last) = readings.last().filter(|it| it.end.is_none() && it.millis > now - STEP_MILLIS) {
            // A container near its limit is read more often than each second.
            (self.cpu.used, self.memory.used) = (mean_cpu(after(readings, last.millis - 900)), level(last));
            let throttling = Throttling::of(after(readings, now - STEP_MILLIS));
            self.throttled_percent = throttling.throttled_percent.filter(|_| self.cpu.limit.is_some());
            // A few periods are a high share in a container that hardly runs.
            let is_throttled =
                throttling.throttled_percent >= Some(25.0) && throttling.throttled_periods >= Some(5);
            self.troubles.extend(is_throttled.then_some(Trouble::Throttled));
            self.troubles
                .extend((self.memory.share_of(self.memory.limit) >= Some(0.9)).then_some(Trouble::NearLimit));
        }
        self.troubles.sort_by(|a, b| b.cmp(a));
        self.troubles.dedup();
    }
}

/// Each step that has readings, with how many steps before `now` it ends.
fn steps(readings: &[KernelReading], now: i64) -> impl Iterator<Item = (u64, &[KernelReading])> {
    let back = move |it: &KernelReading| ((now - it.millis) / STEP_MILLIS).unsigned_abs();
    readings.chunk_by(move |a, b| back(a) == back(b)).map(move |step| (back(&step[0]), step))
}

fn line(
    readings: &[KernelReading],
    now: i64,
    value: impl Fn(&[KernelReading]) -> Option<u64>,
) -> Vec<Option<u8>> {
    let values: Vec<_> = steps(readings, now).filter_map(|(back, step)| Some((back, value(step)?))).collect();
    let highest = values.iter().map(|(_, value)| *value).fold(10_000_000, u64::max);
    let at = |wanted| {
        values
            .iter()
            .find(|(back, _)| *back == wanted)
            .and_then(|(_, value)| whole(float(*value) / float(highest) * 100.0).try_into().ok())
    };
    (0..(RECENT_MILLIS / STEP_MILLIS).unsigned_abs()).rev().map(at).collect()
}

impl Step {
    pub fn all(readings: &[KernelReading], now: i64) -> Vec<Self> {
        let of = |(back, step): (u64, &[KernelReading])| Self {
            seconds_ago: back * STEP_MILLIS.unsigned_abs() / 1000,
            cpu: step
                .iter()
                .filter(|it| it.get(Field::Window) >= Some(500))
                .filter_map(|it| it.get(Field::Cpu))
                .chain(mean_cpu(step))
                .max()
                .unwrap_or(0),
            heap: step
                .iter()
                .filter_map(|it| Some(it.get(Field::Anon)? + it.get(Field::Shmem)?))
                .max()
                .unwrap_or(0),
            cache: Field::Cache.highest(step).unwrap_or(0),
            pressure: [Field::CpuStall, Field::MemoryStall]
                .map(|stall| Some(float(stall.sum(step)?) / 10.0 / float(Field::Window.sum(step)?.max(1)))),
        };
        steps(readings, now).map(of).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_shows_its_moment_and_page_cache_is_no_trouble() {
        let reading = |second: i64| {
            let is_busy = second > 50;
            KernelReading::new(second * 1000, None)
                .with(Field::Window, 1000)
                .with(Field::Cpu, if is_busy { 100_000_000 } else { 0 })
                .with(Field::Periods, 10)
                .with(Field::ThrottledPeriods, if is_busy { 10 } else { 0 })
                .with(Field::Anon, if is_busy { 95 << 20 } else { 5 << 20 })
                .with(Field::Shmem, 0)
                .with(Field::Cache, if is_busy { 0 } else { 95 << 20 })
        };
        let at = |now: i64, last: i64| {
            let limited = |limit| Gauge { limit: Some(limit), ..Gauge::default() };
            let mut row = Row { cpu: limited(100_000_000), memory: limited(100 << 20), ..Row::default() };
            row.measure(&(1..=last).map(reading).collect::<Vec<_>>(), now * 1000);
            row
        };
        let busy = at(60, 60);
        assert_eq!((busy.cpu.used, busy.throttled_percent), (Some(100_000_000), Some(100.0)));
        assert_eq!(busy.troubles, [Trouble::NearLimit, Trouble::Throttled]);
        assert_eq!(busy.cpu.line[9..], [Some(0), Some(100), Some(100)]);
        assert_eq!((at(40, 40).troubles, at(40, 40).cpu.line[0]), (vec![], None));
        assert_eq!(at(70, 60).cpu.used, None);
    }
}
