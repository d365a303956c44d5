//! Makes samples and events of a recording's files. Any number of sources can be read into one recording:
//! what they share counts once.

mod cells;
mod columns;
mod line_ends;
mod loader;
mod numbers;
mod table;
mod times;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Event, Nanocores, Summary, Target};
use serde::Serialize;

use self::loader::Loader;
pub use self::times::parse as parse_time;
use crate::cluster::Cluster;
use crate::source::members::Members;
use crate::source::{File, Source};
use crate::terminal;

/// Which container. The names are safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.pod, self.container)
    }
}

/// One sample of one container. There may be millions, so it holds no names.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Timestamp,
    pub cpu: Nanocores,
    pub memory: Bytes,
    /// Zero if it is not known.
    window_nanos: u64,
    /// The number of its file, and its line.
    place: (u32, u32),
}

impl Point {
    pub fn window(&self) -> Option<Duration> {
        (self.window_nanos > 0).then(|| Duration::from_nanos(self.window_nanos))
    }
}

#[derive(Debug, Default)]
pub struct Recording {
    /// Each in the order of time.
    pub series: BTreeMap<Key, Vec<Point>>,
    /// In the order of time.
    pub events: Vec<Event>,
    /// The collectors' totals, which reach back past the files that were dropped.
    pub summaries: Vec<Summary>,
    pub warnings: Vec<String>,
    /// An unreadable event may have been an OOM kill.
    pub has_damaged_events: bool,
    /// It was read from a set, or from a folder for each pod.
    pub is_of_set: bool,
    /// Which pods are missing from it, and why.
    pub omissions: Vec<String>,
}

impl Recording {
    pub fn load(cluster: &Cluster, source: &Source, image: Option<&str>) -> Result<Self> {
        let mut loader = Loader::default();
        let mut read = |source: &Source| {
            let progress = terminal::spinner("{spinner} Reading {msg}  {bytes}");
            progress.set_message(printable(&source.to_string()));
            source.read(cluster, image, &mut |file| {
                let content = &mut progress.wrap_read(file.content);
                loader.add(File { content, name: file.name, label: file.label, kind: file.kind })
            })
        };
        let Some(members) = Members::of(cluster, source)? else {
            read(source)?;
            return Ok(loader.finish());
        };
        let failures = members.each(|_, source| read(source))?;
        let omissions = failures.iter().chain(&members.skipped).map(|text| printable(text)).collect();
        Ok(Self { is_of_set: true, omissions, ..loader.finish() })
    }

    /// How many pods it knows a container of.
    pub fn pods(&self) -> usize {
        let sampled = self.series.keys().map(|key| &key.pod);
        let seen =
            self.events.iter().filter(|event| event.container.is_some()).map(|event| &event.target.pod);
        sampled.chain(seen).collect::<HashSet<_>>().len()
    }
}
