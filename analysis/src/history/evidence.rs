//! Gathers the evidence about each end of a container from a recording, and has it diagnosed.

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::event::{Resources, Termination};
use podmonitor_recording::evidence::KubernetesEvent;
use podmonitor_recording::text::printable;

use super::ending::Ending;
use super::kernel::{self, PodRuns};
use super::pods::{ContainerEvents, PodEvents, Step, resources_at};
use crate::cause::{
    ContainerEvidence, Evidence, FATAL_MILLIS, PodEvidence, child_killed, diagnose, fatal_kill,
    lost_with_node,
};
use crate::kernel::{KernelRun, Run};
use crate::recording::Recording;
use crate::series::{Key, Point, Span};

/// How many readings before a child's kill are looked at.
const BEFORE_CHILD_KILL: usize = 900;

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
        let seen = steps.filter_map(|(index, step)| Some(self.ending(container, index, step.end?)));
        seen.chain(self.lost_ending(container).filter(|end| span.contains(end.time))).collect()
    }

    /// The end of a run that was still going when its node went silent.
    fn lost_ending(&self, container: &ContainerEvents<'a>) -> Option<Ending> {
        let start = container.steps.last().filter(|step| step.end.is_none())?.time;
        let (asked, deletion) = self.life.deletion?;
        let diagnosis = lost_with_node(asked, deletion)?;
        Some(Ending {
            time: deletion.node_silent_since.unwrap_or(asked).max(start),
            started_at: Some(start),
            exit_code: None,
            reason: String::new(),
            oom_killed: false,
            memory_limit_bytes: None,
            last_sample: self.samples(&self.key.container).last().copied(),
            certain: diagnosis.certain,
            diagnosis: Some(diagnosis),
        })
    }

    /// The kills within `span` that the container outlived.
    pub fn child_kills(&self, span: Span) -> Vec<Ending> {
        let unknown = ContainerEvents::default();
        let container = self.life.containers.get(&self.key.container).unwrap_or(&unknown);
        let mut kills = Vec::new();
        for it in self.runs_of(&self.key.container) {
            let end =
                container.steps.iter().find(|step| step.end.is_some_and(|end| it.ended_with(end, step.time)));
            let survived = kernel::survived_kills(it.run.readings, end.map(|step| step.time));
            for index in survived.filter(|index| span.contains(it.run.readings[*index].time())) {
                let readings = &it.run.readings[index.saturating_sub(BEFORE_CHILD_KILL)..=index];
                let reading = &it.run.readings[index];
                let mut kill = self.child_kill(container, Run { readings, ..it.run }, reading.time());
                let is_undecided = end.is_none() && reading.millis + FATAL_MILLIS >= it.last().millis;
                if let Some(diagnosis) = kill.diagnosis.as_mut().filter(|_| is_undecided) {
                    (kill.certain, diagnosis.certain) = (false, false);
                    diagnosis.evidence.push(
                        "The readings end right after this kill, so it may yet have ended the container."
                            .to_owned(),
                    );
                }
                kills.push(kill);
            }
        }
        kills
    }

    fn ending(&self, container: &ContainerEvents<'a>, index: usize, termination: &Termination) -> Ending {
        let (name, time) = (&self.key.container, container.steps[index].time);
        let pod = pod_evidence(self.life, container, time);
        let mut own =
            container_evidence(name, container, &container.steps[..index], self.samples(name), time);
        own.readings = Span { since: termination.started_at, until: None }.cut(own.readings);
        // The termination holds the lower of the container's and the pod's limit, as they were at that time.
        let recorded = termination.memory_limit_bytes.filter(|limit| Some(*limit) != pod.memory_limit);
        own.memory_limit = recorded.or(own.memory_limit);
        let run = self
            .runs_of(name)
            .iter()
            .rfind(|it| it.ended_with(termination, time))
            .filter(|it| it.reaches(time));
        let held = run.map(|it| it.run.held_points());
        (own.kernel, own.readings) =
            (run.map(|it| it.run).unwrap_or_default(), held.as_deref().unwrap_or(own.readings));
        let plain_end = kernel::without_oom_reason(termination);
        let mut evidence = Evidence {
            time,
            termination,
            is_last_run: index + 1 == container.steps.len(),
            container: own,
            neighbours: self.neighbours(time),
            events: listed_events(container, time, termination),
            pod,
        };
        let is_limit_disproved = evidence.drop_disproved_limit();
        let is_counted = fatal_kill(&evidence).is_some();
        let had_child_kill =
            kernel::survived_kills(evidence.container.kernel.readings, Some(time)).next().is_some();
        let has_other_cause =
            termination.exit_code != 137 || evidence.rules_out_oom_kill() || evidence.pod.deletion.is_some();
        if termination.is_oom_kill() && had_child_kill && !is_counted && has_other_cause {
            evidence.termination = &plain_end;
        }
        let diagnosis = diagnose(&evidence);
        Ending {
            time,
            started_at: termination.started_at,
            exit_code: Some(termination.exit_code),
            reason: printable(&termination.reason),
            oom_killed: is_counted || evidence.termination.is_oom_kill(),
            memory_limit_bytes: termination
                .memory_limit_bytes
                .filter(|_| !is_limit_disproved)
                .or(lowest_limit(&evidence)),
            last_sample: evidence.container.readings.last().copied(),
            certain: diagnosis.as_ref().map_or(self.life.description.is_some(), |it| it.certain),
            diagnosis,
        }
    }

    fn child_kill(&self, container: &ContainerEvents<'a>, run: Run<'_>, time: Timestamp) -> Ending {
        let (held, own) =
            (run.held_points(), container_evidence(&self.key.container, container, &[], &[], time));
        let started_at = container
            .steps
            .iter()
            .rfind(|step| step.time <= time)
            .filter(|step| step.end.is_none())
            .map(|step| step.time);
        let mut evidence = Evidence {
            time,
            termination: &Termination { started_at, ..Termination::default() },
            is_last_run: true,
            container: ContainerEvidence { kernel: run, readings: &held, ..own },
            neighbours: Vec::new(),
            events: None,
            pod: pod_evidence(self.life, container, time),
        };
        evidence.drop_disproved_limit();
        Ending {
            time,
            started_at,
            exit_code: None,
            reason: String::new(),
            oom_killed: true,
            memory_limit_bytes: lowest_limit(&evidence),
            last_sample: held.last().copied(),
            certain: true,
            diagnosis: Some(child_killed(&evidence)),
        }
    }

    fn neighbours(&self, time: Timestamp) -> Vec<ContainerEvidence<'a>> {
        let others = self.life.containers.iter().filter(|(name, _)| **name != self.key.container);
        let evidence = others.map(|(name, other)| {
            let earlier = &other.steps[..other.steps.partition_point(|step| step.time < time)];
            let kernel = kernel::run_at(self.runs_of(name), time).map(|it| it.run).unwrap_or_default();
            ContainerEvidence { kernel, ..container_evidence(name, other, earlier, self.samples(name), time) }
        });
        evidence.collect()
    }

    fn samples(&self, container: &str) -> &'a [Point] {
        self.life.span.cut(self.recording.series.get(&self.key.sibling(container)).map_or(&[], Vec::as_slice))
    }

    fn runs_of(&self, container: &str) -> &'a [KernelRun<'a>] {
        self.runs.get(container).map_or(&[], Vec::as_slice)
    }
}

