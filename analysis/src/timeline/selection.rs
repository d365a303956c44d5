//! Narrows a recording to some pods, so that one run is not judged by another.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use podmonitor_recording::EventKind;

use super::pods::{PodRecords, events_by_name, pod_uid};
use crate::readings::{Key, Recording, Span};

/// Drops the samples and events of each pod whose UID is not among `uids`.
pub fn keep_only_pods(recording: &mut Recording, uids: &BTreeSet<String>) {
    let wanted = wanted_spans(recording, uids);
    let is_wanted = |pod: &Key, time: Timestamp| {
        wanted.get(pod).is_none_or(|spans| spans.iter().any(|span| span.contains(time)))
    };
    recording.retain_readings(is_wanted);
    recording.events.retain(|event| {
        let pod = Key::new(&event.target, "");
        match (&event.kind, pod_uid(event)) {
            (_, Some(uid)) => uids.contains(uid),
            (EventKind::RecordingStarted { .. } | EventKind::SettingsChanged(_), _) => true,
            (EventKind::Gap { from, to, .. }, _) => wanted.get(&pod).is_none_or(|spans| {
                spans.iter().any(|span| span.since < Some(*to) && !span.has_ended(*from))
            }),
            _ => is_wanted(&pod, event.time),
        }
    });
    recording
        .summaries
        .retain(|summary| summary.pod.as_ref().is_none_or(|pod| uids.contains(&pod.identity.uid)));
    for summary in &mut recording.summaries {
        if summary.pod.as_ref().is_some_and(|pod| wanted.contains_key(&Key::new(&pod.target, ""))) {
            // The total is of all pods of that name.
            summary.oom_kills = 0;
        }
    }
}

/// The lives of the wanted pods, for each name that another pod has had too.
fn wanted_spans(recording: &Recording, uids: &BTreeSet<String>) -> BTreeMap<Key, Vec<Span>> {
    let is_wanted = |life: &&PodRecords<'_>| match life.uid {
        Some(uid) => uids.contains(uid),
        None => life.span.until.is_none() && !uids.is_empty(),
    };
    let mut shared = events_by_name(recording);
    shared.retain(|_, pod| !pod.lives.iter().all(|life| is_wanted(&life)));
    let spans = |lives: &[PodRecords<'_>]| lives.iter().filter(is_wanted).map(|life| life.span).collect();
    shared.into_iter().map(|(key, pod)| (key, spans(&pod.lives))).collect()
}
