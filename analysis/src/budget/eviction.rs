//! An evicted pod fails every budget: it took too much, or its run was cut short and so shows nothing.

use std::collections::{BTreeSet, HashSet};

use podmonitor_recording::EventKind;
use podmonitor_recording::text::printable;

use super::verdict::{Check, Verdict};
use crate::readings::{Recording, Span};

/// The kubelet's own, and those of the condition `DisruptionTarget`.
const REASONS: [&str; 5] =
    ["Evicted", "Preempting", "EvictionByEvictionAPI", "PreemptionByScheduler", "DeletionByTaintManager"];

/// One for each eviction in the span.
pub fn checks<'a>(recording: &'a Recording, span: Span) -> Vec<Check> {
    let mut evictions = BTreeSet::new();
    let mut finished = HashSet::new();
    for event in &recording.events {
        let pod = &event.target.pod;
        let mut add = |reason: &'a str, message: &'a str| {
            if REASONS.contains(&reason) && span.contains(event.time) {
                evictions.insert((pod, reason, message.trim_end_matches([' ', '.'])));
            }
        };
        let (uid, reason, message) = match &event.kind {
            EventKind::PodDeleting(it) => (&it.uid, &it.reason, &it.message),
            EventKind::PodFinished(it) | EventKind::PodDeleted(it) => {
                (&it.identity.uid, &it.reason, &it.message)
            }
            // If its containers exit with 0, the pod may end as `Succeeded`, and only the kubelet's Event tells.
            EventKind::EventsListed(listed) => {
                for it in listed.events.iter().filter(|it| it.kind == "Pod" && it.first <= event.time) {
                    add(&it.reason, &it.message);
                }
                continue;
            }
            _ => continue,
        };
        // A drain also removes the pods that have finished.
        if let Some(reason) = reason.as_ref().filter(|_| !finished.contains(&(pod, uid))) {
            add(reason, message.as_ref().unwrap_or(reason));
        }
        finished.extend(matches!(event.kind, EventKind::PodFinished(_)).then_some((pod, uid)));
    }
    let check = |(pod, reason, message): (&String, &str, &str)| {
        let (verdict, why) = if reason == "Evicted" && blames_the_pod(message) {
            (Verdict::Over, "it was evicted for its own use")
        } else {
            (Verdict::CannotTell, "an eviction cut its run short")
        };
        Check {
            subject: printable(pod),
            verdict,
            detail: printable(&format!("{why}: {message}")),
            source: None,
        }
    };
    evictions.into_iter().map(check).collect()
}

/// The kubelet says this only in its message: the pod passed a storage limit of its own, or a request on a node
/// that ran short. A pod that requests nothing is always named, however little it used.
fn blames_the_pod(message: &str) -> bool {
    let limits =
        ["exceeds the limit", "exceeds the total limit", "exceeded its local ephemeral storage limit"];
    limits.iter().any(|words| message.contains(words))
        || message.split(", request is ").skip(1).any(|request| !request.starts_with("0,"))
}
