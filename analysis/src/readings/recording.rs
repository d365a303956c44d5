//! What a report is made from: the samples and events of any number of pods.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_recording::kernel::KernelReading;
use podmonitor_recording::{Event, EventKind, Summary};

use super::series::{Key, Point, Span};

#[derive(Debug, Default)]
pub struct Recording {
    /// Each in the order of time.
    pub series: BTreeMap<Key, Vec<Point>>,
    /// The node agent's readings, each as [`crate::kernel::sort_by_run`] leaves them.
    pub kernel: BTreeMap<Key, Vec<KernelReading>>,
    /// In the order of time.
    pub events: Vec<Event>,
    /// The collectors' totals, which reach back past the files that were dropped.
    pub summaries: Vec<Summary>,
    pub warnings: Vec<String>,
    /// An unreadable event may have been an OOM kill.
    pub has_damaged_events: bool,
    /// It was read from a set, or from a folder for each pod.
    pub is_of_set: bool,
    pub omissions: Vec<Omission>,
}

/// Pods that are missing from a recording.
#[derive(Clone, Debug)]
pub struct Omission {
    /// Which pods, and why.
    pub text: String,
    /// When the last of them ended, if that is known. A span that begins later does not miss them.
    pub until: Option<Timestamp>,
}

impl From<String> for Omission {
    fn from(text: String) -> Self {
        Self { text, until: None }
    }
}

impl Recording {
    /// The containers that have samples or kernel readings.
    pub(crate) fn measured(&self) -> impl Iterator<Item = &Key> {
        self.series.keys().merge(self.kernel.keys()).dedup()
    }

    pub(crate) fn samples(&self, key: &Key, span: Span) -> &[Point] {
        span.cut(self.series.get(key).map_or(&[], Vec::as_slice), |point| point.time)
    }

    /// How many pods it knows a container of.
    pub fn pods(&self) -> usize {
        let sampled = self.measured().map(|key| &key.pod);
        let seen =
            self.events.iter().filter(|event| event.container.is_some()).map(|event| &event.target.pod);
        sampled.chain(seen).collect::<HashSet<_>>().len()
    }

    pub fn container_names(&self) -> BTreeSet<&str> {
        let sampled = self.measured().map(|key| key.container.as_str());
        sampled.chain(self.events.iter().filter_map(|event| event.container.as_deref())).collect()
    }

    /// Keeps the samples and kernel readings for which `is_wanted` holds. It takes the key of their pod.
    pub(crate) fn retain_readings(&mut self, is_wanted: impl Fn(&Key, Timestamp) -> bool) {
        self.series.retain(|key, points| {
            let pod = key.sibling("");
            points.retain(|point| is_wanted(&pod, point.time));
            !points.is_empty()
        });
        self.kernel.retain(|key, readings| {
            let pod = key.sibling("");
            readings.retain(|reading| is_wanted(&pod, reading.time()));
            !readings.is_empty()
        });
    }

    /// Drops what happened outside the span. Earlier limits and settings stay, because they still hold within it.
    pub fn keep_only_span(&mut self, span: Span) {
        self.retain_readings(|_, time| span.contains(time));
        self.events.retain(|event| match event.kind {
            EventKind::Gap { from, to, .. } | EventKind::KernelGap { from, to, .. } => {
                span.overlaps(from, to)
            }
            EventKind::ContainerTerminated(_) => span.contains(event.time),
            _ => !span.has_ended(event.time),
        });
    }
}
