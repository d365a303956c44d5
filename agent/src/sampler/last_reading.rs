//! Works out a container's final counters from its pod's, for when its own cgroup was removed before they were read.
//!
//! A pod's cgroup keeps the CPU time, the kills, the high-water mark and the files of its dead containers. What the
//! other containers cannot account for is this one's. Whatever may be another's is left out.

use podmonitor_cgroup::Counters;
use podmonitor_recording::kernel::{RunEnd, RunId};

/// A container that ran for less than this cannot have changed its memory by much.
const IDLE_NANOS: u64 = 2_000_000;
/// The runtime's own start adds up to 7Mi to a high-water mark, so a smaller doubt does not matter.
const NOISE: u64 = 8 << 20;
/// Each container remembers this many others, so that memory does not grow with the square of a pod's size.
const MOST_NEIGHBOURS: usize = 32;

/// A pod's counters, and at the same moment those of its containers that still have a cgroup.
#[derive(Clone, Debug, Default)]
pub struct PodCounters {
    pub pod: Counters,
    pub containers: Vec<(RunId, Counters)>,
}

impl PodCounters {
    /// The part of a figure that belongs to none of these containers.
    pub fn unclaimed(&self, pick: fn(&Counters) -> Option<u64>) -> Option<u64> {
        self.containers
            .iter()
            .try_fold(pick(&self.pod)?, |rest, (_, it)| Some(rest.saturating_sub(pick(it)?)))
    }
}

/// How the pod stood when a container was found, and what has ended in it since.
#[derive(Debug, Default)]
pub struct Start {
    pod_peak: Option<u64>,
    /// The memory that dead containers had left.
    left: Option<u64>,
    /// A container that is not here counts as busy.
    cpu_nanos: Vec<(RunId, Option<u64>)>,
    /// The sum of the high-water marks of the containers that ended during this run.
    pub ended_peaks: u64,
}

impl Start {
    pub fn of(counters: &PodCounters) -> Self {
        let neighbours = counters.containers.iter().take(MOST_NEIGHBOURS);
        let cpu_nanos = neighbours.map(|(run, it)| (*run, it.cpu_nanos)).collect();
        Self {
            pod_peak: counters.pod.peak,
            left: counters.unclaimed(|it| it.usage),
            cpu_nanos,
            ended_peaks: 0,
        }
    }

    /// `last` holds the container's own last counters. `before` is from when another container last ended, or the pod
    /// was found, and `now` is without this container.
    pub fn final_counters(
        &self,
        last: &Counters,
        before: &PodCounters,
        now: &PodCounters,
    ) -> (Counters, RunEnd) {
        let added = |pick| Some(now.unclaimed(pick)?.saturating_sub(before.unclaimed(pick)?));
        let total =
            |pick: fn(&Counters) -> Option<u64>| added(pick).map(|it| it.max(pick(last).unwrap_or(0)));
        let (peak, is_peak_final) = self.peak(last.peak, now);
        let counters = Counters {
            cpu_nanos: total(|it| it.cpu_nanos),
            // Only cgroup v2, which also has `ooms`, counts a container's kills in its pod.
            killed_processes: now.pod.ooms.and(total(|it| it.killed_processes)),
            shmem: added(|it| it.shmem),
            cache: added(|it| it.cache),
            peak,
            ..Counters::default()
        };
        (counters, if is_peak_final && counters.cpu_nanos.is_some() { RunEnd::Read } else { RunEnd::Missed })
    }

    /// The least that its high-water mark can have been, and whether it cannot have been much more.
    fn peak(&self, last: Option<u64>, at_end: &PodCounters) -> (Option<u64>, bool) {
        let Some(pod_peak) = at_end.pod.peak else { return (last, false) };
        let (mut idle, mut busy) = (0_u64, Some(self.ended_peaks));
        for (run, now) in &at_end.containers {
            let then = self.cpu_nanos.iter().find(|(earlier, _)| earlier == run);
            match then.and_then(|(_, then)| now.cpu_nanos?.checked_sub((*then)?)).zip(now.usage) {
                Some((ran, usage)) if ran < IDLE_NANOS => idle = idle.saturating_add(usage),
                _ => busy = busy.zip(now.peak).map(|(sum, peak)| sum.saturating_add(peak)),
            }
        }
        let most = pod_peak.saturating_sub(idle);
        // A mark that has not risen since this run began is an earlier run's.
        let others = busy.zip(self.left).filter(|_| Some(pod_peak) > self.pod_peak);
        let lower_bound = others.map(|(busy, left)| most.saturating_sub(busy).saturating_sub(left)).max(last);
        (lower_bound, lower_bound.is_some_and(|bound| most.saturating_sub(bound) <= NOISE.max(bound / 20)))
    }
}
