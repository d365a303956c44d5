//! The memory limit. A limit kills, and lowering one frees nothing. So it rises when it is at risk, and falls only if
//! that is asked for and nothing casts doubt on the peak.

use super::need::{Keep, LimitReason};
use super::policy::Policy;
use super::values::MEBIBYTE;
use super::workload::Container;
use crate::kernel::hides_spikes;

/// The limit for a container that needs this many bytes.
pub fn limit(container: &Container, needed: u64, policy: Policy) -> (Option<u64>, LimitReason) {
    let present = container.present.limits.memory.map(|limit| limit.0);
    if present.is_some_and(|present| present < needed) {
        return (Some(needed), LimitReason::Need);
    }
    if let Some(keep) = reason_to_keep(container, policy) {
        return (present, LimitReason::Stays(keep));
    }
    let memory = &container.history.memory;
    let mark = memory
        .mark
        .filter(|mark| mark.0 > needed && memory.peak.is_some_and(|peak| hides_spikes(*mark, peak)));
    match mark {
        Some(mark) => {
            let floor = mark.0.div_ceil(MEBIBYTE).saturating_mul(MEBIBYTE);
            (Some(floor.min(present.unwrap_or(floor))), LimitReason::Mark(mark))
        }
        None => (Some(needed), LimitReason::Need),
    }
}

/// That it was not asked for comes last, so that nobody is sent to a flag that would change nothing.
fn reason_to_keep(container: &Container, policy: Policy) -> Option<Keep> {
    let memory = &container.history.memory;
    let was_killed = memory.kills.iter().any(|kill| kill.evidence.limit_hit.is_some());
    (container.sized_by.clone().map(Keep::SizesItself))
        .or(was_killed.then_some(Keep::Killed))
        .or(memory.doubt.map(Keep::Doubt))
        .or(memory.is_growing.then_some(Keep::Growing))
        .or((!policy.lowers_limits).then_some(Keep::NotAsked))
}
