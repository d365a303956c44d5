//! What a report leads with.

use std::collections::BTreeSet;

use podmonitor_recording::event::PodEnd;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, EventKind};
use serde::{Serialize, Serializer};

use super::deaths::{self, Death, Repeats};
use crate::cause::{Cause, Diagnosis};
use crate::kernel::Throttling;
use crate::readings::{Key, Span};
use crate::usage::Container;
use crate::wording::{self, count};

/// In JSON it is only its sentence, since each termination has its own evidence there.
#[derive(Debug)]
pub struct Finding {
    pub sentence: String,
    /// The container that it is about.
    pub key: Option<Key>,
    /// Of the latest death, if the finding is about deaths.
    pub diagnosis: Option<Diagnosis>,
    /// How often the same happened before.
    pub before: Option<String>,
}

impl Finding {
    pub fn is_failure(&self) -> bool {
        self.diagnosis.as_ref().is_none_or(|diagnosis| diagnosis.cause != Cause::Stopped)
    }
}

impl From<String> for Finding {
    fn from(sentence: String) -> Self {
        Self { sentence, key: None, diagnosis: None, before: None }
    }
}

impl From<&Repeats> for Finding {
    fn from(repeats: &Repeats) -> Self {
        let Death { key, diagnosis, time, .. } = &repeats.latest;
        Self {
            sentence: format!("{key} {} ({}).", diagnosis.summary(), wording::time(*time)),
            key: Some(key.clone()),
            diagnosis: Some(diagnosis.clone()),
            before: repeats.before(),
        }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sentence.serialize(serializer)
    }
}

/// The most serious first.
pub(crate) fn of(containers: &[Container<'_>], events: &[Event], span: Span, lost: bool) -> Vec<Finding> {
    let mut findings: Vec<_> = deaths::grouped(deaths::of(containers)).iter().map(Finding::from).collect();
    let deleted = events.iter().filter_map(|event| match &event.kind {
        EventKind::PodDeleted(end) => Some(&*end.identity.uid),
        EventKind::PodDeleting(deletion) => Some(&*deletion.uid),
        _ => None,
    });
    let deleted = deleted.collect();
    for describe in [unseen, throttled] {
        let finding =
            |it: &Container<'_>| Some(Finding { key: Some(it.key.clone()), ..describe(it)?.into() });
        findings.extend(containers.iter().filter_map(finding));
    }
    let in_span = events.iter().filter(|event| span.contains(event.time));
    findings.extend(in_span.filter_map(|event| pod_end(event, &deleted)).map(Finding::from));
    let lacks = [
        lost.then_some("An earlier part of this recording was lost with its collector's emptyDir."),
        containers
            .is_empty()
            .then_some("The recording holds no container yet: the pod has not been seen to start."),
    ];
    findings.extend(lacks.into_iter().flatten().map(|it| it.to_owned().into()));
    findings.sort_by_key(|finding| !finding.is_failure());
    findings
}

fn unseen(container: &Container<'_>) -> Option<String> {
    let (key, times) = (&container.key, count(container.unseen_ends, "time"));
    (container.unseen_ends > 0).then(|| format!("{key} ended {times} while the collector could not see how."))
}

fn throttled(container: &Container<'_>) -> Option<String> {
    let (key, counted) =
        (&container.key, container.kernel_in_use().map(|it| it.throttling).filter(|it| it.throttled));
    container.best_usage().cpu_at_limit.then(|| match counted.and_then(Throttling::describe) {
        Some(throttled) => format!("{key} was {throttled}, so its demand for CPU is unknown."),
        None => format!("The CPU of {key} is at its limit, so the demand is unknown."),
    })
}

/// A pod that is deleted ends as `Failed` if a container had to be killed, which is no failure.
fn pod_end(event: &Event, deleted: &BTreeSet<&str>) -> Option<String> {
    let has_failed =
        |end: &PodEnd| end.phase.as_deref() == Some("Failed") && !deleted.contains(&*end.identity.uid);
    let (verb, PodEnd { reason, message, .. }) = match &event.kind {
        EventKind::PodFinished(end) if has_failed(end) => ("failed", end),
        EventKind::PodDeleted(end) if end.reason.is_some() => ("was deleted", end),
        _ => return None,
    };
    let words = [reason, message].into_iter().flatten();
    let cause: String = words.flat_map(|text| [": ", text.trim_end_matches(['.', ' '])]).collect();
    Some(printable(&format!("Pod {} {verb} at {}{cause}.", event.target.pod, wording::time(event.time))))
}
