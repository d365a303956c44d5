//! What one container used, in all pods of its workload.

use std::sync::Arc;

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::profile::{Change, InForce, Version};
use podmonitor_recording::program::Program;
use podmonitor_recording::time::elapsed;

use super::past::Past;
use crate::cause::{Cause, MemoryKill};
use crate::kernel::Throttling;
use crate::readings::{MILLICORE, Source, median};

pub const FEWEST_SAMPLES: usize = 20;
const FEWEST_KERNEL_SECONDS: u64 = 60;

/// The default is of a container that was never seen.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub seen: Seen,
    pub(crate) cpu: Cpu,
    pub memory: Memory,
    /// `None` if its processes are unknown.
    pub program: Option<Program>,
    pub past: Arc<Past>,
    /// Both lists are empty where that is unknown, and have the latest at the end.
    pub versions: Vec<Version>,
    pub(crate) resources: Vec<InForce>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub source: Source,
    /// From the first reading to the last.
    pub span: Option<(Timestamp, Timestamp)>,
    /// The time in which any pod of it was read.
    pub seconds: u64,
    /// The same, added up over the pods.
    pub pod_seconds: u64,
    pub completed_runs: u64,
    /// The metrics API's, in the pod that has most.
    pub samples: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu {
    /// The policy's percentile over means of 15 s, in nanocores.
    pub level: Option<u64>,
    /// The same of the one run that took most, if `level` is of all together.
    pub busiest: Option<u64>,
    pub uneven: Option<Uneven>,
    /// Present if its limit held it back. Samples show that without a count of periods.
    pub throttling: Option<Throttling>,
}

/// Its pods differ much in the CPU that they take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uneven {
    pub busiest: u64,
    pub others: u64,
}

impl Uneven {
    pub(super) fn of(busiest: Option<u64>, others: Option<u64>) -> Option<Self> {
        let (busiest, others) = busiest.zip(others)?;
        (busiest / 2 >= others.saturating_add(10 * MILLICORE)).then_some(Self { busiest, others })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub peak: Option<Bytes>,
    /// The kernel's high-water mark, which includes page cache.
    pub mark: Option<Bytes>,
    /// The highest while page cache in use was a notable part of it.
    pub working_set: Option<Bytes>,
    /// Why the peak may not be all that it needs.
    pub doubt: Option<Doubt>,
    pub is_growing: bool,
    pub leak_per_hour: Option<Bytes>,
    /// The peak of a run that has levelled off, if none has needed clearly more or has grown since.
    pub level: Option<Bytes>,
    pub(crate) kills: Vec<Kill>,
    /// How often a pod was rescued, and the highest limit that one had begun with.
    pub rescues: Option<(u64, Bytes)>,
    /// The pod that had the peak, if it was one of several.
    pub pod: Option<String>,
}

/// It shows as words that follow "because".
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Doubt {
    #[strum(to_string = "samples miss the spikes between them")]
    OnlySamples,
    #[strum(to_string = "the kernel readings end before the samples do")]
    ReadingsEndEarly,
    #[strum(to_string = "a short run ended before its peak was read")]
    MissedEnd,
    #[strum(to_string = "this kernel has no high-water mark, and a part of the run was not read")]
    MissedStart,
    #[strum(to_string = "the readings alone do not show how its runs ended")]
    EndsUnknown,
    #[strum(to_string = "a run that failed may not have reached its peak")]
    Failed { is_unexplained: bool },
}

/// An OOM kill.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kill {
    pub cause: Cause,
    /// Its own limit at the time, whether or not that is what it hit.
    pub limit: Option<Bytes>,
    /// Its memory grew steadily up to the kill.
    pub is_leak: bool,
    pub evidence: MemoryKill,
}

impl Seen {
    pub(super) fn is_under_a_day(&self) -> bool {
        self.seconds < 86_400
    }

