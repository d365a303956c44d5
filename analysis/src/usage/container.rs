//! All that a report says about one container.

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use serde::Serialize;

use super::coverage::Coverage;
use super::kernel::KernelUsage;
use super::statistics::{Series, Usage};
use crate::cause::{Cause, Ending};
use crate::readings::{ContainerResources, Key, Point, Recording, Source, Span};
use crate::sizing::Advice;
use crate::timeline::{PodTimeline, Timeline};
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
    /// The processes that the kernel killed while the container lived on. They count in `oom_kills` too.
    pub child_kills: Vec<Ending>,
    /// Runs that ended while the collector could not see how.
    pub(crate) unseen_ends: u32,
    /// `None` without readings from the node agent.
    pub kernel: Option<KernelUsage<'a>>,
    pub advice: Advice,
    #[serde(skip)]
    pub points: &'a [Point],
    #[serde(skip)]
    pub timeline: Timeline,
    /// Like `usage`, from the kernel readings.
    #[serde(skip)]
    kernel_usage: Option<Usage>,
}

impl<'a> Container<'a> {
    pub(crate) fn new(
        key: Key,
        mut timeline: Timeline,
        pod: &PodTimeline<'a>,
        recording: &'a Recording,
        span: Span,
    ) -> Self {
        let points = recording.samples(&key, span);
        let coverage = Coverage::new(points, &timeline, pod, span);
        let kernel = KernelUsage::new(pod.runs(&key.container).collect(), points, &timeline, span);
        let usage = Usage::new(&[Series { points, coverage: &coverage, timeline: &timeline }]);
        let terminations = std::mem::take(&mut timeline.endings);
        let child_kills = std::mem::take(&mut timeline.child_kills);
        Self {
            key,
            role: timeline.role,
            gone: false,
            usage,
            resources: timeline.resource_changes.last().map(|(_, resources)| *resources).unwrap_or_default(),
            core_hours: usage.cpu.map(|cpu| cpu.mean / 1e9 * coverage.covered_seconds / 3600.0),
            restarts: timeline.restarts.iter().map(|(_, count)| u64::from(*count)).sum::<u64>()
                + timeline.dropped_restarts,
            oom_kills: terminations.iter().filter(|ending| ending.oom_killed).count() + child_kills.len(),
            unseen_ends: timeline.unseen_ends,
            advice: Advice::default(),
            kernel_usage: kernel.as_ref().and_then(|kernel| Usage::of_kernel(&[(kernel, &timeline)])),
            kernel,
            coverage,
            terminations,
            child_kills,
            points,
            timeline,
        }
    }

    /// The best source that it has.
    pub fn source(&self) -> Source {
        if self.kernel_usage.is_some() { Source::Kernel } else { Source::Metrics }
    }

    /// The statistics from [`Self::source`].
    pub fn best_usage(&self) -> &Usage {
        self.kernel_usage.as_ref().unwrap_or(&self.usage)
    }

    /// The kernel readings, if they are what [`Self::best_usage`] is made from.
    pub fn kernel_in_use(&self) -> Option<&KernelUsage<'a>> {
        self.kernel.as_ref().filter(|_| self.kernel_usage.is_some())
    }

    /// The same, unless only samples are wanted.
    pub(crate) fn kernel_for(&self, source: Source) -> Option<&KernelUsage<'a>> {
        self.kernel_in_use().filter(|_| source == Source::Kernel)
    }

    /// The finest points that it has, and where they have holes.
    pub fn curve(&self) -> (&[Point], &Coverage) {
        self.kernel_in_use().map_or((self.points, &self.coverage), |it| (&it.points, &it.coverage))
    }

    /// The highest memory in [`Self::best_usage`].
    pub fn highest(&self) -> Option<Bytes> {
        self.best_usage().memory.map(|memory| Bytes(memory.max))
    }

    /// Its ends, and then the kills that it outlived.
    pub fn endings(&self) -> impl DoubleEndedIterator<Item = &Ending> + Clone {
        self.terminations.iter().chain(&self.child_kills)
    }

    /// From the kernel, these are means of 15 s.
    pub(crate) fn series(&self, source: Source) -> Series<'_> {
        let means = self.kernel_for(source).map(|kernel| (&kernel.means[..], &kernel.coverage));
        let (points, coverage) = means.unwrap_or((self.points, &self.coverage));
        Series { points, coverage, timeline: &self.timeline }
    }

    /// A run that was read to its end needs no more rows than it has.
    pub(crate) fn has_enough(&self, min_samples: usize) -> bool {
        self.best_usage().samples >= min_samples || self.kernel_in_use().is_some_and(|kernel| kernel.is_whole)
    }

    /// An OOM kill at its own limit counts as a peak at that limit.
    pub(crate) fn peak_memory(&self, source: Source) -> Option<Bytes> {
        let usage = if source == Source::Kernel { self.best_usage() } else { &self.usage };
        let kills = self.endings().filter_map(Ending::memory_kill).filter(|kill| kill.is_reported);
        kills.filter_map(|kill| kill.limit_hit).chain(usage.memory.map(|memory| Bytes(memory.max))).max()
    }

    /// Why there are no figures, if there are none.
    pub fn absence(&self) -> Option<String> {
        let lifetime = self.terminations.iter().filter_map(Ending::lifetime).max();
        let never_started = !self.terminations.is_empty()
            && self.terminations.iter().all(|end| end.cause() == Some(Cause::StartError));
        Some(match (self.role, lifetime, self.coverage.gaps.first()) {
            _ if !self.points.is_empty() || self.source() == Source::Kernel => return None,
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