fn lowest_limit(evidence: &Evidence<'_>) -> Option<Bytes> {
    evidence.container.memory_limit.into_iter().chain(evidence.pod.memory_limit).min()
}

/// Of the run that follows the `earlier` steps, up to `time`.
fn container_evidence<'a>(
    name: &'a str,
    container: &ContainerEvents<'a>,
    earlier: &[Step<'_>],
    points: &'a [Point],
    time: Timestamp,
) -> ContainerEvidence<'a> {
    let previous_end = earlier.iter().rfind(|step| step.end.is_some()).map(|step| step.time);
    let points = &points[points.partition_point(|point| Some(point.time) <= previous_end)..];
    let resources = resources_at(&container.resources, time);
    ContainerEvidence {
        name,
        role: resources.and_then(|resources| resources.role),
        memory_limit: resources.and_then(Resources::memory_limit),
        description: container.description,
        readings: &points[..points.partition_point(|point| point.time <= time)],
        kernel: Run::default(),
    }
}

fn pod_evidence<'a>(
    life: &PodEvents<'a>,
    container: &ContainerEvents<'_>,
    time: Timestamp,
) -> PodEvidence<'a> {
    PodEvidence {
        description: life.description,
        limits_known: !container.resources.is_empty(),
        memory_limit: resources_at(&life.resources, time).and_then(Resources::memory_limit),
        deletion: life.deletion,
        end: life.finished.or(life.deleted),
        gone: life.deleted.map(|(time, _)| time),
        main_containers_ended: main_containers_ended(life),
    }
}

fn main_containers_ended(life: &PodEvents<'_>) -> Option<Timestamp> {
    let policy = life.description.map(|pod| pod.restart_policy.as_str());
    let is_final = |end: &Termination| {
        life.finished.is_some()
            || policy == Some("Never")
            || (policy == Some("OnFailure") && end.exit_code == 0)
    };
    let main = life
        .containers
        .values()
        .filter(|it| it.resources.iter().all(|(_, resources)| resources.role.is_none()));
    let ends =
        main.map(|it| it.steps.last().filter(|step| step.end.is_some_and(is_final)).map(|step| step.time));
    ends.collect::<Option<Vec<_>>>()?.into_iter().max()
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
