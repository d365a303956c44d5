//! What a report leads with, and what it warns of.

use podmonitor_recording::event::PodEnd;
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Event, EventKind};

use super::advice::sudden_kill;
use super::{Container, Span};
use crate::read::Recording;
use crate::wording::{self, count};

pub fn of(containers: &[Container<'_>], events: &[Event], span: Span, lost: bool) -> Vec<String> {
    let kinds: [fn(&Container<'_>) -> Option<String>; 4] = [sudden, killed, failed, throttled];
    let mut findings: Vec<_> = kinds.iter().flat_map(|kind| containers.iter().filter_map(kind)).collect();
    findings.extend(events.iter().filter(|event| span.contains(event.time)).filter_map(pod_end));
    if lost {
        findings.push("An earlier part of this recording was lost with its collector's emptyDir.".to_owned());
    }
    if containers.is_empty() {
        findings.push("The recording holds no container yet: the pod has not been seen to start.".to_owned());
    }
    findings
}

fn sudden(container: &Container<'_>) -> Option<String> {
    let kill = sudden_kill(&container.usage, &container.terminations)?;
    let seen = container.usage.memory.map_or("before any sample was taken".to_owned(), |memory| {
        format!("while no sample was above {}", Bytes(memory.max))
    });
    Some(format!(
        "{} died of a sudden allocation, of unknown size: {}, {seen}.",
        container.key,
        kill.describe()
    ))
}

fn killed(container: &Container<'_>) -> Option<String> {
    let kill = container.kills().last().filter(|_| sudden(container).is_none())?;
    let times = if container.oom_kills > 1 {
        format!(", the last of {} kills", container.oom_kills)
    } else {
        String::new()
    };
    Some(format!("{} was {} ({}{times}).", container.key, kill.describe(), wording::time(kill.time)))
}

fn failed(container: &Container<'_>) -> Option<String> {
    let failures = || container.terminations.iter().filter(|end| end.exit_code != 0 && !end.oom_killed);
    let last = failures().rfind(|end| end.is_suspect()).or_else(|| failures().next_back())?;
    let verb = if last.is_suspect() { "was " } else { "" };
    Some(format!("{} {verb}{} ({}).", container.key, last.describe(), wording::time(last.time)))
}

fn throttled(container: &Container<'_>) -> Option<String> {
    let text = || format!("The CPU of {} is at its limit, so the demand is unknown.", container.key);
    container.usage.cpu_at_limit.then(text)
}

fn pod_end(event: &Event) -> Option<String> {
    let (verb, PodEnd { reason, message, .. }) = match &event.kind {
        EventKind::PodFinished(end) if end.phase.as_deref() == Some("Failed") => ("failed", end),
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

pub fn warnings(recording: &Recording, span: Span) -> Vec<String> {
    let mut warnings = [&recording.warnings[..], &recording.omissions].concat();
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
