//! What a collector must know of a recording to continue it: a fold over its rows and events.
//!
//! The same fold runs over records as they are made and over the files at a restart, which is why nothing is
//! recorded twice. Rows and events change separate fields, so their order among each other does not matter.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::description::{ContainerDescription, PodDescription};
use crate::event::{Event, EventKind, Pacing, PodIdentity, Resources};
use crate::layout::Series;
use crate::quantity::Bytes;
use crate::record::Record;
use crate::sample::{Reading, Row, Sample, Target};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub samples: u64,
    pub last_sample: Option<Sample>,
    /// The highest sum of the containers in one sample.
    pub peak_memory: Bytes,

    pub recording_id: Option<String>,
    pub format: u32,
    pub pacing: Pacing,
    /// Since when samples are expected: the latest start of the recording, of a pod, or of new settings.
    pub expected_since: Option<Timestamp>,
    /// When the monitor was last resumed, or its duration extended after it was over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_at: Option<Timestamp>,
    /// The end of the last `Gap`.
    pub explained_until: Option<Timestamp>,
    /// The latest pod.
    pub pod: Option<PodSummary>,
    earlier_restarts: u64,
    pub oom_kills: u64,
    pub last_oom_kill: Option<Event>,
    /// The last file of each series that a `FileDropped` named.
    dropped: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodSummary {
    pub target: Target,
    pub identity: PodIdentity,
    pub finished: bool,
    pub deleted: bool,
    /// The samples' clock has stepped since the pod started, so its start time says nothing about them.
    pub clock_stepped: bool,
    pub resources: Option<Resources>,
    pub containers: BTreeMap<String, ContainerSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<PodDescription>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleting_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerSummary {
    pub restart_count: u32,
    pub resources: Option<Resources>,
    pub started: Runs,
    pub terminated: Runs,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<ContainerDescription>,
    /// Where its last `KernelGap` began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_gap_from: Option<Timestamp>,
}

/// The last few runs of a container. A pod's status shows two at most, so older ones cannot come up again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runs(Vec<(Option<String>, u32)>);

impl Runs {
    /// By the container's ID, since restart counts start over when a node loses its containers. An end that the
    /// kubelet made up for a lost container has no ID, and goes by the count.
    pub fn contains(&self, container_id: Option<&str>, restart_count: u32) -> bool {
        self.0.iter().any(|(id, count)| match container_id {
            Some(_) => id.as_deref() == container_id,
            None => *count == restart_count,
        })
    }

    fn add(&mut self, container_id: Option<&str>, restart_count: u32) {
        self.0.truncate(3);
        self.0.insert(0, (container_id.map(str::to_owned), restart_count));
    }
}

impl Summary {
    /// The restarts of all containers of all pods.
    pub fn restarts(&self) -> u64 {
        let containers = self.pod.iter().flat_map(|pod| pod.containers.values());
        containers
            .fold(self.earlier_restarts, |sum, container| sum.saturating_add(container.restart_count.into()))
    }

    /// Whether a `FileDropped` has named this file.
    pub fn told_of_drop(&self, file: &str) -> bool {
        self.dropped.iter().any(|name| name == file)
    }

    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Sample(target, sample) => sample.rows(target).for_each(|row| self.add_row(&row)),
            Record::Event(event) => self.add_event(event),
        }
    }

    pub fn add_row(&mut self, row: &Row<'_>) {
        // A sample's rows are sorted by container, so a name that does not sort later starts a new sample.
        self.last_sample.take_if(|last| {
            last.time != row.time
                || last.readings.last().is_some_and(|reading| *reading.container >= *row.container)
        });
        let last = self.last_sample.get_or_insert_with(|| {
            self.samples = self.samples.saturating_add(1);
            Sample { time: row.time, window: row.window, readings: Vec::new() }
        });
        last.readings.push(Reading { container: row.container.to_owned(), cpu: row.cpu, memory: row.memory });
        self.peak_memory = self.peak_memory.max(last.memory());
    }

    pub fn add_event(&mut self, event: &Event) {
        match &event.kind {
            EventKind::RecordingStarted { format, recording_id, .. } => {
                (self.format, self.recording_id) = (*format, Some(recording_id.clone()));
                self.expected_since = Some(event.time);
            }
            EventKind::SettingsChanged(pacing) => {
                if self.pacing.suspend || self.pacing.expired {
                    self.resumed_at = Some(event.time);
                }
                self.pacing.clone_from(pacing);
                self.expected_since = Some(event.time);
            }
            EventKind::PodStarted(identity) => {
                self.earlier_restarts = self.restarts();
                let (target, identity) = (event.target.clone(), identity.clone());
                self.pod = Some(PodSummary { target, identity, ..PodSummary::default() });
                self.expected_since = self.expected_since.max(Some(event.time));
            }
            EventKind::Gap { to, .. } => self.explained_until = Some(*to),
            EventKind::ClockStepped { .. } => (self.expected_since, self.explained_until) = (None, None),
            EventKind::FileDropped { file, .. } => {
                self.dropped.retain(|name| Series::of(name) != Series::of(file));
                self.dropped.push(file.clone());
            }
            EventKind::ContainerTerminated(end) if end.is_oom_kill() => {
                self.oom_kills = self.oom_kills.saturating_add(1);
                self.last_oom_kill = Some(event.clone());
            }
            _ => {}
        }
        if let Some(pod) = &mut self.pod {
            pod.add(event);
        }
    }
}

impl PodSummary {
    fn add(&mut self, event: &Event) {
        match (&event.kind, &event.container) {
            (EventKind::Resources(it), Some(name)) => self.container(name).resources = Some(it.clone()),
            (EventKind::ContainerDescribed(it), Some(name)) => {
                self.container(name).description = Some(it.clone());
            }
            (EventKind::KernelGap { from, .. }, Some(name)) => {
                self.container(name).kernel_gap_from = Some(*from);
            }
            (EventKind::ContainerStarted { restart_count, container_id, .. }, Some(name)) => {
                let container = self.container(name);
                container.started.add(container_id.as_deref(), *restart_count);
                container.restart_count = container.restart_count.max(*restart_count);
            }
            (EventKind::ContainerTerminated(end), Some(name)) => {
                let container = self.container(name);
                container.terminated.add(end.container_id.as_deref(), end.restart_count);
                container.restart_count = container.restart_count.max(end.restart_count);
            }
            (EventKind::Resources(it), None) => self.resources = Some(it.clone()),
            (EventKind::PodDescribed(it), _) => self.description = Some(it.clone()),
            (EventKind::PodDeleting(_), _) => self.deleting_since = Some(event.time),
            (EventKind::PodFinished(_), _) => self.finished = true,
            (EventKind::PodDeleted(_), _) => self.deleted = true,
            (EventKind::ClockStepped { .. }, _) => self.clock_stepped = true,
            _ => {}
        }
    }

    fn container(&mut self, name: &str) -> &mut ContainerSummary {
        self.containers.entry(name.to_owned()).or_default()
    }
}
