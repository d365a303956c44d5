//! The memory request. It costs money, so replicas ask for what they usually hold. What cannot shrug off an eviction
//! asks for its peak.

use podmonitor_recording::Bytes;

use super::memory::{Base, LEAST, is_lower_bound, with_margin};
use super::reason::Floor;
use super::workload::{Container, Policy, Workload};
use crate::program::{Capacity, Pool};

pub const USUAL_PERCENTILE: usize = 95;
pub const USUAL_MARGIN_PERCENT: u16 = 5;

/// `least` is the least limit that it needs, by `memory.rs`.
pub fn by_use(workload: &Workload, container: &Container, least: (u64, Base), policy: Policy) -> (u64, Base) {
    let history = &container.history;
    let Base::Peak(peak) = least.1 else { return least };
    let is_usual_enough = workload.shrugs_off_eviction(container)
        && policy.memory_margin_percent.is_none()
        && !history.grows_anew()
        && !is_lower_bound(container);
    // Two weeks of an old version must not outweigh the first hours of one that holds more.
    let version = container.version_among_others().flatten().map(|it| it.first_seen);
    let usual = [None, version].map(|since| history.past.percentile(USUAL_PERCENTILE, since));
    let usual = usual[0].max(usual[1]).filter(|_| is_usual_enough).map(|it| Bytes(it).min(peak));
    usual.map_or(least, |usual| (with_margin(usual, USUAL_MARGIN_PERCENT).max(LEAST), Base::Usual(usual)))
}

/// What its request does not fall below. None of these is a reason to raise it.
pub fn floor(container: &Container) -> Option<(u64, Floor)> {
    let present = container.present.memory;
    let program = container.program();
    let declared = program.and_then(|it| Capacity::declared(it, present.limit.map(Bytes)));
    let is_unknown = declared.is_none() && program.and_then(Pool::of).is_some_and(Pool::is_cache);
    let floors = [
        container.history.memory.working_set.map(|set| (with_margin(set, 0), Floor::CacheInUse(set))),
        declared.map(|it| (with_margin(it.size, 0), Floor::Declared(it))),
        is_unknown.then_some((u64::MAX, Floor::UnknownSize)),
    ];
    let (floor, reason) = floors.into_iter().flatten().max_by_key(|(floor, _)| *floor)?;
    Some((floor.min(present.request?), reason))
}
