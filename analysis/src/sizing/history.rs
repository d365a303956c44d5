//! What one container used, in all pods of its workload.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_recording::Bytes;
use podmonitor_recording::profile::{ContainerProfile, Day, KEPT_DAYS};
use podmonitor_recording::program::Program;
use podmonitor_recording::time::elapsed;

use crate::cause::{Cause, MemoryKill};
use crate::kernel::Throttling;
use crate::readings::Source;

pub const FEWEST_SAMPLES: usize = 20;
const FEWEST_KERNEL_SECONDS: u64 = 60;
/// Each agent looks for growth when it writes, which is at least every half hour.
const STILL_GROWING: Duration = Duration::from_mins(40);

/// The default is of a container that was never seen.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub seen: Seen,
    pub(crate) cpu: Cpu,
    pub memory: Memory,
    /// `None` if its processes are unknown.
    pub program: Option<Program>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub source: Source,
    /// From the first reading to the last.
    pub span: Option<(Timestamp, Timestamp)>,
    /// The time in which any pod of it was read.
    pub seconds: u64,
    pub completed_runs: u64,
    /// The metrics API's, in the pod that has most.
    pub samples: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu {
    /// The policy's percentile over means of 15 s, in nanocores.
    pub level: Option<u64>,
    /// Present if its limit held it back. Samples show that without a count of periods.
    pub throttling: Option<Throttling>,
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub peak: Option<Bytes>,
    /// The kernel's high-water mark, which includes page cache.
    pub mark: Option<Bytes>,
    /// Why the peak may not be all that it needs.
    pub doubt: Option<Doubt>,
    pub is_growing: bool,
    pub leak_per_hour: Option<Bytes>,
    /// The peak of a run that has levelled off, if none has needed clearly more or has grown since.
    pub level: Option<Bytes>,
    pub(crate) kills: Vec<Kill>,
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
    pub(crate) fn is_enough(&self) -> bool {
        let is_read = self.seconds >= FEWEST_KERNEL_SECONDS || self.completed_runs > 0;
        self.samples >= FEWEST_SAMPLES || (self.source == Source::Kernel && is_read)
    }
}

impl History {
    /// `None` if it has no day from `since` on.
    pub fn of_profile(
        mut profile: ContainerProfile,
        since: Option<Timestamp>,
        cpu_percentile: u8,
    ) -> Option<Self> {
        profile.days.retain(|day| Some(day.date) >= since.map(|time| Offset::UTC.to_datetime(time).date()));
        let total = profile.total();
        // A profile remembers when it began, but keeps only its last days.
        let oldest = profile.last_seen.checked_sub(Duration::from_hours(24 * u64::from(KEPT_DAYS))).ok();
        let first = [since, oldest].into_iter().flatten().fold(profile.first_seen, Timestamp::max);
        let seen = Seen {
            source: Source::Kernel,
            span: Some((first, profile.last_seen)),
            seconds: profile.seconds_seen(),
            completed_runs: total.runs,
            samples: 0,
        };
        let kills = profile.days.iter().flat_map(kills).collect();

        // What was mended some days ago must not count as trouble for two weeks.
        let newest = profile.days.iter().map(|day| day.date).max()?;
        profile.days.retain(|day| day.date >= newest.yesterday().unwrap_or(newest));
        let recent = profile.total();
        let throttling = Throttling::counted(
            Some(recent.periods),
            Some(recent.throttled),
            recent.seconds.saturating_mul(1000),
        );
        let has_failed = recent.failed == Some(true) || !recent.kills.is_empty();
        let missed_start = (recent.missed_start == Some(true)).then_some(Doubt::MissedStart);
        let level = covering(total.level.map(Bytes), total.peak.map(Bytes))
            .filter(|_| profile.last_level > profile.last_growing);
        Some(Self {
            seen,
            program: profile.program,
            cpu: Cpu {
                level: total.cpu.percentile(cpu_percentile),
                throttling: throttling.throttled.then_some(throttling),
            },
            memory: Memory {
                peak: total.peak.map(Bytes),
                mark: total.mark.map(Bytes),
                doubt: missed_start.or(has_failed.then_some(Doubt::Failed { is_unexplained: false })),
                level,
                is_growing: level.is_none()
                    && profile
                        .last_growing
                        .is_some_and(|time| elapsed(time, profile.last_seen) < STILL_GROWING),
                leak_per_hour: total.leak.map(Bytes),
                kills,
                pod: None,
            },
        })
    }

    /// Replicas share a template, so each figure is that of the pod that needs most.
    pub(crate) fn of_replicas(pods: &[(&str, &Self)]) -> Self {
        let all = || pods.iter().map(|(_, history)| history);
        let spans = || all().filter_map(|it| it.seen.span);
        let span = spans().map(|(from, _)| from).min().zip(spans().map(|(_, to)| to).max());
        let longest = all().map(|it| it.seen.seconds).max().unwrap_or(0);
        let whole = span.map_or(0, |(from, to)| elapsed(from, to).as_secs());
        let highest = pods.iter().max_by_key(|(_, it)| (it.memory.peak, it.seen.samples));
        // A pod that was seen only for a moment shows the CPU of its start.
        let long_seen = all().filter(|it| it.seen.is_enough()).filter_map(|it| it.cpu.level).max();
        let is_growing = all().any(|it| it.memory.is_growing);
        let peak = highest.and_then(|(_, it)| it.memory.peak);
        Self {
            program: None,
            seen: Seen {
                source: highest.map(|(_, it)| it.seen.source).unwrap_or_default(),
                span,
                seconds: all().map(|it| it.seen.seconds).sum::<u64>().min(whole).max(longest),
                completed_runs: all().map(|it| it.seen.completed_runs).sum(),
                samples: all().map(|it| it.seen.samples).max().unwrap_or(0),
            },
            cpu: Cpu {
                level: long_seen.or_else(|| all().filter_map(|it| it.cpu.level).max()),
                throttling: all().find_map(|it| it.cpu.throttling),
            },
            memory: Memory {
                peak,
                mark: all().filter_map(|it| it.memory.mark).max(),
                doubt: all().find_map(|it| it.memory.doubt),
                is_growing,
                level: covering(all().filter_map(|it| it.memory.level).max(), peak).filter(|_| !is_growing),
                leak_per_hour: all().filter_map(|it| it.memory.leak_per_hour).max(),
                kills: all().flat_map(|it| it.memory.kills.clone()).collect(),
                pod: highest.filter(|_| pods.len() > 1).map(|(pod, _)| (*pod).to_owned()),
            },
        }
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

fn covering(level: Option<Bytes>, peak: Option<Bytes>) -> Option<Bytes> {
    level.filter(|level| Some(Bytes(level.0.saturating_add(level.0 / 10))) >= peak)
}

fn kills(day: &Day) -> impl Iterator<Item = Kill> {
    day.kills.iter().map(|(cause, limit)| {
        let cause = cause.parse().unwrap_or(Cause::OutOfMemory);
        let limit = (*limit > 0).then_some(Bytes(*limit));
        let evidence = MemoryKill {
            is_reported: true,
            limit_hit: limit,
            is_limit_known: true,
            peak: limit,
            ..MemoryKill::default()
        };
        Kill {
            cause,
            limit,
            is_leak: cause == Cause::Leak
                || (limit.is_some() && day.leak.is_some() && cause != Cause::SizedAboveLimit),
            evidence,
        }
    })
}
