//! The memory request: the peak with a margin, or more than the limit at which it was killed.

use podmonitor_recording::Bytes;

use super::history::{Kill, Memory};
use super::need::{MemoryReason, NoFigure};
use super::policy::Policy;
use super::values::MEBIBYTE;
use super::workload::Container;
use crate::cause::Cause;

pub const KILL_MARGIN_PERCENT: u16 = 25;
pub const LEAST: u64 = 16 * MEBIBYTE;

pub fn request(container: &Container, policy: Policy) -> Result<(u64, MemoryReason), NoFigure> {
    let memory = &container.history.memory;
    let limit = container.present.limits.memory;
    if let Some(reason) = leak(memory, limit).or_else(|| unmeasured_kill(memory, limit?)) {
        return Err(reason);
    }
    let peak = memory
        .peak
        .filter(|peak| peak.0 > 0)
        .filter(|_| container.history.seen.is_enough() || is_lower_bound(memory, limit));
    let by_peak =
        peak.map(|peak| (with_margin(peak, policy.memory_margin_percent), MemoryReason::Peak(peak)));
    let hits =
        memory.kills.iter().filter_map(|kill| Some((kill.evidence.limit_hit?, kill.evidence.is_reported)));
    let by_kill = hits.max().map(|(limit, is_reported)| {
        (with_margin(limit, KILL_MARGIN_PERCENT), MemoryReason::Kill { limit, is_reported })
    });
    let highest = by_peak.into_iter().chain(by_kill).max_by_key(|(request, _)| *request);
    let lack = if container.history.is_all_zero() { NoFigure::AllZero } else { NoFigure::TooLittle };
    highest.map(|(request, reason)| (request.max(LEAST), reason)).ok_or(lack)
}

/// It was killed, so it needs at least what is advised, and perhaps more.
pub fn is_lower_bound(memory: &Memory, limit: Option<Bytes>) -> bool {
    // With no limit of its own to stop it, the peak is all that is known of what it wanted.
    memory
        .kills
        .iter()
        .any(|kill| kill.evidence.limit_hit.is_some() || (limit.is_none() && kill.cause != Cause::PodLimit))
}

fn with_margin(Bytes(bytes): Bytes, percent: u16) -> u64 {
    let mebibytes = (u128::from(bytes) * (100 + u128::from(percent))).div_ceil(100 * u128::from(MEBIBYTE));
    u64::try_from(mebibytes).unwrap_or(u64::MAX).saturating_mul(MEBIBYTE)
}

/// What was killed as it grew, and has levelled off under a higher limit, was no leak.
fn leak(memory: &Memory, limit: Option<Bytes>) -> Option<NoFigure> {
    let kills: Vec<_> = memory.kills.iter().filter(|kill| kill.is_leak).collect();
    let per_hour = memory.leak_per_hour.filter(|rate| rate.0 > 0);
    let was_raised = |kill: &&Kill| kill.limit.is_some() && kill.limit < limit;
    let stands = if kills.is_empty() {
        per_hour.is_some()
    } else {
        memory.is_growing || !kills.iter().all(was_raised)
    };
    let is_of_files = kills.iter().any(|kill| kill.cause == Cause::Tmpfs);
    stands.then_some(NoFigure::Leak { is_of_files, per_hour, limit })
}

/// Only kills at the present limit count here, since a limit that was raised may have been the cure.
fn unmeasured_kill(memory: &Memory, limit: Bytes) -> Option<NoFigure> {
    let may_be_own = |kill: &&Kill| {
        kill.limit >= Some(limit) && !matches!(kill.cause, Cause::PodLimit | Cause::NodeMemory)
    };
    let kills: Vec<_> = memory.kills.iter().filter(may_be_own).map(|kill| kill.evidence).collect();
    if kills
        .iter()
        .any(|kill| kill.limit_hit.zip(kill.peak).is_some_and(|(hit, peak)| peak.0 >= hit.0.div_ceil(2)))
    {
        return None;
    }
    kills.last().map(|kill| match (kill.peak, kill.limit_hit) {
        (None, _) => NoFigure::KilledUnsampled,
        (_, None) => NoFigure::KilledFarBelowLimit,
        _ => NoFigure::KilledSuddenly,
    })
}
