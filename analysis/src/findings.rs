//! What a report leads with, and what it warns of.

use std::collections::BTreeSet;

use podmonitor_recording::event::PodEnd;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Event, EventKind};
use serde::{Serialize, Serializer};

use crate::cause::{Cause, Diagnosis};
use crate::container::Container;
use crate::deaths::{self, Repeats};
use crate::kernel::Throttling;
use crate::recording::Recording;
use crate::series::Span;
use crate::wording::{self, count};

/// In JSON it is only its sentence, since each termination has its own evidence there.
#[derive(Debug)]
pub struct Finding {
    pub sentence: String,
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
        Self { sentence, diagnosis: None, before: None }
    }
}

impl From<&Repeats<'_>> for Finding {
    fn from(repeats: &Repeats<'_>) -> Self {
        let latest = repeats.latest;
        Self {
            sentence: format!(
                "{} {} ({}).",
                latest.key,
                latest.diagnosis.summary(),
                wording::time(latest.time)
            ),
            diagnosis: Some(latest.diagnosis.clone()),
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
    let sentences = (containers.iter().filter_map(unseen))
        .chain(containers.iter().filter_map(throttled))
        .chain(
            events
                .iter()
                .filter(|event| span.contains(event.time))
                .filter_map(|event| pod_end(event, &deleted)),
        )
        .chain(
            lost.then(|| "An earlier part of this recording was lost with its collector's emptyDir.".into()),
        )
        .chain(
            containers
                .is_empty()
                .then(|| "The recording holds no container yet: the pod has not been seen to start.".into()),
        );
    findings.extend(sentences.map(Finding::from));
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
    let (verb, PodEnd { reason, message, .. }) = match &event.kind {
        EventKind::PodFinished(end)
            if end.phase.as_deref() == Some("Failed") && !deleted.contains(&*end.identity.uid) =>
        {
            ("failed", end)
        }
        EventKind::PodDeleted(end) if end.reason.is_some() => ("was deleted", end),
        _ => return None,
    };
    let cause: String = [reason, message]
        .into_iter()
        .flatten()
        .flat_map(|text| [": ", text.trim_end_matches(['.', ' '])])
        .collect();
    Some(printable(&format!("Pod {} {verb} at {}{cause}.", event.target.pod, wording::time(event.time))))
}

pub(crate) fn warnings(recording: &Recording, span: Span) -> Vec<String> {
    let mut warnings = recording.warnings.clone();
    let events =
        |wanted: fn(&EventKind) -> bool| recording.events.iter().filter(move |event| wanted(&event.kind));
    let first = recording.series.values().filter_map(|points| points.first()).map(|point| point.time).min();
    let has_drops = events(|kind| matches!(kind, EventKind::FileDropped { .. })).next().is_some();
    if let Some(first) = first.filter(|first| has_drops && span.since.is_none_or(|since| since < *first)) {
        let first = wording::time(first);
        warnings.push(format!(
            "older files were dropped, so the samples begin at {first}; output.maxFiles keeps more"
        ));
    }
    let kills =
        events(|kind| matches!(kind, EventKind::ContainerTerminated(end) if end.is_oom_kill())).count();
    let total = recording.summaries.iter().map(|summary| summary.oom_kills).max().unwrap_or(0);
    if let dropped @ 1.. = total.saturating_sub(kills as u64) {
        warnings
            .push(format!("the counts leave out {} in files that were dropped", count(dropped, "OOM kill")));
    }
    if let Some(step) =
        events(|kind| matches!(kind, EventKind::ClockStepped { .. })).find(|e| span.contains(e.time))
    {
        warnings.push(format!(
            "the node's clock jumped near {}, so times around it are off",
            wording::time(step.time)
        ));
    }
    warnings
}
