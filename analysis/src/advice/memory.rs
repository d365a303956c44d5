//! The memory request.

use podmonitor_recording::Bytes;

use super::factors::Factors;
use super::observed::Observed;
use crate::cause::{Cause, MemoryKill};
use crate::history::Ending;
use crate::resources::ContainerResources;
use crate::wording::duration;

const KILL_PERCENT: u128 = 125;
const LEAST_MEBIBYTES: u64 = 16;
const MEBIBYTE: u64 = 1 << 20;

#[derive(Default)]
pub struct Request {
    pub mebibytes: Option<u64>,
    /// A kill shows that no figure from the samples would be enough.
    pub withheld: bool,
    pub is_lower_bound: bool,
    pub basis: String,
    pub cautions: Vec<String>,
}

pub fn request(observed: &Observed<'_>, present: &ContainerResources) -> Request {
    if let Some(basis) = reason_to_withhold(observed, present) {
        return Request { withheld: true, basis, ..Request::default() };
    }
    let was = |cause| observed.endings.iter().any(|ending| ending.cause() == Some(cause));
    let kills = || observed.endings.iter().filter_map(|ending| ending.memory_kill());
    let own_kill = kills().filter_map(|kill| Some((kill.limit_hit?, kill.is_reported))).max();
    // With no limit of its own to stop it, the peak is all that is known of what it wanted.
    let may_have_caused_kill =
        present.limits.memory.is_none() && kills().next().is_some() && !was(Cause::PodLimit);
    let is_lower_bound = own_kill.is_some() || may_have_caused_kill;

    let peak = observed.peak.filter(|_| is_lower_bound || observed.has_enough_samples());
    let source = if observed.kernel.is_some() { ", from kernel readings" } else { "" };
    let Some((advised, basis)) = at_least(peak.map(|peak| (peak, source)), own_kill, observed.factors) else {
        return Request { basis: observed.too_few_samples(), ..Request::default() };
    };
    let bound = if is_lower_bound { "a lower bound: " } else { "" };
    let pod_limit = present.pod_limits.memory.filter(|limit| limit.0 / MEBIBYTE < advised);
    let is_near = |(limit, peak): (Bytes, Bytes)| peak.0 >= limit.0 / 100 * 85;
    let cautions = [
        pod_limit.map(|limit| format!("Raise the pod's own memory limit of {limit} with it.")),
        (was(Cause::PodLimit) || was(Cause::NodeMemory)).then(|| {
            "It was OOM killed at a limit that is not its own, which is no reason to raise its own.".into()
        }),
        kills().filter_map(|kill| kill.rise).next_back().map(|rise| {
            format!("Before the kill its memory rose {rise}. If it never levels off, no limit is enough.")
        }),
        (own_kill.is_some()
            && !kills()
                .any(|kill| kill.is_limit_known || kill.limit_hit.zip(kill.peak).is_some_and(is_near)))
        .then(|| {
            "No sample shows that it reached its limit. If the node ran out, a higher limit does not help."
                .into()
        }),
        was(Cause::Unknown)
            .then(|| "It ended for an unknown reason. If that was memory, it needs more.".into()),
    ];
    Request {
        mebibytes: Some(advised),
        withheld: false,
        is_lower_bound,
        basis: format!("{bound}{basis}"),
        cautions: cautions.into_iter().flatten().collect(),
    }
}

/// The request in Mi, and its basis. `peak` has words on its source, and `kill` says whether it is more than probable.
pub fn at_least(
    peak: Option<(Bytes, &str)>,
    kill: Option<(Bytes, bool)>,
    factors: Factors,
) -> Option<(u64, String)> {
    let by_peak = peak.map(|(peak, source)| {
        (
            u128::from(peak.0) * factors.memory_percent(),
            format!("the peak of {peak} {}{source}", factors.times()),
        )
    });
    let by_kill = kill.map(|(limit, is_reported)| {
        let probable = if is_reported { "" } else { "probable " };
        (u128::from(limit.0) * KILL_PERCENT, format!("the limit of {limit} at the {probable}OOM kill × 1.25"))
    });
    let (hundredths, basis) = by_peak.max(by_kill)?;
    Some(match u64::try_from(hundredths.div_ceil(100 << 20)).unwrap_or(u64::MAX) {
        ..LEAST_MEBIBYTES => (LEAST_MEBIBYTES, format!("the least that is advised; {basis} is less")),
        wanted => (wanted, basis),
    })
}

/// Only kills at the present limit count here, since a limit that was raised may have been the cure.
fn reason_to_withhold(observed: &Observed<'_>, present: &ContainerResources) -> Option<String> {
    let limit = present.limits.memory?;
    let may_be_own = |ending: &&Ending| {
        ending.memory_limit_bytes >= Some(limit)
            && !matches!(ending.cause(), Some(Cause::PodLimit | Cause::NodeMemory))
    };
    let kills: Vec<_> =
        observed.endings.iter().copied().filter(may_be_own).filter_map(Ending::memory_kill).collect();
    if let Some(growth) = kills.iter().rev().find_map(|kill| kill.growth) {
        let is_files = observed.endings.iter().any(|ending| ending.cause() == Some(Cause::Tmpfs));
        let culprit = if is_files { "what writes the files in memory" } else { "the leak" };
        return Some(format!(
            "find {culprit}. At about {}, a limit of {} would last only {} longer than {limit}",
            growth.rate(),
            Bytes(limit.0.saturating_mul(2)),
            duration(growth.time_for(limit))
        ));
    }
    let came_close = |kill: &MemoryKill| {
        kill.limit_hit.zip(kill.peak).is_some_and(|(hit, peak)| peak.0 >= hit.0.div_ceil(2))
    };
    let reason = match kills.last().filter(|_| !kills.iter().any(came_close))? {
        MemoryKill { peak: None, .. } => {
            "it was OOM killed, and no sample of that run shows how much it needed. Run it once with a far higher limit"
        }
        MemoryKill { limit_hit: None, .. } => {
            "it was OOM killed far below its limit. Find out whose limit was hit before you change this one"
        }
        _ => {
            "no sample came close to what it needed at its OOM kill. Run it once with a far higher limit, \
              or find the allocation"
        }
    };
    Some(reason.to_owned())
}

pub fn growth_caution(observed: &Observed<'_>) -> Option<String> {
    let (pod, growth) = (observed.pod, observed.growth?);
    Some(format!("Memory in pod {pod} was still growing at the last sample: {growth}. It may need more."))
}
