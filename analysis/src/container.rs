//! All that a report says about one container.

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use serde::Serialize;

use crate::advice::{Advice, Observed};
use crate::cause::Cause;
use crate::coverage::Coverage;
use crate::growth::Growth;
use crate::history::{Ending, History};
use crate::resources::ContainerResources;
use crate::series::{Key, Point};
use crate::usage::{Series, Usage};
use crate::wording::duration;

#[derive(Debug, Serialize)]
pub struct Container<'a> {
    #[serde(flatten)]
    pub key: Key,
    pub role: Option<Role>,
    /// A newer pod of its workload does not have it.
    pub gone: bool,
    #[serde(flatten)]
    pub usage: Usage,
    /// The requests and limits at the end of the span.
    #[serde(flatten)]
    pub resources: ContainerResources,
    pub core_hours: Option<f64>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub restarts: u64,
    pub oom_kills: usize,
    pub terminations: Vec<Ending>,
    /// Runs that ended while the collector could not see how.
    pub(crate) unseen_ends: u32,
    pub advice: Advice,
    #[serde(skip)]
    pub points: &'a [Point],
    #[serde(skip)]
    pub history: History,
    #[serde(skip)]
    smoothed_cpu_p95: Option<u64>,
    /// Steady growth in the run that was still going at the last sample.
    #[serde(skip)]
    growth: Option<Growth>,
}

impl<'a> Container<'a> {
    pub(crate) fn new(
        key: Key,
        points: &'a [Point],
        mut history: History,
        coverage: Coverage,
        gone: bool,
    ) -> Self {
        let terminations = std::mem::take(&mut history.endings);
        let series = Series { points, coverage: &coverage, history: &history };
        let usage = Usage::new(&[series]);
        let last_start = terminations.last().map(|end| end.time).max(history.last_pod_start);
        let last_run = &points[points.partition_point(|point| Some(point.time) <= last_start)..];
        let scale = history.latest.limits.memory.or(usage.memory.map(|memory| Bytes(memory.max)));
        let mut container = Self {
            key,
            role: history.role,
            gone,
            usage,
            resources: history.resource_changes.last().map(|(_, resources)| *resources).unwrap_or_default(),
            core_hours: usage.cpu.map(|cpu| cpu.mean / 1e9 * coverage.covered_seconds / 3600.0),
            restarts: history.restarts.iter().map(|(_, count)| u64::from(*count)).sum::<u64>()
                + history.dropped_restarts,
            oom_kills: terminations.iter().filter(|ending| ending.oom_killed).count(),
            unseen_ends: history.unseen_ends,
            advice: Advice::default(),
            smoothed_cpu_p95: series.smoothed_cpu_p95(),
            growth: scale.and_then(|scale| Growth::find(last_run, scale)),
            coverage,
            terminations,
            points,
            history,
        };
        container.advice = if gone {
            Advice::for_gone()
        } else {
            Advice::for_one(&container.observed(), container.present())
        };
        container
    }

    pub(crate) fn series(&self) -> Series<'_> {
        Series { points: self.points, coverage: &self.coverage, history: &self.history }
    }

    pub(crate) fn observed(&self) -> Observed<'_> {
        Observed {
            pod: &self.key.pod,
            usage: &self.usage,
            smoothed_cpu_p95: self.smoothed_cpu_p95,
            growth: self.growth,
            endings: &self.terminations,
            covered_seconds: self.coverage.covered_seconds,
        }
    }

    /// The requests and limits that advice would replace, if the recording holds them.
    pub(crate) fn present(&self) -> Option<ContainerResources> {
        if !self.history.resource_changes.is_empty() {
            return Some(self.history.latest);
        }
        let mut resources = ContainerResources::default();
        resources.limits.memory = Some(self.terminations.last()?.memory_limit_bytes?);
        Some(resources)
    }

    /// An OOM kill at its own limit counts as a peak at that limit.
    pub(crate) fn peak_memory(&self) -> Option<Bytes> {
        let kills = self.terminations.iter().filter_map(Ending::memory_kill).filter(|kill| kill.is_reported);
        kills.filter_map(|kill| kill.limit_hit).chain(self.usage.memory.map(|memory| Bytes(memory.max))).max()
    }

    /// Why there is no sample, if there is none.
    pub fn absence(&self) -> Option<String> {
        let lifetime = self.terminations.iter().filter_map(Ending::lifetime).max();
        let never_started = !self.terminations.is_empty()
            && self.terminations.iter().all(|end| end.cause() == Some(Cause::StartError));
        Some(match (self.role, lifetime, self.coverage.gaps.first()) {
            _ if !self.points.is_empty() => return None,
            _ if never_started => "no samples: it could not be started".to_owned(),
            (Some(Role::Init), ..) => "no samples: the metrics API does not show init containers".to_owned(),
            (_, Some(lifetime), None) if lifetime.as_secs() < 120 => {
                format!("too short for any sample: it ran for {}", duration(lifetime))
            }
            (.., Some(gap)) => format!("no samples: {}", gap.cause),
            _ => "no samples in this span; the first takes one or two scrapes of a running container, \
                  and spec.containers may leave it out"
                .to_owned(),
        })
    }
}
