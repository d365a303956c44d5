//! Sorts the events by the pod that they are about. A recording follows a name, which several pods may have in turn.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::description::{ContainerDescription, Deletion, ListedEvents, PodDescription};
use podmonitor_recording::event::{PodEnd, Resources, Termination};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, EventKind, Summary};

use crate::readings::recording::Recording;
use crate::readings::series::{Key, Span};

/// One pod, from its start to the start of the next pod of its name.
#[derive(Debug, Default)]
pub struct PodEvents<'a> {
    /// Unknown if the file with its start was dropped.
    pub uid: Option<&'a str>,
    pub span: Span,
    /// When the recording began, unless that file was dropped.
    pub recorded_since: Option<Timestamp>,
    pub description: Option<&'a PodDescription>,
    pub resources: Vec<(Timestamp, &'a Resources)>,
    pub deletion: Option<(Timestamp, &'a Deletion)>,
    pub finished: Option<(Timestamp, &'a PodEnd)>,
    pub deleted: Option<(Timestamp, &'a PodEnd)>,
    pub containers: BTreeMap<String, ContainerEvents<'a>>,
}

#[derive(Debug, Default)]
pub struct ContainerEvents<'a> {
    pub description: Option<&'a ContainerDescription>,
    pub resources: Vec<(Timestamp, &'a Resources)>,
    pub steps: Vec<Step<'a>>,
    /// Each at the time of the end that it was listed for.
    pub listed_events: Vec<(Timestamp, &'a ListedEvents)>,
}

/// The start or the end of a run.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub time: Timestamp,
    pub restart_count: u32,
    pub end: Option<&'a Termination>,
}

/// The pods of each name, oldest first, under a key with no container.
#[derive(Debug, Default)]
pub struct PodsByName<'a>(BTreeMap<Key, Vec<PodEvents<'a>>>);

impl<'a> PodsByName<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for event in &recording.events {
            add(all.entry(Key::new(&event.target, "")).or_default(), event);
        }
        let mut lives = Self(all);
        for summary in &recording.summaries {
            lives.fill_in(summary);
        }
        lives
    }

    /// Those that had the name of this container's pod.
    pub fn of(&self, key: &Key) -> &[PodEvents<'a>] {
        self.0.get(&key.sibling("")).map_or(&[], Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Vec<PodEvents<'a>>)> {
        self.0.iter()
    }

    /// Takes from a checkpoint what was only in files that have been dropped.
    fn fill_in(&mut self, summary: &'a Summary) {
        let Some(pod) = &summary.pod else { return };
        let lives = self.0.get_mut(&Key::new(&pod.target, ""));
        let Some(life) = lives.and_then(|lives| lives.last_mut()).filter(|life| life.uid.is_none()) else {
            return;
        };
        life.uid = Some(pod.identity.uid.as_str()).filter(|uid| !uid.is_empty());
        life.description = life.description.or(pod.description.as_ref());
        if life.resources.is_empty() {
            life.resources.extend(pod.resources.as_ref().map(|resources| (Timestamp::MIN, resources)));
        }
        for (name, known) in &pod.containers {
            let container = life.containers.entry(printable(name)).or_default();
            container.description = container.description.or(known.description.as_ref());
            if container.resources.is_empty() {
                container
                    .resources
                    .extend(known.resources.as_ref().map(|resources| (Timestamp::MIN, resources)));
            }
        }
    }
}

fn add<'a>(lives: &mut Vec<PodEvents<'a>>, event: &'a Event) {
    let time = event.time;
    let uid = pod_uid(event);
    if let EventKind::PodStarted(_) = event.kind
        && lives.last().is_some_and(|last| last.uid != uid && last.has_begun())
        && let Some(last) = lives.last_mut()
    {
        last.span.until = Some(time);
        let recorded_since = last.recorded_since;
        lives.push(PodEvents { recorded_since, ..PodEvents::default() });
    }
    if lives.is_empty() {
        lives.push(PodEvents::default());
    }
    // The collector may learn that a pod is gone only after the next has started.
    let index = lives.iter().rposition(|life| uid.is_some() && life.uid == uid).unwrap_or(lives.len() - 1);
    let life = &mut lives[index];
    match (&event.container, &event.kind) {
        (Some(name), kind) => life.containers.entry(printable(name)).or_default().add(time, kind),
        (_, EventKind::RecordingStarted { .. }) => life.recorded_since = life.recorded_since.or(Some(time)),
        (_, EventKind::PodStarted(_)) => (life.uid, life.span.since) = (uid, life.span.since.or(Some(time))),
        (_, EventKind::PodDescribed(description)) => life.description = Some(description),
        (_, EventKind::Resources(resources)) => life.resources.push((time, resources)),
        (_, EventKind::PodDeleting(deletion)) => life.deletion = life.deletion.or(Some((time, deletion))),
        (_, EventKind::PodFinished(end)) => life.finished = Some((time, end)),
        (_, EventKind::PodDeleted(end)) => life.deleted = Some((time, end)),
        _ => {}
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

impl PodEvents<'_> {
    fn has_begun(&self) -> bool {
        self.uid.is_some()
            || self.finished.or(self.deleted).is_some()
            || self.containers.values().any(|container| !container.steps.is_empty())
    }
}

impl<'a> ContainerEvents<'a> {
    fn add(&mut self, time: Timestamp, kind: &'a EventKind) {
        match kind {
            EventKind::Resources(resources) => self.resources.push((time, resources)),
            EventKind::ContainerDescribed(description) => self.description = Some(description),
            EventKind::ContainerStarted { restart_count, .. } => {
                self.steps.push(Step { time, restart_count: *restart_count, end: None });
            }
            EventKind::ContainerTerminated(end) => {
                self.steps.push(Step { time, restart_count: end.restart_count, end: Some(end) });
            }
            EventKind::EventsListed(listed) => self.listed_events.push((time, listed)),
            _ => {}
        }
    }
}

/// The resources in force at `time`. The first that were seen also stand for the time before.
pub fn resources_at<'a>(all: &[(Timestamp, &'a Resources)], time: Timestamp) -> Option<&'a Resources> {
    // A restart for a resize changes the limits in the very second in which the old run ends.
    let next = all.partition_point(|(since, _)| *since < time);
    all.get(next.saturating_sub(1)).map(|(_, resources)| *resources)
}
