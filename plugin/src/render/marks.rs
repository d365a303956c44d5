//! The gaps, ends and restarts on a chart. Those that do not fit are merged with their neighbours, and counted.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::usage::Gap;
use podmonitor_analysis::wording::{count, duration, time};
use podmonitor_analysis::{Container, Ending};
use podmonitor_recording::time::elapsed;

use crate::render::chart::{self, Kind, Marker, seconds};
use crate::render::phrases;

/// How many marks of each kind the container has.
pub fn wanted(container: &Container<'_>) -> [usize; 4] {
    let kills = container.oom_kills;
    [holes(container).count(), kills, container.endings().count() - kills, container.timeline.restarts.len()]
}

fn holes<'a>(container: &'a Container<'_>) -> impl Iterator<Item = &'a Gap> {
    phrases::gaps(container).iter().chain(&container.coverage.pauses)
}

pub fn gaps(container: &Container<'_>, most: usize) -> Vec<chart::Gap> {
    let mut all: Vec<_> = holes(container).collect();
    all.sort_by_key(|gap| gap.from);
    let mark = |gaps: &[&Gap]| {
        let missing = duration(gaps.iter().fold(Duration::ZERO, |sum, gap| sum.saturating_add(gap.length())));
        let (label, text) = if let [gap] = gaps {
            (format!("gap {missing}"), format!("Gap: {}", gap.cause))
        } else {
            let label = count(gaps.len(), "gap");
            (label.clone(), format!("{label} in this stretch, {missing} in all"))
        };
        chart::Gap { from: seconds(gaps[0].from), to: seconds(gaps[gaps.len() - 1].to), label, text }
    };
    merged(&all, most, |gap| gap.from).map(mark).collect()
}

/// At `most` so many of each kind.
pub fn markers(container: &Container<'_>, most: usize) -> Vec<Marker> {
    let (mut kills, exits): (Vec<_>, Vec<_>) = container.endings().partition(|end| end.oom_killed);
    kills.sort_by_key(|kill| kill.time);
    let mut markers = Vec::new();
    for (kind, ends) in [(Kind::Oom, kills), (Kind::Exit, exits)] {
        markers.extend(merged(&ends, most, |end| end.time).map(|ends| end_marker(kind, ends)));
    }
    markers.extend(merged(&container.timeline.restarts, most, |(time, _)| *time).map(|restarts| {
        let total = restarts.iter().map(|(_, count)| u64::from(*count)).sum();
        let since =
            if restarts.len() > 1 { format!(" since {}", time(restarts[0].0)) } else { String::new() };
        let (time, text) = (seconds(restarts[restarts.len() - 1].0), count(total, "restart") + &since);
        Marker { time, kind: Kind::Restart, count: total, text }
    }));
    markers
}

/// It stands at the last of `ends`.
fn end_marker(kind: Kind, ends: &[&Ending]) -> Marker {
    let last = ends[ends.len() - 1];
    let earlier = format!("{} since {}; the last: ", count(ends.len(), kind.noun()), time(ends[0].time));
    let sample = last.last_sample.map_or("no sample of this run".to_owned(), |it| {
        format!("its last sample was {}, {} earlier", it.memory, duration(elapsed(it.time, last.time)))
    });
    let text = format!("{}{}; {sample}", if ends.len() > 1 { &earlier } else { "" }, last.describe());
    Marker { time: seconds(last.time), kind, count: ends.len() as u64, text }
}

/// Each item alone if they all fit. Otherwise their span is cut into `most` equal parts, each with its items.
fn merged<T>(items: &[T], most: usize, time: impl Fn(&T) -> Timestamp) -> impl Iterator<Item = &[T]> {
    let [first, last] = [items.first(), items.last()].map(|item| item.map(&time).unwrap_or_default());
    let part = move |item: &T| {
        elapsed(first, time(item)).as_nanos() * most as u128 / (elapsed(first, last).as_nanos() + 1)
    };
    items.chunk_by(move |a, b| items.len() > most && part(a) == part(b))
}
