//! Advice from a workload's profile, by the same rules as from kernel readings.

use std::time::Duration;

use podmonitor_recording::Bytes;

use super::factors::Factors;
use super::observed::FEWEST_KERNEL_SECONDS;
use super::values::Advice;
use super::{cpu, limit, memory};
use crate::cause::Cause;
use crate::growth;
use crate::kernel::{Throttling, hides_spikes};
use crate::metric::float;
use crate::resources::ContainerResources;
use crate::source::Source;
use crate::wording::duration;

/// What one container used, in all pods of its workload.
#[derive(Clone, Debug, Default)]
pub struct Profiled {
    pub seconds_seen: u64,
    pub completed_runs: u64,
    /// The chosen percentile, in nanocores.
    pub cpu: Option<u64>,
    pub throttling: Throttling,
    pub peak: Option<Bytes>,
    pub mark: Option<Bytes>,
    pub leak_per_hour: Option<Bytes>,
    /// Each with its own limit, if it was that which it reached.
    pub kills: Vec<(Cause, Option<Bytes>)>,
    /// A run failed or was killed of late.
    pub has_failed: bool,
    pub is_growing: bool,
    /// A run's start was not read of late, and no high-water mark covers it.
    pub has_missed_start: bool,
}

impl Profiled {
    pub fn advice(&self, present: &ContainerResources, factors: Factors) -> Advice {
        let seen = duration(Duration::from_secs(self.seconds_seen));
        let too_little =
            format!("it was seen for {seen}, and advice needs a minute, or a run that completed");
        let is_enough = float(self.seconds_seen) >= FEWEST_KERNEL_SECONDS || self.completed_runs > 0;
        let mut advice = Advice {
            cpu_basis: too_little.clone(),
            memory_basis: too_little,
            source: Source::Kernel,
            is_throttled: self.throttling.throttled,
            ..Advice::default()
        };
        if let Some(level) = self.cpu.filter(|_| is_enough) {
            let rows = format!("the 15 s means of {seen}");
            let (millicores, basis) = cpu::bounded(level, factors, &rows, advice.is_throttled, present);
            (advice.cpu_request, advice.cpu_basis) = (Some(format!("{millicores}m")), basis);
        }
        let throttled = self.throttling.describe().filter(|_| advice.is_throttled);
        advice
            .cautions
            .extend(throttled.map(|throttled| cpu::demand_unknown(&format!("It was {throttled}"))));

        let own_kill = self.kills.iter().filter_map(|(_, limit)| Some(((*limit)?, true))).max();
        let peak = self
            .peak
            .filter(|_| is_enough || own_kill.is_some())
            .map(|peak| (peak, ", from kernel readings"));
        if let Some(basis) = self.leak(present) {
            (advice.is_withheld, advice.memory_basis) = (true, basis);
        } else if let Some((request, basis)) = memory::at_least(peak, own_kill, factors) {
            let doubt = self.has_failed.then_some(limit::CUT_SHORT);
            let doubt = doubt.or(self.is_growing.then_some(limit::GROWING));
            let doubt = doubt.or(self
                .has_missed_start
                .then_some("its start was not read, and this kernel has no high-water mark"));
            let mark = self.mark.filter(|mark| self.peak.is_some_and(|peak| hides_spikes(*mark, peak)));
            let (limit, reason) =
                limit::with_request(request, present.limits.memory, doubt, mark, self.mark.is_none());
            let bound = if own_kill.is_some() { "a lower bound: " } else { "" };
            advice.memory_request = Some(format!("{request}Mi"));
            advice.memory_limit = limit.map(|limit| format!("{limit}Mi"));
            (advice.memory_is_lower_bound, advice.memory_basis) =
                (own_kill.is_some(), format!("{bound}{basis}. {reason}"));
        }
        let elsewhere = self.kills.iter().find(|(_, limit)| limit.is_none());
        advice.cautions.extend(elsewhere.map(|(cause, _)| {
            format!("It was OOM killed ({cause}), but not known to be at its own limit, so that is no reason to raise it.")
        }));
        advice
    }

    fn leak(&self, present: &ContainerResources) -> Option<String> {
        let rate = self.leak_per_hour.filter(|rate| rate.0 > 0).map(|rate| float(rate.0) / 3600.0);
        let was = |wanted| self.kills.iter().any(|(cause, _)| *cause == wanted);
        if rate.is_none() && !was(Cause::Leak) {
            return None;
        }
        let culprit = if was(Cause::Tmpfs) { "what writes the files in memory" } else { "the leak" };
        let lasts = rate.zip(present.limits.memory).map(|(rate, limit)| {
            let time = duration(growth::time_for(rate, limit));
            format!(", so twice its limit would last only {time} longer")
        });
        let rate = rate
            .map(|rate| format!(". It grows by about {}{}", growth::rate(rate), lasts.unwrap_or_default()));
        Some(format!("find {culprit}{}", rate.unwrap_or_default()))
    }
}
