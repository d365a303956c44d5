//! What a report is made from: the samples and events of any number of pods.

use std::collections::{BTreeMap, BTreeSet, HashSet};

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
    /// The containers that have samples or kernel readings. One that has both comes twice.
    pub(crate) fn measured(&self) -> impl Iterator<Item = &Key> {
        self.series.keys().chain(self.kernel.keys())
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

    /// Drops what happened outside the span. Earlier limits and settings stay, because they still hold within it.
    pub fn keep_only_span(&mut self, span: Span) {
        for points in self.series.values_mut() {
            points.retain(|point| span.contains(point.time));
        }
        for readings in self.kernel.values_mut() {
            readings.retain(|reading| span.contains(reading.time()));
        }
        self.events.retain(|event| match event.kind {
            EventKind::Gap { from, to, .. } | EventKind::KernelGap { from, to, .. } => {
                span.overlaps(from, to)
            }
            EventKind::ContainerTerminated(_) => span.contains(event.time),
            _ => !span.has_ended(event.time),
        });
    }
}
