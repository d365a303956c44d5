//! What a recording lacks, or may have wrong.

use itertools::Itertools;
use podmonitor_recording::{Event, EventKind, Summary};

use crate::readings::{Recording, Span};
use crate::wording::{self, count};

/// What is missing from the span, so that no budget can be said to hold. `has_usage` says whether it has any.
pub fn omissions(recording: &Recording, span: Span, has_usage: bool) -> Vec<String> {
    let pods = recording.omissions.iter().filter(|it| it.until.is_none_or(|until| span.has_begun(until)));
    let mut omissions: Vec<_> = pods.map(|omission| omission.text.clone()).collect();
    let times = || recording.events.iter().map(|event| event.time);
    if span.since.or(span.until).is_some() && !has_usage && !times().any(|time| span.contains(time)) {
        omissions.push("nothing was recorded in this span of time; check --since and --until".to_owned());
    }
    let dropped = dropped_kills(recording);
    if dropped > 0 && times().min().is_none_or(|first| span.since.is_none_or(|since| since < first)) {
        omissions
            .push(format!("the counts leave out {} in files that were dropped", count(dropped, "OOM kill")));
    }
    omissions
}

/// A monitor's summaries count from its start, so its highest count is its total.
fn dropped_kills(recording: &Recording) -> u64 {
    let pod =
        |it: &Summary| it.pod.as_ref().map(|pod| (pod.target.namespace.clone(), pod.target.pod.clone()));
    let counts = recording.summaries.iter().map(|it| (pod(it), it.oom_kills));
    let kept = recording.events.iter().filter_map(Event::termination).filter(|end| end.is_oom_kill()).count();
    counts.into_grouping_map().max().into_values().fold(0, u64::saturating_add).saturating_sub(kept as u64)
}

pub fn warnings(recording: &Recording, span: Span) -> Vec<String> {
    let mut warnings = recording.warnings.clone();
    let first = recording.series.values().filter_map(|points| points.first()).map(|point| point.time).min();
    let has_drops = recording.events.iter().any(|it| matches!(it.kind, EventKind::FileDropped { .. }));
    if let Some(first) = first.filter(|first| has_drops && span.since.is_none_or(|since| since < *first)) {
        let first = wording::time(first);
        warnings.push(format!(
            "older files were dropped, so the samples begin at {first}; output.maxFiles keeps more"
        ));
    }
    let is_step = |it: &&Event| matches!(it.kind, EventKind::ClockStepped { .. }) && span.contains(it.time);
    if let Some(time) = recording.events.iter().find(is_step).map(|step| wording::time(step.time)) {
        warnings.push(format!("the node's clock jumped near {time}, so times around it are off"));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use podmonitor_recording::Target;
    use podmonitor_recording::event::PodIdentity;

    use super::*;

    #[test]
    fn the_dropped_kills_of_several_pods_add_up() {
        let mut recording = Recording::default();
        for (pod, kills) in [("a", 2), ("a", 3), ("b", 3)] {
            let target = Target { namespace: "shop".to_owned(), pod: pod.to_owned() };
            let (mut summary, kind) = (Summary::default(), EventKind::PodStarted(PodIdentity::default()));
            summary.add_event(&Event { time: Timestamp::UNIX_EPOCH, target, container: None, kind });
            summary.oom_kills = kills;
            recording.summaries.push(summary);
        }
        assert_eq!(
            omissions(&recording, Span::default(), true),
            ["the counts leave out 6 OOM kills in files that were dropped"]
        );
    }
}
