//! Folds the events into the timeline of each container within a span.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::event::{KernelGapReason, Pacing, Resources, Role};
use podmonitor_recording::{Event, EventKind, GapReason, Summary};

use super::owner::WorkloadName;
use super::pods::{PodEvents, PodsByName};
use super::records::{self, Records};
use super::{owner, unseen};
use crate::cause::Ending;
use crate::kernel::Run;
use crate::readings::metric::Metric;
use crate::readings::recording::Recording;
use crate::readings::resources::{Amounts, ContainerResources};
use crate::readings::series::{Key, Span};

/// One container within the span, over all pods of that name.
#[derive(Debug, Default)]
pub struct Timeline {
    pub(crate) role: Option<Role>,
    /// Each entry is in force from its time on. The first also stands for the time before it.
    pub resource_changes: Vec<(Timestamp, ContainerResources)>,
    /// The last requests and limits in the whole recording. Advice must not go below that limit.
    pub(crate) latest: ContainerResources,
    /// When restarts were seen, and how many. A collector that was down sees several at once.
    pub restarts: Vec<(Timestamp, u32)>,
    /// The restarts that were in dropped files, which only the checkpoint still counts.
    pub(crate) dropped_restarts: u64,
    pub(crate) endings: Vec<Ending>,
    /// The kills that it outlived.
    pub(crate) child_kills: Vec<Ending>,
    pub(crate) kernel_gaps: Vec<(Timestamp, Timestamp, KernelGapReason)>,
    /// Runs that ended while the collector could not see how.
    pub(crate) unseen_ends: u32,
    /// When each pod of this name started.
    pub pod_starts: Vec<Timestamp>,
    /// When the last pod that has this container started, if the events say.
    pub(crate) last_pod_start: Option<Timestamp>,
    pub(crate) pod_has_ended: bool,
    pub workload: WorkloadName,
    /// The last in the span, if the events say. Like the node's name, it is not yet safe to print.
    pub image: Option<String>,
    pub node: Option<String>,
    restart_count: u32,
}

impl Timeline {
    pub(crate) fn resources_at(&self, time: Timestamp) -> Option<&ContainerResources> {
        let next = self.resource_changes.partition_point(|(since, _)| *since <= time);
        self.resource_changes.get(next.saturating_sub(1)).map(|(_, resources)| resources)
    }

    /// The most that it could ever have used, if it always had a limit.
    pub(crate) fn ceiling(&self, metric: Metric) -> Option<u64> {
        let limits: Option<Vec<_>> = self.resource_changes.iter().map(|(_, a)| a.limit(metric)).collect();
        limits?.into_iter().max()
    }

    fn resize(&mut self, time: Timestamp, resources: &Resources, pod_limits: Amounts, span: Span) {
        self.role = resources.role;
        let [requests, limits] = [&resources.requests, &resources.limits].map(Amounts::new);
        self.set_resources(time, ContainerResources { requests, limits, pod_limits }, span);
    }

    fn set_resources(&mut self, time: Timestamp, resources: ContainerResources, span: Span) {
        self.latest = resources;
        if !span.has_begun(time) {
            self.resource_changes.clear();
        }
        if self.resource_changes.last().is_none_or(|(_, last)| *last != resources && !span.has_ended(time)) {
            self.resource_changes.push((time, resources));
        }
    }

    fn count_restarts(&mut self, time: Timestamp, restart_count: u32, span: Span) {
        if restart_count > self.restart_count && span.contains(time) {
            self.restarts.push((time, restart_count - self.restart_count));
        }
        self.restart_count = self.restart_count.max(restart_count);
    }
}

/// When a pod's samples were expected, and when the collector says that they were missed.
#[derive(Debug, Default)]
pub struct PodTimeline {
    pub gaps: Vec<(Timestamp, Timestamp, GapReason)>,
    pub pacings: Vec<(Timestamp, Pacing)>,
    limits: Amounts,
    node: Option<String>,
}

#[derive(Debug, Default)]
pub struct Timelines<'a> {
    pub containers: BTreeMap<Key, Timeline>,
    /// The runs that have kernel readings, oldest first.
    pub runs: BTreeMap<Key, Vec<Run<'a>>>,
    /// Under a key with no container.
    pods: BTreeMap<Key, PodTimeline>,
}

impl<'a> Timelines<'a> {
    pub fn new(recording: &'a Recording, span: Span) -> Self {
        let mut timelines = Self::default();
        for event in &recording.events {
            timelines.add(event, span);
        }
        for summary in &recording.summaries {
            timelines.fill_in(summary, span);
        }
        for pod in timelines.pods.values_mut() {
            pod.gaps.sort_unstable();
        }
        for key in recording.measured() {
            timelines.containers.entry(key.clone()).or_default();
        }
        timelines.add_pod_events(recording, span);
        timelines
    }

