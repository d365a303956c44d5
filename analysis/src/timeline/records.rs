//! Fills the evidence about each death of a container from a recording, and has it judged.

use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_recording::event::{OOM_KILLED, Resources, Termination};

use super::pods::{ContainerRecords, PodRecords, Step, resources_at};
use crate::cause::{ContainerEvidence, Ending, Evidence, Outcome, PodEvidence, judge};
use crate::kernel::{FATAL_MILLIS, Run};
use crate::readings::{Point, Span};

/// `name` is always that of one of its containers.
impl PodRecords<'_> {
    /// The ends within `span`. A run's readings count even where they lie before the span.
    pub fn endings(&self, name: &str, span: Span) -> Vec<Ending> {
        let steps = &self.containers[name].steps;
        let in_span = steps.iter().enumerate().filter(|(_, step)| span.contains(step.time));
        let seen =
            in_span.filter_map(|(index, it)| self.judge(name, index, it.time, Outcome::Ended, it.end?));
        let lost = steps.last().filter(|step| step.end.is_none()).and_then(|start| {
            let run = Termination { started_at: Some(start.time), ..Termination::default() };
            self.judge(name, steps.len(), Timestamp::MAX, Outcome::NoEndSeen, &run)
        });
        let others = lost.into_iter().chain(self.kills_without_status(name));
        seen.chain(others.filter(|end| span.contains(end.time))).sorted_by_key(|end| end.time).collect()
    }

    /// The runs that a kill ended and that no status told of, such as those from before the recording.
    fn kills_without_status(&self, name: &str) -> Vec<Ending> {
        let ContainerRecords { steps, runs, .. } = &self.containers[name];
        let is_end_of =
            |step: &Step<'_>, run: &Run<'_>| step.end.is_some_and(|end| run.ended_with(end, step.time));
        let ending = |run: &Run<'_>| {
            let last = Some(run.last()).filter(|it| it.end.is_some())?;
            let kill = run.readings.iter().rfind(|it| it.has_kill())?;
            // A slow runtime removes the cgroup long after the end that the status gives.
            let may_be_its = |step: &Step<'_>| {
                let is_near = step.time.duration_since(kill.time()).abs().as_secs() < 30;
                is_end_of(step, run)
                    || (step.end.is_some() && is_near && !runs.iter().any(|it| is_end_of(step, it)))
            };
            if kill.millis + FATAL_MILLIS < last.millis || steps.iter().any(may_be_its) {
                return None;
            }
            let end = Termination {
                exit_code: 137,
                reason: OOM_KILLED.to_owned(),
                started_at: run.has_start.then(|| run.readings[0].time()),
                container_id: last.run.map(|it| it.to_string()),
                ..Termination::default()
            };
            let index = steps.partition_point(|step| step.time <= last.time());
            Some(Ending { exit_code: None, ..self.judge(name, index, last.time(), Outcome::Ended, &end)? })
        };
        runs.iter().filter_map(ending).collect()
    }

    /// The kills within `span` that the container outlived.
    pub fn child_kills(&self, name: &str, span: Span) -> Vec<Ending> {
        let ContainerRecords { steps, runs, .. } = &self.containers[name];
        let mut kills = Vec::new();
        for run in runs {
            let end = steps.iter().find(|step| step.end.is_some_and(|end| run.ended_with(end, step.time)));
            let outcome = Outcome::ProcessKilled { run_ended: end.map(|step| step.time) };
            for reading in run.readings.iter().filter(|it| it.has_kill() && span.contains(it.time())) {
                let start = steps.iter().rfind(|step| step.time <= reading.time());
                let started_at = start.filter(|step| step.end.is_none()).map(|step| step.time);
                let run = Termination { started_at, ..Termination::default() };
                kills.extend(self.judge(name, 0, reading.time(), outcome, &run));
            }
        }
        kills
    }

    /// `index` is that of the container's step for this death.
    fn judge(
        &self,
        name: &str,
        index: usize,
        time: Timestamp,
        outcome: Outcome,
        termination: &Termination,
    ) -> Option<Ending> {
        let own = &self.containers[name];
        let others = self.containers.iter().filter(|(other, it)| *other != name && it.has_events());
        let neighbours = others.map(|(name, other)| {
            other.evidence(name, &other.steps[..other.steps.partition_point(|step| step.time < time)], time)
        });
        // The collector and `kubectl pm why` may each have listed the Events.
        let lists = &own.listed_events[own.listed_events.partition_point(|(of_end, _)| *of_end < time)..];
        let lists = lists.iter().take_while(|(of_end, _)| *of_end == time).map(|(_, list)| list);
        let lists: Vec<_> = lists.filter(|list| list.restart_count == termination.restart_count).collect();
        judge(Evidence {
            time,
            outcome,
            termination,
            is_last_run: index + 1 == own.steps.len(),
            container: own.evidence(name, &own.steps[..index], time),
            neighbours: neighbours.collect(),
            processes: None,
            program: None,
            events: (!lists.is_empty()).then(|| lists.iter().flat_map(|list| &list.events).collect()),
            pod: PodEvidence {
                description: self.description,
                limits_known: !own.resources.is_empty(),
                memory_limit: resources_at(&self.resources, time).and_then(Resources::memory_limit),
                deletion: self.deletion,
                end: self.finished.or(self.deleted),
                gone: self.deleted.map(|(time, _)| time),
            },
        })
    }
}

impl ContainerRecords<'_> {
    /// Of the run that follows the `earlier` steps, at `time`.
    fn evidence<'a>(&'a self, name: &'a str, earlier: &[Step<'_>], time: Timestamp) -> ContainerEvidence<'a> {
        let previous_end = earlier.iter().rfind(|step| step.end.is_some()).map(|step| step.time);
        let resources = resources_at(&self.resources, time);
        ContainerEvidence {
            name,
            role: resources.and_then(|it| it.role),
            memory_limit: resources.and_then(Resources::memory_limit),
            description: self.description,
            readings: &self.points[previous_end.map_or(0, |end| Point::count_until(self.points, end))..],
            last_end: self.steps.last().and_then(|step| Some((step.time, step.end?.exit_code))),
            runs: &self.runs,
            kernel: Run::default(),
        }
    }
}
