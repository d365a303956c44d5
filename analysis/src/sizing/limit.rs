//! The memory limit. A limit kills, and lowering one frees nothing. So it rises when it is at risk, and falls only if
//! that is asked for and nothing casts doubt on the peak. The rules in `container.rs`, `pod.rs` and `quota.rs` may then
//! hold the change back.

use podmonitor_recording::program::Program;

use super::note::Kept;
use super::workload::{Container, Policy};
use crate::kernel::hides_spikes;
use crate::readings::MEBIBYTE;

/// The limit for a container that needs this many bytes by `memory.rs`, and why if it is not that.
pub fn limit(container: &Container, needed: u64, policy: Policy) -> (Option<u64>, Option<Kept>) {
    let present = container.present.memory.limit;
    if present.is_some_and(|present| present < needed) {
        return (Some(needed), None);
    }
    if let Some(reason) = reason_to_keep(container, policy) {
        return (present, Some(reason));
    }
    let memory = &container.history.memory;
    match memory.mark.zip(memory.peak) {
        Some((mark, peak)) if mark.0 > needed && hides_spikes(mark, peak) => {
            let floor = mark.0.div_ceil(MEBIBYTE).saturating_mul(MEBIBYTE);
            (Some(floor.min(present.unwrap_or(floor))), Some(Kept::Mark(mark)))
        }
        _ => (Some(needed), None),
    }
}

/// That it was not asked for comes last, so that nobody is sent to a flag that would change nothing.
fn reason_to_keep(container: &Container, policy: Policy) -> Option<Kept> {
    let history = &container.history;
    let by_variable = container.reads_limit.then_some("its limit, which it gets in a variable");
    (container.program().and_then(Program::sized_by).or(by_variable).map(Kept::SizesItself))
        .or(history.own_kills().next().map(|_| Kept::Killed))
        .or(history.memory.doubt.map(Kept::Doubt))
        .or(history.memory.is_growing.then_some(Kept::Growing))
        .or((!policy.lowers_limits).then_some(Kept::NotAsked))
}