    /// Adds what depends on which pod of a name it was.
    fn add_pod_events(&mut self, recording: &'a Recording, span: Span) {
        let lives = PodsByName::new(recording);
        let workloads = owner::workloads(self.containers.keys(), &lives);
        for ((key, timeline), workload) in self.containers.iter_mut().zip(workloads) {
            let points = recording.series.get(key).map_or(&[][..], Vec::as_slice);
            timeline.workload = workload;
            timeline.node = self.pods.get(&key.sibling("")).and_then(|pod| pod.node.clone());
            let without_events = [PodEvents::default()];
            let lives = Some(lives.of(key)).filter(|lives| !lives.is_empty()).unwrap_or(&without_events);
            for life in lives.iter().filter(|life| !span.has_ended(life.span.since.unwrap_or(Timestamp::MIN)))
            {
                timeline.pod_starts.extend(life.span.since);
                let points = life.span.cut(points);
                if life.containers.contains_key(&key.container) || !points.is_empty() {
                    timeline.last_pod_start = life.span.since;
                    timeline.pod_has_ended = life.finished.or(life.deleted).is_some();
                }
                let runs = records::runs_of_pod(key, life, recording);
                let records = Records { key, life, recording, runs: &runs };
                timeline.endings.extend(records.endings(span));
                timeline.child_kills.extend(records.child_kills(span));
                self.runs
                    .entry(key.clone())
                    .or_default()
                    .extend(runs.get(key.container.as_str()).into_iter().flatten());
                timeline.unseen_ends =
                    timeline.unseen_ends.saturating_add(unseen::count(key, life, points, span));
            }
        }
    }

    pub fn pod(&self, key: &Key) -> Option<&PodTimeline> {
        self.pods.get(&key.sibling(""))
    }

    fn add(&mut self, event: &Event, span: Span) {
        let (time, pod_key) = (event.time, Key::new(&event.target, ""));
        let pod = self.pods.entry(pod_key.clone()).or_default();
        if let Some(name) = &event.container {
            let timeline = self.containers.entry(Key::new(&event.target, name));
            match &event.kind {
                EventKind::Resources(resources) => {
                    timeline.or_default().resize(time, resources, pod.limits, span);
                }
                EventKind::ContainerStarted { restart_count, image, .. } => {
                    let timeline = timeline.or_default();
                    timeline.count_restarts(time, *restart_count, span);
                    if !image.is_empty() && !span.has_ended(time) {
                        timeline.image = Some(image.clone());
                    }
                }
                EventKind::ContainerTerminated(end) => {
                    timeline.or_default().count_restarts(time, end.restart_count, span);
                }
                EventKind::KernelGap { from, to, reason } if span.overlaps(*from, *to) => {
                    timeline.or_default().kernel_gaps.push((*from, *to, *reason));
                }
                _ => {}
            }
            return;
        }
        let members = self.containers.range_mut(&pod_key..);
        let members =
            members.take_while(|(key, _)| key.namespace == pod_key.namespace && key.pod == pod_key.pod);
        match &event.kind {
            EventKind::Gap { from, to, reason } => pod.gaps.push((*from, *to, *reason)),
            EventKind::SettingsChanged(pacing) => pod.pacings.push((time, pacing.clone())),
            EventKind::PodStarted(started) => {
                if !started.node.is_empty() && !span.has_ended(time) {
                    pod.node = Some(started.node.clone());
                }
                pod.limits = Amounts::default();
                members.for_each(|(_, timeline)| timeline.restart_count = 0);
            }
            EventKind::Resources(resources) => {
                pod.limits = Amounts::new(&resources.limits);
                for (_, timeline) in members.filter(|(_, timeline)| !timeline.resource_changes.is_empty()) {
                    timeline.set_resources(
                        time,
                        ContainerResources { pod_limits: pod.limits, ..timeline.latest },
                        span,
                    );
                }
            }
            _ => {}
        }
    }

    /// Takes from a checkpoint what was only in files that have been dropped.
    fn fill_in(&mut self, summary: &Summary, span: Span) {
        let Some(pod) = &summary.pod else { return };
        let pacings = &mut self.pods.entry(Key::new(&pod.target, "")).or_default().pacings;
        if pacings.is_empty() && summary.pacing != Pacing::default() {
            pacings.push((Timestamp::MIN, summary.pacing.clone()));
        }
        let pod_limits = pod.resources.as_ref().map(|pod| Amounts::new(&pod.limits)).unwrap_or_default();
        for (name, known) in &pod.containers {
            let timeline = self.containers.entry(Key::new(&pod.target, name)).or_default();
            if let Some(resources) = known.resources.as_ref().filter(|_| timeline.resource_changes.is_empty())
            {
                timeline.resize(Timestamp::MIN, resources, pod_limits, span);
            }
            if span.since.is_none() && span.until.is_none() {
                let seen: u64 = timeline.restarts.iter().map(|(_, count)| u64::from(*count)).sum();
                timeline.dropped_restarts = u64::from(known.restart_count).saturating_sub(seen);
            }
        }
    }
}
