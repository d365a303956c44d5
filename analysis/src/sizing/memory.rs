//! The least memory limit that is not at risk: the peak with a margin, or more than the limit at which it was killed.

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;

use super::history::{Kill, Memory};
use super::reason::{Leak, NoFigure};
use super::workload::{Container, Policy, Workload};
use crate::cause::{Cause, MemoryKill};
use crate::program::Capacity;
use crate::readings::MEBIBYTE;

/// Robusta KRR has this for both the request and the limit.
const PEAK_MARGIN_PERCENT: u16 = 15;
pub const RESCUE_MARGIN_PERCENT: u16 = 10;
pub const KILL_MARGIN_PERCENT: u16 = 25;
pub const LEAST: u64 = 16 * MEBIBYTE;

/// What the margin is added to.
#[derive(Clone, Copy, Debug)]
pub enum Base {
    Peak(Bytes),
    /// A high percentile of the hourly peaks. Only a request is made from it.
    Usual(Bytes),
    Kill {
        limit: Bytes,
        is_reported: bool,
    },
    /// The limit that it was rescued from.
    Rescue(Bytes),
    /// No margin is added: this has the program's overhead.
    Declared(Capacity),
}

pub fn peak_margin_percent(policy: Policy) -> u16 {
    policy.memory_margin_percent.unwrap_or(PEAK_MARGIN_PERCENT)
}

pub fn least(workload: &Workload, container: &Container, policy: Policy) -> Result<(u64, Base), NoFigure> {
    let memory = &container.history.memory;
    let limit = container.present.memory.limit.map(Bytes);
    let was_sized_above = memory.kills.iter().any(|kill| kill.cause == Cause::SizedAboveLimit);
    let capacity = container.program().and_then(|it| Capacity::declared(it, None));
    if let Some(capacity) = capacity.filter(|it| was_sized_above && Some(it.limit()) > limit) {
        return Ok((capacity.limit().0, Base::Declared(capacity)));
    }
    let is_capped = |it: Capacity| it.pool.is_cache() && Some(it.limit()) <= limit && !memory.is_growing;
    let is_meant_to_end = workload.is_batch || container.role == Some(Role::Init);
    let has_ended = is_meant_to_end && container.history.seen.completed_runs > 0;
    if let Some(reason) = leak(memory, limit, has_ended)
        .filter(|_| !capacity.is_some_and(is_capped))
        .or_else(|| unmeasured_kill(memory, limit?))
    {
        return Err(reason);
    }
    let is_known = container.history.seen.is_enough() || is_lower_bound(container);
    let peak = memory.peak.filter(|peak| is_known && peak.0 > 0);
    let by_peak = peak.map(|peak| (with_margin(peak, peak_margin_percent(policy)), Base::Peak(peak)));
    let hits = container.history.own_kills().filter_map(|kill| Some((kill.limit_hit?, kill.is_reported)));
    let by_kill = hits.max().map(|(limit, is_reported)| {
        (with_margin(limit, KILL_MARGIN_PERCENT), Base::Kill { limit, is_reported })
    });
    let by_rescue =
        memory.rescues.map(|(_, limit)| (with_margin(limit, RESCUE_MARGIN_PERCENT), Base::Rescue(limit)));
    let highest = by_peak.into_iter().chain(by_kill).chain(by_rescue).max_by_key(|(request, _)| *request);
    let lack = if container.history.is_all_zero() { NoFigure::AllZero } else { NoFigure::TooLittle };
    highest.map(|(request, reason)| (request.max(LEAST), reason)).ok_or(lack)
}

/// It was killed, so it needs at least what is advised, and perhaps more.
pub fn is_lower_bound(Container { history, present, .. }: &Container) -> bool {
    // With no limit of its own to stop it, the peak is all that is known of what it wanted.
    let is_unlimited = |kill: &Kill| present.memory.limit.is_none() && kill.cause != Cause::PodLimit;
    history.own_kills().next().is_some() || history.memory.kills.iter().any(is_unlimited)
}

/// Rounded up to a whole Mi.
pub fn with_margin(Bytes(bytes): Bytes, percent: u16) -> u64 {
    let mebibytes = (u128::from(bytes) * (100 + u128::from(percent))).div_ceil(100 * u128::from(MEBIBYTE));
    u64::try_from(mebibytes).unwrap_or(u64::MAX).saturating_mul(MEBIBYTE)
}

/// What was killed as it grew, and has levelled off under a higher limit, was no leak. Nor is the growth of a
/// job that `has_ended` well before, unless that has killed it.
fn leak(memory: &Memory, limit: Option<Bytes>, has_ended: bool) -> Option<NoFigure> {
    let kills: Vec<_> = memory.kills.iter().filter(|kill| kill.is_leak).collect();
    let per_hour = memory.leak_per_hour.filter(|rate| rate.0 > 0);
    let was_raised = |kill: &&Kill| kill.limit.is_some() && kill.limit < limit.max(memory.level);
    let stands = if kills.is_empty() {
        per_hour.is_some() && memory.level.is_none() && !has_ended
    } else {
        (memory.is_growing && !has_ended) || !kills.iter().all(was_raised)
    };
    let is_of_files = kills.iter().any(|kill| kill.cause == Cause::Tmpfs);
    stands.then_some(NoFigure::Leak(Leak { is_of_files, per_hour, limit }))
}

/// Only kills at the present limit count here, since a limit that was raised may have been the cure.
fn unmeasured_kill(memory: &Memory, limit: Bytes) -> Option<NoFigure> {
    let may_be_own = |kill: &&Kill| {
        kill.limit >= Some(limit) && !matches!(kill.cause, Cause::PodLimit | Cause::NodeMemory)
    };
    let kills: Vec<_> = memory.kills.iter().filter(may_be_own).map(|kill| kill.evidence).collect();
    let was_seen =
        |kill: &MemoryKill| kill.limit_hit.is_some_and(|hit| kill.peak >= Some(Bytes(hit.0.div_ceil(2))));
    kills.last().filter(|_| !kills.iter().any(was_seen)).map(|kill| match (kill.peak, kill.limit_hit) {
        (None, _) => NoFigure::KilledUnsampled,
        (_, None) => NoFigure::KilledFarBelowLimit,
        _ => NoFigure::KilledSuddenly,
    })
}
