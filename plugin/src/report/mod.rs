//! The conclusions from a recording, over any number of pods. No I/O. The types here are the JSON output.

pub mod advice;
pub mod allowance;
pub mod budget;
pub mod comparison;
pub mod coverage;
mod ending;
mod findings;
pub mod history;
pub mod usage;
pub mod workload;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::Timestamp;
use podmonitor_recording::event::Role;
use podmonitor_recording::{Bytes, EventKind, GapReason};
use serde::Serialize;

use self::advice::Advice;
use self::allowance::Allowance;
use self::budget::Judgement;
use self::comparison::Comparison;
use self::coverage::Coverage;
use self::ending::Ending;
use self::history::{Histories, History};
use self::usage::Usage;
use self::workload::Workload;
use crate::read::{Key, Point, Recording};

/// From `since` up to, but not including, `until`. So two spans that meet share no sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Span {
    fn has_begun(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since)
    }

    fn has_ended(self, time: Timestamp) -> bool {
        self.until.is_some_and(|until| time >= until)
    }

    fn contains(self, time: Timestamp) -> bool {
        self.has_begun(time) && !self.has_ended(time)
    }

    fn cut(self, points: &[Point]) -> &[Point] {
        let points = &points[points.partition_point(|point| !self.has_begun(point.time))..];
        &points[..points.partition_point(|point| !self.has_ended(point.time))]
    }
}

#[derive(Debug, Serialize)]
pub struct Report<'a> {
    pub source: String,
    /// The first and the last sample.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// What a reader must know first, the gravest first.
    pub findings: Vec<String>,
    pub containers: Vec<Container<'a>>,
    /// Of a set, or of more than one pod.
    pub workload: Option<Workload>,
    /// Which pods are missing, and why.
    pub omissions: Vec<String>,
    #[serde(skip)]
    pub is_of_set: bool,
    pub comparison: Option<Comparison>,
    pub budget: Option<Judgement>,
    pub warnings: Vec<String>,
    /// An earlier part of the recording went with its volume.
    pub lost: bool,
    /// Whether the absence of an OOM kill from the recording says anything.
    pub events_known: bool,
}

#[derive(Debug, Serialize)]
pub struct Container<'a> {
    #[serde(flatten)]
    pub key: Key,
    pub role: Option<Role>,
    #[serde(flatten)]
    pub usage: Usage,
    /// At the end of the span.
    #[serde(flatten)]
    pub allowance: Allowance,
    pub core_hours: Option<f64>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub restarts: u64,
    pub oom_kills: usize,
    pub terminations: Vec<Ending>,
    pub advice: Advice,
    #[serde(skip)]
    pub points: &'a [Point],
    #[serde(skip)]
    pub history: History,
}

impl<'a> Report<'a> {
    /// With no `names`, of all containers.
    pub fn new(source: String, recording: &'a Recording, span: Span, names: &[String]) -> Self {
        let mut histories = Histories::new(recording, span);
        let keys: BTreeSet<_> = recording.series.keys().chain(histories.containers.keys()).cloned().collect();
        let containers: Vec<_> = keys
            .into_iter()
            .filter(|key| names.is_empty() || names.contains(&key.container))
            .map(|key| {
                let points = span.cut(recording.series.get(&key).map_or(&[], Vec::as_slice));
                let history = histories.containers.remove(&key).unwrap_or_default();
                let coverage = Coverage::new(points, &history, histories.pod(&key), span);
                Container::new(key, points, history, coverage)
            })
            .collect();
        let times = || containers.iter().flat_map(|c| c.points.first().into_iter().chain(c.points.last()));
        let lost = recording.events.iter().any(|event| {
            matches!(event.kind, EventKind::Gap { from, to, reason: GapReason::RecordingLost }
                if span.has_begun(to) && !span.has_ended(from))
        });
        Self {
            source,
            from: times().map(|point| point.time).min(),
            to: times().map(|point| point.time).max(),
            findings: findings::of(&containers, &recording.events, span, lost),
            workload: (recording.is_of_set || workload::by_pod(&containers).nth(1).is_some())
                .then(|| Workload::new(&containers)),
            omissions: recording.omissions.clone(),
            is_of_set: recording.is_of_set,
            comparison: None,
            budget: None,
            warnings: findings::warnings(recording, span),
            lost,
            events_known: !recording.events.is_empty() && !recording.has_damaged_events,
            containers,
        }
    }
}

/// A mistyped name must not pass as a container that is within its budget.
pub fn check_names(recording: &Recording, names: &[String]) -> Result<()> {
    let sampled = recording.series.keys().map(|key| key.container.as_str());
    let known: BTreeSet<_> =
        sampled.chain(recording.events.iter().filter_map(|e| e.container.as_deref())).collect();
    if let Some(name) = names.iter().find(|name| !known.is_empty() && !known.contains(name.as_str())) {
        bail!("the recording has no container {name}; choose from {}", Vec::from_iter(known).join(", "));
    }
    Ok(())
}

impl<'a> Container<'a> {
    fn new(key: Key, points: &'a [Point], mut history: History, coverage: Coverage) -> Self {
        let terminations = std::mem::take(&mut history.endings);
        let usage = Usage::new(&[(points, &history)]);
        let allowance = history.allowances.last().map(|(_, allowance)| *allowance).unwrap_or_default();
        Self {
            key,
            role: history.role,
            core_hours: usage.cpu.map(|cpu| cpu.mean / 1e9 * coverage.covered_seconds / 3600.0),
            restarts: history.restarts.iter().map(|(_, count)| u64::from(*count)).sum::<u64>()
                + history.dropped_restarts,
            oom_kills: terminations.iter().filter(|ending| ending.oom_killed).count(),
            advice: Advice::new(&usage, &allowance, &terminations, coverage.covered_seconds),
            usage,
            allowance,
            coverage,
            terminations,
            points,
            history,
        }
    }

    pub fn kills(&self) -> impl Iterator<Item = &Ending> {
        self.terminations.iter().filter(|ending| ending.oom_killed)
    }

    /// An OOM kill counts as a peak at the limit.
    pub fn peak_memory(&self) -> Option<Bytes> {
        self.kills()
            .filter_map(|kill| kill.memory_limit_bytes)
            .chain(self.usage.memory.map(|m| Bytes(m.max)))
            .max()
    }

    /// Why there is no sample, if there is none.
    pub fn absence(&self) -> Option<String> {
        let lifetime = self.terminations.iter().filter_map(Ending::lifetime).max();
        Some(match (self.role, lifetime, self.coverage.gaps.first()) {
            _ if !self.points.is_empty() => return None,
            (Some(Role::Init), ..) => "no samples: the metrics API does not show init containers".to_owned(),
            (_, Some(lifetime), None) if lifetime.as_secs() < 120 => {
                format!("too short for any sample: it ran for {}", crate::wording::duration(lifetime))
            }
            (.., Some(gap)) => format!("no samples: {}", gap.cause),
            _ => "no samples in this span; the first takes one or two scrapes of a running container, \
                  and spec.containers may leave it out"
                .to_owned(),
        })
    }
}
