//! Folds the events into the timeline of each container within a span.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::event::{KernelGapReason, Resources, Role};
use podmonitor_recording::program::Program;

use super::owner::WorkloadName;
use super::pods::{ContainerRecords, PodRecords, Pods};
use super::{owner, unseen};
use crate::cause::Ending;
use crate::readings::{ContainerResources, Key, Metric, Span, amounts};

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
    /// As far as the last pod's spec showed.
    pub(crate) program: Option<Program>,
}

impl Timeline {
    pub(crate) fn of_all(pods: &Pods<'_>, span: Span) -> BTreeMap<Key, Self> {
        let mut all = BTreeMap::new();
        for ((key, pod), workload) in pods.iter().zip(owner::workloads(pods)) {
            for name in &pod.names {
                let mut timeline = Self { workload: workload.clone(), ..Self::default() };
                pod.lives.iter().for_each(|life| timeline.add_life(life, name, span));
                all.insert(key.sibling(name), timeline);
            }
        }
        all
    }

    pub(crate) fn resources_at(&self, time: Timestamp) -> Option<&ContainerResources> {
        let next = self.resource_changes.partition_point(|(since, _)| *since <= time);
        self.resource_changes.get(next.saturating_sub(1)).map(|(_, resources)| resources)
    }

    /// The most that it could ever have used, if it always had a limit.
    pub(crate) fn ceiling(&self, metric: Metric) -> Option<u64> {
        let limits: Option<Vec<_>> = self.resource_changes.iter().map(|(_, a)| a.limit(metric)).collect();
        limits?.into_iter().max()
    }

    fn add_resources(&mut self, life: &PodRecords<'_>, container: &ContainerRecords<'_>, span: Span) {
        let mut times: Vec<_> = container.resources.iter().chain(&life.resources).map(|it| it.0).collect();
        times.sort_unstable();
        for time in times {
            let Some(own) = last_change(&container.resources, time) else { continue };
            let pod_limits = last_change(&life.resources, time).map(|pod| amounts(&pod.limits));
            self.role = own.role;
            self.latest = ContainerResources::new(own, pod_limits.unwrap_or_default());
            if !span.has_begun(time) {
                self.resource_changes.clear();
            }
            let last = self.resource_changes.last();
            if last.is_none_or(|(_, last)| *last != self.latest && !span.has_ended(time)) {
                self.resource_changes.push((time, self.latest));
            }
        }
    }

    fn add_steps(&mut self, container: &ContainerRecords<'_>, span: Span) {
        let mut seen = 0;
        for step in &container.steps {
            if step.restart_count > seen && span.contains(step.time) {
                self.restarts.push((step.time, step.restart_count - seen));
            }
            seen = seen.max(step.restart_count);
            if !step.image.is_empty() && !span.has_ended(step.time) {
                self.image = Some(step.image.to_owned());
            }
        }
        if span.since.is_none() && span.until.is_none() {
            self.dropped_restarts += u64::from(container.restarts.saturating_sub(seen));
        }
        self.kernel_gaps
            .extend(container.kernel_gaps.iter().filter(|(from, to, _)| span.overlaps(*from, *to)));
    }

    fn add_life(&mut self, life: &PodRecords<'_>, name: &str, span: Span) {
        let container = life.containers.get(name);
        if let Some(container) = container {
            self.add_resources(life, container, span);
            self.add_steps(container, span);
        }
        if span.has_ended(life.span.since.unwrap_or(Timestamp::MIN)) {
            return;
        }
        self.pod_starts.extend(life.span.since);
        if !life.node.is_empty() {
            self.node = Some(life.node.to_owned());
        }
        let Some(container) = container else { return };
        self.endings.extend(life.endings(name, span));
        self.child_kills.extend(life.child_kills(name, span));
        if container.has_events() || !container.points.is_empty() {
            self.last_pod_start = life.span.since;
            self.program = container.description.and_then(|it| it.program.clone());
            self.pod_has_ended = life.finished.or(life.deleted).is_some();
            self.unseen_ends = self.unseen_ends.saturating_add(unseen::count(life, container, span));
        }
    }
}

fn last_change<'a>(all: &[(Timestamp, &'a Resources)], until: Timestamp) -> Option<&'a Resources> {
    Some(all[..all.partition_point(|(since, _)| *since <= until)].last()?.1)
}
