//! Sorts what a recording holds by the pod that it is about. It follows a name, which several pods may have in turn.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use podmonitor_recording::description::{ContainerDescription, Deletion, ListedEvents, PodDescription};
use podmonitor_recording::event::{KernelGapReason, Pacing, PodEnd, Resources, Termination};
use podmonitor_recording::summary::PodSummary;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, EventKind, GapReason};

use crate::kernel::{self, Run, has_files};
use crate::readings::{Key, Point, Recording, Span};

/// Each under a key with no container.
pub type Pods<'a> = BTreeMap<Key, PodTimeline<'a>>;

/// The pods of one name. The gaps and the pacings say when samples were missed, and when they were expected.
#[derive(Debug, Default)]
pub struct PodTimeline<'a> {
    /// Oldest first.
    pub(super) lives: Vec<PodRecords<'a>>,
    pub gaps: Vec<(Timestamp, Timestamp, GapReason)>,
    pub pacings: Vec<(Timestamp, &'a Pacing)>,
    pub has_events: bool,
    /// Of the containers that any of them had.
    pub(super) names: BTreeSet<String>,
}

/// One pod, from its start to the start of the next pod of its name.
#[derive(Debug, Default)]
pub struct PodRecords<'a> {
    /// Unknown if the file with its start was dropped.
    pub uid: Option<&'a str>,
    pub node: &'a str,
    pub span: Span,
    /// When the recording began, unless that file was dropped.
    pub recorded_since: Option<Timestamp>,
    pub description: Option<&'a PodDescription>,
    pub resources: Vec<(Timestamp, &'a Resources)>,
    pub deletion: Option<(Timestamp, &'a Deletion)>,
    pub finished: Option<(Timestamp, &'a PodEnd)>,
    pub deleted: Option<(Timestamp, &'a PodEnd)>,
    pub containers: BTreeMap<String, ContainerRecords<'a>>,
}

#[derive(Debug, Default)]
pub struct ContainerRecords<'a> {
    pub description: Option<&'a ContainerDescription>,
    pub resources: Vec<(Timestamp, &'a Resources)>,
    pub steps: Vec<Step<'a>>,
    /// Each at the time of the end that it was listed for.
    pub listed_events: Vec<(Timestamp, &'a ListedEvents)>,
    pub kernel_gaps: Vec<(Timestamp, Timestamp, KernelGapReason)>,
    /// As the checkpoint counts them, which reaches back past the files that were dropped.
    pub restarts: u32,
    pub points: &'a [Point],
    /// Those that have kernel readings, oldest first.
    pub runs: Vec<Run<'a>>,
}

/// The start or the end of a run.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub time: Timestamp,
    pub restart_count: u32,
    /// Empty for an end.
    pub image: &'a str,
    pub end: Option<&'a Termination>,
}

/// Without samples and kernel readings.
pub fn events_by_name(recording: &Recording) -> Pods<'_> {
    let mut all = Pods::new();
    for event in &recording.events {
        all.entry(Key::new(&event.target, "")).or_default().add(event);
    }
    for (summary, pod) in recording.summaries.iter().filter_map(|it| Some((it, it.pod.as_ref()?))) {
        all.entry(Key::new(&pod.target, "")).or_default().fill_in(pod, &summary.pacing);
    }
    for pod in all.values_mut() {
        pod.gaps.sort_unstable();
        pod.has_events = true;
        let containers = pod.lives.iter().flat_map(|life| &life.containers);
        pod.names = containers.filter(|(_, it)| it.has_events()).map(|(name, _)| name.clone()).collect();
    }
    all
}

pub fn by_name(recording: &Recording) -> Pods<'_> {
    let mut all = events_by_name(recording);
    for key in recording.measured() {
        let pod = all.entry(key.sibling("")).or_default();
        pod.names.insert(key.container.clone());
        pod.lives.resize_with(pod.lives.len().max(1), PodRecords::default);
        pod.lives.iter_mut().for_each(|life| life.add_readings(key, recording));
    }
    all
}

impl<'a> PodTimeline<'a> {
    pub fn runs(&self, container: &str) -> impl Iterator<Item = &Run<'a>> {
        self.lives.iter().filter_map(move |life| life.containers.get(container)).flat_map(|it| &it.runs)
    }

    fn add(&mut self, event: &'a Event) {
        let (time, uid) = (event.time, pod_uid(event));
        if let EventKind::PodStarted(_) = event.kind
            && let Some(last) = self.lives.last_mut().filter(|last| last.uid != uid && last.has_begun())
        {
            last.span.until = Some(time);
            let recorded_since = last.recorded_since;
            self.lives.push(PodRecords { recorded_since, ..PodRecords::default() });
        }
        match &event.kind {
            EventKind::Gap { from, to, reason } => self.gaps.push((*from, *to, *reason)),
            EventKind::SettingsChanged(pacing) => self.pacings.push((time, pacing)),
            _ => {}
        }
        match &event.container {
            Some(name) => self.life(uid).container(name).add(time, &event.kind),
            None => self.life(uid).add(time, &event.kind),
        }
    }

    /// The collector may learn that a pod is gone only after the next has started. Any other event is of the last.
    fn life(&mut self, uid: Option<&str>) -> &mut PodRecords<'a> {
        if self.lives.is_empty() {
            self.lives.push(PodRecords::default());
        }
        let last = self.lives.len() - 1;
        let index = self.lives.iter().rposition(|life| uid.is_some() && life.uid == uid);
        &mut self.lives[index.unwrap_or(last)]
    }

    /// Takes from a checkpoint what was only in files that have been dropped.
    fn fill_in(&mut self, pod: &'a PodSummary, pacing: &'a Pacing) {
        if self.pacings.is_empty() && *pacing != Pacing::default() {
            self.pacings.push((Timestamp::MIN, pacing));
        }
        let uid = Some(pod.identity.uid.as_str()).filter(|uid| !uid.is_empty());
        let life = self.life(uid);
        if life.uid.is_some() && life.uid != uid {
            return;
        }
        let fill = |all: &mut Vec<_>, known: &'a Option<Resources>| {
            all.extend(known.as_ref().filter(|_| all.is_empty()).map(|it| (Timestamp::MIN, it)));
        };
        life.uid = uid;
        life.description = life.description.or(pod.description.as_ref());
        fill(&mut life.resources, &pod.resources);
        for (name, known) in &pod.containers {
            let container = life.container(name);
            container.description = container.description.or(known.description.as_ref());
            container.restarts = known.restart_count;
            fill(&mut container.resources, &known.resources);
        }
    }
}

