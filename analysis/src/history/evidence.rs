//! Gathers the evidence about each end of a container from a recording, and has it diagnosed.

use jiff::Timestamp;
use podmonitor_recording::event::{Resources, Termination};
use podmonitor_recording::evidence::KubernetesEvent;
use podmonitor_recording::text::printable;

use super::ending::Ending;
use super::pods::{ContainerEvents, PodEvents, Step, resources_at};
use crate::cause::{ContainerEvidence, Evidence, PodEvidence, diagnose};
use crate::recording::Recording;
use crate::series::{Key, Point, Span};

/// The ends within `span`. A run's readings count even where they lie before the span.
pub fn endings(key: &Key, life: &PodEvents<'_>, recording: &Recording, span: Span) -> Vec<Ending> {
    let Some(container) = life.containers.get(&key.container) else { return Vec::new() };
    let series =
        |name: &str| life.span.cut(recording.series.get(&key.sibling(name)).map_or(&[], Vec::as_slice));
    let mut endings = Vec::new();
    for (index, step) in container.steps.iter().enumerate().filter(|(_, step)| span.contains(step.time)) {
        let (time, Some(termination)) = (step.time, step.end) else { continue };
        let pod = pod_evidence(life, container, time);
        let mut own = container_evidence(
            &key.container,
            container,
            &container.steps[..index],
            series(&key.container),
            time,
        );
        own.readings = Span { since: termination.started_at, until: None }.cut(own.readings);
        // The termination holds the lower of the container's and the pod's limit, as they were at that time.
        let recorded = termination.memory_limit_bytes.filter(|limit| Some(*limit) != pod.memory_limit);
        own.memory_limit = recorded.or(own.memory_limit);
        let others = life.containers.iter().filter(|(name, _)| **name != key.container);
        let neighbours = others.map(|(name, other)| {
            let earlier = &other.steps[..other.steps.partition_point(|step| step.time < time)];
            container_evidence(name, other, earlier, series(name), time)
        });
        let evidence = Evidence {
            time,
            termination,
            is_last_run: index + 1 == container.steps.len(),
            container: own,
            neighbours: neighbours.collect(),
            events: listed_events(container, time, termination),
            pod,
        };
        let lowest_limit = evidence.container.memory_limit.into_iter().chain(evidence.pod.memory_limit).min();
        let diagnosis = diagnose(&evidence);
        endings.push(Ending {
            time,
            started_at: termination.started_at,
            exit_code: termination.exit_code,
            reason: printable(&termination.reason),
            oom_killed: termination.is_oom_kill(),
            memory_limit_bytes: termination.memory_limit_bytes.or(lowest_limit),
            last_sample: evidence.container.readings.last().copied(),
            certain: diagnosis.as_ref().map_or(life.description.is_some(), |it| it.certain),
            diagnosis,
        });
    }
    endings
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