    pub(crate) fn is_enough(&self) -> bool {
        let is_read = self.seconds >= FEWEST_KERNEL_SECONDS || self.completed_runs > 0;
        self.samples >= FEWEST_SAMPLES || (self.source == Source::Kernel && is_read)
    }
}

impl History {
    /// Replicas share a template, so each figure is that of the pod that needs most.
    pub(crate) fn of_replicas(pods: &[(&str, &Self)]) -> Self {
        let all = || pods.iter().map(|(_, history)| history);
        let spans = || all().filter_map(|it| it.seen.span);
        let span = spans().map(|(from, _)| from).min().zip(spans().map(|(_, to)| to).max());
        let longest = all().map(|it| it.seen.seconds).max().unwrap_or(0);
        let whole = span.map_or(0, |(from, to)| elapsed(from, to).as_secs());
        let highest = pods.iter().max_by_key(|(_, it)| (it.memory.peak, it.seen.samples));
        // A pod that was seen only for a moment shows the CPU of its start.
        let levels = || all().filter(|it| it.seen.is_enough()).filter_map(|it| it.cpu.level);
        let (mut versions, mut resources) = Default::default();
        Version::merge_all(&mut versions, all().flat_map(|it| &it.versions));
        InForce::merge_all(&mut resources, all().flat_map(|it| &it.resources));
        let is_growing = all().any(|it| it.memory.is_growing);
        let peak = highest.and_then(|(_, it)| it.memory.peak);
        Self {
            program: None,
            past: Arc::new(Past::of_replicas(all().map(|it| &*it.past))),
            versions,
            resources,
            seen: Seen {
                source: highest.map(|(_, it)| it.seen.source).unwrap_or_default(),
                span,
                seconds: all().map(|it| it.seen.seconds).sum::<u64>().min(whole).max(longest),
                pod_seconds: all().map(|it| it.seen.seconds).sum(),
                completed_runs: all().map(|it| it.seen.completed_runs).sum(),
                samples: all().map(|it| it.seen.samples).max().unwrap_or(0),
            },
            cpu: Cpu {
                level: levels().max().or_else(|| all().filter_map(|it| it.cpu.level).max()),
                busiest: None,
                uneven: Uneven::of(levels().max(), median(levels())),
                throttling: all().find_map(|it| it.cpu.throttling),
            },
            memory: Memory {
                peak,
                mark: all().filter_map(|it| it.memory.mark).max(),
                working_set: all().filter_map(|it| it.memory.working_set).max(),
                doubt: all().find_map(|it| it.memory.doubt),
                is_growing,
                level: covering(all().filter_map(|it| it.memory.level).max(), peak).filter(|_| !is_growing),
                leak_per_hour: all().filter_map(|it| it.memory.leak_per_hour).max(),
                kills: all().flat_map(|it| it.memory.kills.clone()).collect(),
                rescues: None,
                pod: highest.filter(|_| pods.len() > 1).map(|(pod, _)| (*pod).to_owned()),
            },
        }
    }

    /// It is growing, and not just back towards a height that it has held on earlier days, as with a daily cycle.
    pub(super) fn grows_anew(&self) -> bool {
        self.memory.is_growing && self.past.is_at_new_height()
    }

    pub(super) fn is_all_zero(&self) -> bool {
        self.memory.peak == Some(Bytes(0))
    }

    /// The kills at its own limit.
    pub(super) fn own_kills(&self) -> impl Iterator<Item = MemoryKill> {
        self.memory.kills.iter().map(|kill| kill.evidence).filter(|kill| kill.limit_hit.is_some())
    }

    /// Whether it was measured, or is known to have been killed.
    pub fn has_data(&self) -> bool {
        self.seen.span.is_some() || !self.memory.kills.is_empty()
    }
}

pub(super) fn covering(level: Option<Bytes>, peak: Option<Bytes>) -> Option<Bytes> {
    level.filter(|level| Some(Bytes(level.0.saturating_add(level.0 / 10))) >= peak)
}