/// The pod that an event names, if its type names one.
pub fn pod_uid(event: &Event) -> Option<&str> {
    match &event.kind {
        EventKind::PodStarted(identity) => Some(&identity.uid),
        EventKind::PodFinished(end) | EventKind::PodDeleted(end) => Some(&end.identity.uid),
        EventKind::PodDescribed(PodDescription { uid, .. })
        | EventKind::PodDeleting(Deletion { uid, .. }) => Some(uid),
        _ => None,
    }
}

impl<'a> PodRecords<'a> {
    fn has_begun(&self) -> bool {
        self.uid.is_some()
            || self.finished.or(self.deleted).is_some()
            || self.containers.values().any(|container| !container.steps.is_empty())
    }

    fn container(&mut self, name: &str) -> &mut ContainerRecords<'a> {
        self.containers.entry(printable(name)).or_default()
    }

    fn add_readings(&mut self, key: &Key, recording: &'a Recording) {
        let span = self.span;
        let is_alone = self.containers.values().filter(|it| it.has_events()).count() <= 1;
        let own = self.container(&key.container);
        let readings = recording.kernel.get(key).map_or(&[][..], Vec::as_slice);
        let starts = own.steps.iter().filter(|step| step.end.is_none()).map(|step| step.time);
        // Files that nobody holds must not raise the limit of a sidecar that has nothing to do with them.
        let counts_leftover = is_alone
            || own.description.is_some_and(|it| !it.memory_volumes.is_empty())
            || has_files(readings);
        own.runs = kernel::runs(readings, &starts.collect::<Vec<_>>(), counts_leftover);
        own.runs.retain(|run| span.contains(run.readings[0].time()));
        own.points = recording.samples(key, span);
    }

    fn add(&mut self, time: Timestamp, kind: &'a EventKind) {
        match kind {
            EventKind::RecordingStarted { .. } => self.recorded_since = self.recorded_since.or(Some(time)),
            EventKind::PodStarted(pod) => {
                self.uid = Some(&pod.uid);
                self.node = &pod.node;
                self.span.since.get_or_insert(time);
            }
            EventKind::PodDescribed(description) => self.description = Some(description),
            EventKind::Resources(resources) => self.resources.push((time, resources)),
            EventKind::PodDeleting(deletion) => self.deletion = self.deletion.or(Some((time, deletion))),
            EventKind::PodFinished(end) => self.finished = Some((time, end)),
            EventKind::PodDeleted(end) => self.deleted = Some((time, end)),
            _ => {}
        }
    }
}

impl<'a> ContainerRecords<'a> {
    fn add(&mut self, time: Timestamp, kind: &'a EventKind) {
        let step = |restart_count, image, end| Step { time, restart_count, image, end };
        match kind {
            EventKind::Resources(resources) => self.resources.push((time, resources)),
            EventKind::ContainerDescribed(description) => self.description = Some(description),
            EventKind::ContainerStarted { restart_count, image, .. } => {
                self.steps.push(step(*restart_count, image, None));
            }
            EventKind::ContainerTerminated(end) => self.steps.push(step(end.restart_count, "", Some(end))),
            EventKind::EventsListed(listed) => self.listed_events.push((time, listed)),
            EventKind::KernelGap { from, to, reason } => self.kernel_gaps.push((*from, *to, *reason)),
            _ => {}
        }
    }

    /// False for a name that is only in other events, such as that of a rejected reading.
    pub fn has_events(&self) -> bool {
        !(self.resources.is_empty() && self.steps.is_empty() && self.kernel_gaps.is_empty())
    }
}

/// The resources in force at `time`. The first that were seen also stand for the time before.
pub fn resources_at<'a>(all: &[(Timestamp, &'a Resources)], time: Timestamp) -> Option<&'a Resources> {
    // A restart for a resize changes the limits in the very second in which the old run ends.
    let next = all.partition_point(|(since, _)| *since < time);
    all.get(next.saturating_sub(1)).map(|(_, resources)| *resources)
}
