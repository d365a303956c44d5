//! Fills the evidence about each death of a container from a recording, and has it judged.

use jiff::Timestamp;
use podmonitor_recording::description::KubernetesEvent;
use podmonitor_recording::event::{Resources, Termination};

use super::pods::{ContainerEvents, PodEvents, Step, resources_at};
use crate::cause::{ContainerEvidence, Ending, Evidence, Outcome, PodEvidence, judge};
use crate::kernel::{self, PodRuns, Run, has_files};
use crate::readings::{Key, Recording, Span};

/// All that a recording holds about one container of one pod.
pub struct Records<'a> {
    pub key: &'a Key,
    pub life: &'a PodEvents<'a>,
    pub recording: &'a Recording,
    pub runs: &'a PodRuns<'a>,
}

impl<'a> Records<'a> {
    /// The ends within `span`. A run's readings count even where they lie before the span.
    pub fn endings(&self, span: Span) -> Vec<Ending> {
        let Some(container) = self.life.containers.get(&self.key.container) else { return Vec::new() };
        let steps = container.steps.iter().enumerate().filter(|(_, step)| span.contains(step.time));
        let seen = steps
            .filter_map(|(index, step)| self.judge(container, index, step.time, Outcome::Ended, step.end?));
        let lost = container.steps.last().filter(|step| step.end.is_none()).and_then(|start| {
            let run = Termination { started_at: Some(start.time), ..Termination::default() };
            self.judge(container, container.steps.len(), Timestamp::MAX, Outcome::NoEndSeen, &run)
        });
        seen.chain(lost.filter(|end| span.contains(end.time))).collect()
    }

    /// The kills within `span` that the container outlived.
    pub fn child_kills(&self, span: Span) -> Vec<Ending> {
        let unknown = ContainerEvents::default();
        let container = self.life.containers.get(&self.key.container).unwrap_or(&unknown);
        let mut kills = Vec::new();
        for run in self.runs.get(self.key.container.as_str()).into_iter().flatten() {
            let end = container
                .steps
                .iter()
                .find(|step| step.end.is_some_and(|end| run.ended_with(end, step.time)));
            let outcome = Outcome::ProcessKilled { run_ended: end.map(|step| step.time) };
            for reading in run.readings.iter().filter(|it| it.has_kill() && span.contains(it.time())) {
                let start = container.steps.iter().rfind(|step| step.time <= reading.time());
                let started_at = start.filter(|step| step.end.is_none()).map(|step| step.time);
                let run = Termination { started_at, ..Termination::default() };
                kills.extend(self.judge(container, 0, reading.time(), outcome, &run));
            }
        }
        kills
    }

    /// `index` is that of the container's step for this death.
    fn judge(
        &self,
        container: &ContainerEvents<'a>,
        index: usize,
        time: Timestamp,
        outcome: Outcome,
        termination: &Termination,
    ) -> Option<Ending> {
        let others = self.life.containers.iter().filter(|(name, _)| **name != self.key.container);
        let neighbours = others.map(|(name, other)| {
            let earlier = &other.steps[..other.steps.partition_point(|step| step.time < time)];
            self.container(name, other, earlier, time)
        });
        judge(Evidence {
            time,
            outcome,
            termination,
            is_last_run: index + 1 == container.steps.len(),
            container: self.container(&self.key.container, container, &container.steps[..index], time),
            neighbours: neighbours.collect(),
            runs: self.runs,
            events: listed_events(container, time, termination),
            pod: PodEvidence {
                description: self.life.description,
                limits_known: !container.resources.is_empty(),
                memory_limit: resources_at(&self.life.resources, time).and_then(Resources::memory_limit),
                deletion: self.life.deletion,
                end: self.life.finished.or(self.life.deleted),
                gone: self.life.deleted.map(|(time, _)| time),
            },
        })
    }

    /// Of the run that follows the `earlier` steps, at `time`.
    fn container(
        &self,
        name: &'a str,
        container: &ContainerEvents<'a>,
        earlier: &[Step<'_>],
        time: Timestamp,
    ) -> ContainerEvidence<'a> {
        let points =
            self.life.span.cut(self.recording.series.get(&self.key.sibling(name)).map_or(&[], Vec::as_slice));
        let previous_end = earlier.iter().rfind(|step| step.end.is_some()).map(|step| step.time);
        let points = &points[points.partition_point(|point| Some(point.time) <= previous_end)..];
        let resources = resources_at(&container.resources, time);
        ContainerEvidence {
            name,
            role: resources.and_then(|it| it.role),
            memory_limit: resources.and_then(Resources::memory_limit),
            description: container.description,
            readings: points,
            last_end: container.steps.last().and_then(|step| Some((step.time, step.end?.exit_code))),
            kernel: Run::default(),
        }
    }
}

/// `key` is that of any of its containers.
pub fn runs_of_pod<'a>(key: &Key, pod: &PodEvents<'_>, recording: &'a Recording) -> PodRuns<'a> {
    let all = recording.kernel.range(key.sibling("")..);
    let own = all.take_while(|(it, _)| it.namespace == key.namespace && it.pod == key.pod);
    let runs = own.map(|(key, readings)| {
        let container = pod.containers.get(&key.container);
        let steps = container.iter().flat_map(|container| &container.steps);
        let starts: Vec<Timestamp> = steps.filter(|step| step.end.is_none()).map(|step| step.time).collect();
        // Files that nobody holds must not raise the limit of a sidecar that has nothing to do with them.
        let counts_leftover = pod.containers.len() <= 1
            || container.and_then(|it| it.description).is_some_and(|it| !it.memory_volumes.is_empty())
            || has_files(readings);
        let mut runs = kernel::runs(readings, &starts, counts_leftover);
        runs.retain(|run| pod.span.contains(run.readings[0].time()));
        (key.container.as_str(), runs)
    });
    runs.collect()
}

/// The collector and `kubectl pm why` may each have listed them.
fn listed_events<'a>(
    container: &ContainerEvents<'a>,
    time: Timestamp,
    termination: &Termination,
) -> Option<Vec<&'a KubernetesEvent>> {
    let from = container.listed_events.partition_point(|(listed_for, _)| *listed_for < time);
    let lists = container.listed_events[from..].iter().take_while(|(listed_for, _)| *listed_for == time);
    let lists: Vec<_> = lists.filter(|(_, list)| list.restart_count == termination.restart_count).collect();
    (!lists.is_empty()).then(|| lists.iter().flat_map(|(_, list)| &list.events).collect())
}
