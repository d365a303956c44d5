//! The memory limit. A limit kills, and lowering one frees nothing. So it rises when it is at risk, and falls only if
//! that is asked for and nothing casts doubt on the peak. The rules in `container.rs`, `pod.rs` and `quota.rs` may then
//! hold the change back.

use podmonitor_recording::Bytes;
use podmonitor_recording::program::{Program, Runtime};

use super::container::limit_unless_small;
use super::memory::{Base, peak_margin_percent, with_margin};
use super::reason::Kept;
use super::workload::{Container, Policy, Workload};
use crate::kernel::hides_spikes;
use crate::program::Capacity;
use crate::readings::{float, whole};

/// Each has a fixed part, a part that is divided by the days seen, and a part that is multiplied by the roughness. They
/// were chosen by the back-test in `docs/performance.md`.
const MARGIN: [f64; 3] = [0.3, 0.7, 0.5];
/// A request that equals the limit pays for its margin all the time.
const MARGIN_OF_EQUAL: [f64; 3] = [0.1, 0.5, 0.1];
const MARGIN_OF_GROWING: f64 = 1.0;

/// What is added to the peak. It is wider the shorter and the rougher the history is.
pub fn margin_percent(workload: &Workload, container: &Container, policy: Policy) -> u16 {
    let history = &container.history;
    let [fixed, by_days, by_roughness] =
        if container.present.memory.is_equal() { MARGIN_OF_EQUAL } else { MARGIN };
    let days = if workload.is_batch {
        float(history.past.daily_peaks().len() as u64)
    } else {
        float(history.seen.seconds) / 86_400.0
    };
    let [median, highest] =
        [50, 100].map(|percent| history.past.percentile(percent, None).unwrap_or(0).max(1));
    let margin = fixed + by_days / days.max(1.0) + by_roughness * (1.0 - float(median) / float(highest));
    let margin = if history.grows_anew() { margin.max(MARGIN_OF_GROWING) } else { margin };
    let percent = u16::try_from(whole(margin * 100.0)).unwrap_or(u16::MAX);
    policy.memory_margin_percent.unwrap_or(percent.max(peak_margin_percent(policy)))
}

/// The limit for a container that needs at least this much by `memory.rs`, and why if its margin does not decide.
pub fn limit(
    workload: &Workload,
    container: &Container,
    (least, base): (u64, Base),
    policy: Policy,
) -> (Option<u64>, Option<Kept>) {
    let (present, memory) = (container.present.memory.limit, &container.history.memory);
    let peak = memory.peak.filter(|_| !matches!(base, Base::Declared(_))).unwrap_or_default();
    let wanted = least.max(with_margin(peak, margin_percent(workload, container, policy)));
    if is_at_risk(present, least) {
        return (Some(wanted), None);
    }
    if let Some(reason) = reason_to_keep(container, policy) {
        return (present, Some(reason));
    }
    let floors = [
        memory.mark.filter(|mark| hides_spikes(*mark, peak)).map(|mark| (mark, Kept::Mark(mark))),
        memory
            .working_set
            .map(|set| (Bytes(with_margin(set, peak_margin_percent(policy))), Kept::CacheInUse(set))),
        declared(container).map(|it| (limit_when_full(it), Kept::Declared)),
    ];
    let floor =
        floors.into_iter().flatten().filter(|(floor, _)| floor.0 > wanted).max_by_key(|(floor, _)| *floor);
    let lowest = floor.map_or(wanted, |(floor, _)| with_margin(floor, 0));
    (Some(lowest.min(present.unwrap_or(lowest))), floor.map(|(_, reason)| reason))
}

pub fn is_at_risk(present: Option<u64>, least: u64) -> bool {
    present.is_some() && limit_unless_small(present, Some(least)) > present
}

/// Only a size in the template is known not to follow the limit. A script may work out the one on a command line.
fn declared(container: &Container) -> Option<Capacity> {
    Capacity::declared(container.program_by_spec.as_ref()?, None)
}

/// Redis forks to save, and writes meanwhile can copy all that it holds.
fn limit_when_full(capacity: Capacity) -> Bytes {
    let copy = if capacity.pool.0.runtime() == Runtime::Redis { capacity.size.0 } else { 0 };
    Bytes(capacity.limit().0.saturating_add(copy))
}

/// That it was not asked for comes last, so that nobody is sent to a flag that would change nothing.
fn reason_to_keep(container: &Container, policy: Policy) -> Option<Kept> {
    let history = &container.history;
    let by_program =
        container.program().and_then(Program::sized_by).filter(|_| declared(container).is_none());
    let by_variable = container.reads_limit.then_some("its limit, which it gets in a variable");
    (by_program.or(by_variable).map(Kept::SizesItself))
        .or(history.own_kills().next().map(|_| Kept::Killed))
        .or(history.memory.doubt.map(Kept::Doubt))
        .or((history.grows_anew() && history.seen.is_under_a_day()).then_some(Kept::Growing))
        .or((!policy.lowers_limits).then_some(Kept::NotAsked))
}
