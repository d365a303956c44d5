//! An evicted pod fails every budget: it took too much, or its run was cut short and so shows nothing.

use std::collections::{BTreeMap, HashSet};

use podmonitor_recording::EventKind;
use podmonitor_recording::text::printable;

use super::verdict::{Check, Verdict};
use crate::readings::{Recording, Span};

/// The kubelet's own, and those of the condition `DisruptionTarget`.
const REASONS: [&str; 5] =
    ["Evicted", "Preempting", "EvictionByEvictionAPI", "PreemptionByScheduler", "DeletionByTaintManager"];

/// One for each pod that was evicted in the span.
pub fn checks(recording: &Recording, span: Span) -> Vec<Check> {
    let (mut evicted, mut finished) = (BTreeMap::new(), HashSet::new());
    for event in &recording.events {
        let (uid, reason, message) = match &event.kind {
            EventKind::PodDeleting(it) => (&it.uid, &it.reason, &it.message),
            EventKind::PodFinished(it) | EventKind::PodDeleted(it) => {
                (&it.identity.uid, &it.reason, &it.message)
            }
            _ => continue,
        };
        let pod = (&event.target.pod, uid);
        // A drain also removes the pods that have finished.
        if let Some(reason) = reason.as_deref().filter(|it| REASONS.contains(it))
            && span.contains(event.time)
            && !finished.contains(&pod)
        {
            evicted.insert(pod, (reason, message.as_deref().unwrap_or(reason)));
        }
        finished.extend(matches!(event.kind, EventKind::PodFinished(_)).then_some(pod));
    }
    let check = |((pod, _), (reason, message)): ((&String, _), (&str, &str))| {
        let (verdict, why) = if reason == "Evicted" && blames_the_pod(message) {
            (Verdict::Over, "it was evicted for its own use")
        } else {
            (Verdict::CannotTell, "an eviction cut its run short")
        };
        let detail = printable(&format!("{why}: {}", message.trim_end_matches([' ', '.'])));
        Check { subject: printable(pod), verdict, detail, source: None }
    };
    evicted.into_iter().map(check).collect()
}

/// The kubelet says this only in its message: the pod passed a storage limit of its own, or a request on a node
/// that ran short. A pod that requests nothing is always named, however little it used.
fn blames_the_pod(message: &str) -> bool {
    let limits =
        ["exceeds the limit", "exceeds the total limit", "exceeded its local ephemeral storage limit"];
    limits.iter().any(|words| message.contains(words))
        || message.split(", request is ").skip(1).any(|request| !request.starts_with("0,"))
}
