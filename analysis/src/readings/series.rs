//! The readings of one container over time.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Nanocores, Target};
use serde::{Deserialize, Serialize};

use super::metric::Metric;

/// Which container. The names are safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: String,
    pub pod: String,
    pub container: String,
}

impl Key {
    pub fn new(target: &Target, container: &str) -> Self {
        let [namespace, pod, container] = [&target.namespace, &target.pod, container].map(printable);
        Self { namespace, pod, container }
    }

    /// The key of another container of the same pod. The empty name stands for the pod itself.
    pub(crate) fn sibling(&self, container: &str) -> Self {
        Self { namespace: self.namespace.clone(), pod: self.pod.clone(), container: container.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.pod, self.container)
    }
}

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The samples of the metrics API.
    #[default]
    Metrics,
    /// The node agent's readings. Samples fill in where it has none.
    Kernel,
}

impl Source {
    /// What one of its rows is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Metrics => "sample",
            Self::Kernel => "kernel reading",
        }
    }
}

/// One reading of one container. There may be millions, so it holds no names.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Timestamp,
    pub cpu: Nanocores,
    pub memory: Bytes,
    /// Zero if it is not known.
    window_nanos: u64,
}

impl Point {
    /// `cpu` is the mean over `window`, which ends at `time`.
    pub fn new(time: Timestamp, cpu: Nanocores, memory: Bytes, window: Option<Duration>) -> Self {
        let window_nanos = window.and_then(|window| window.as_nanos().try_into().ok()).unwrap_or(0);
        Self { time, cpu, memory, window_nanos }
    }

    /// How many of these samples are from before a run's end. A status has whole seconds, so a sample of that same second
    /// which has fallen is of the next run.
    pub fn count_until(points: &[Self], end: Timestamp) -> usize {
        let count = points.partition_point(|point| point.time <= end);
        let has_fallen =
            |[before, last]: &[Self; 2]| last.time == end && last.memory.0 < before.memory.0 / 10 * 9;
        count - usize::from(points[..count].last_chunk().is_some_and(has_fallen))
    }

    pub fn window(&self) -> Option<Duration> {
        (self.window_nanos > 0).then(|| Duration::from_nanos(self.window_nanos))
    }

    pub fn value(&self, metric: Metric) -> u64 {
        match metric {
            Metric::Cpu => self.cpu.0,
            Metric::Memory => self.memory.0,
        }
    }
}

/// From `since` up to, but not including, `until`. So two spans that meet share no sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Span {
    pub(crate) fn has_begun(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since)
    }

    pub(crate) fn has_ended(self, time: Timestamp) -> bool {
        self.until.is_some_and(|until| time >= until)
    }

    pub fn contains(self, time: Timestamp) -> bool {
        self.has_begun(time) && !self.has_ended(time)
    }

    pub(crate) fn overlaps(self, from: Timestamp, to: Timestamp) -> bool {
        self.has_begun(to) && !self.has_ended(from)
    }

    /// `items` are in the order of their `time`.
    pub(crate) fn cut<T>(self, items: &[T], time: impl Fn(&T) -> Timestamp) -> &[T] {
        let items = &items[items.partition_point(|it| !self.has_begun(time(it)))..];
        &items[..items.partition_point(|it| !self.has_ended(time(it)))]
    }
}
