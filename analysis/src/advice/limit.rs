//! The memory limit. Only kernel readings can lower it, since samples miss what happens between them.

use podmonitor_recording::Bytes;

use super::observed::Observed;
use crate::cause::Cause;
use crate::resources::ContainerResources;

const MEBIBYTE: u64 = 1 << 20;
const SAMPLES: &str = "samples miss the spikes between them";

/// The limit in Mi that goes with a request, and the reason for it. `all` are the replicas that it is for.
pub fn limit(
    request_mebibytes: u64,
    all: &[Observed<'_>],
    present: Option<ContainerResources>,
) -> (Option<u64>, String) {
    let doubt =
        all.iter().filter(|it| it.usage.samples > 0 || !it.endings.is_empty()).find_map(reason_to_keep);
    let Some(present) = present else {
        let why = doubt.unwrap_or("the readings alone do not show how its runs ended");
        return (None, format!("Its present limit is not known, and none is advised, because {why}"));
    };
    match (present.limits.memory.map(|limit| (limit, limit.0.div_ceil(MEBIBYTE))), doubt) {
        (Some((limit, kept)), _) if kept < request_mebibytes => {
            (Some(request_mebibytes), format!("The limit rises from {limit} with it"))
        }
        (None, Some(why)) => (None, format!("It has no limit, and none is advised, because {why}")),
        (Some((limit, kept)), Some(why)) => {
            (Some(kept), format!("The limit stays at {limit}, because {why}"))
        }
        (_, None) => from_kernel(request_mebibytes, all, present.limits.memory),
    }
}

/// Why its peak may not be all that it needs.
fn reason_to_keep(observed: &Observed<'_>) -> Option<&'static str> {
    let Some(kernel) = observed.kernel else { return Some(SAMPLES) };
    let was_cut_short =
        observed.endings.iter().any(|end| end.cause().is_some_and(|cause| cause != Cause::Stopped));
    (kernel.doubt)
        .or(was_cut_short.then_some("a run that failed may not have reached its peak"))
        .or(observed.growth.map(|_| "its memory was still growing"))
}

fn from_kernel(
    request_mebibytes: u64,
    all: &[Observed<'_>],
    present: Option<Bytes>,
) -> (Option<u64>, String) {
    let mark = all.iter().filter_map(|it| it.kernel?.mark_above_need()).max();
    let floor = mark.map(|mark| (mark, present.unwrap_or(mark).min(mark).0.div_ceil(MEBIBYTE)));
    match floor.filter(|(_, floor)| *floor > request_mebibytes) {
        Some((mark, floor)) => {
            let why = "Page cache may account for that, but it would hide a spike";
            (Some(floor), format!("The limit is not below its high-water mark of {mark}. {why}"))
        }
        None if all.iter().any(|it| it.kernel.is_some_and(|kernel| kernel.high_water_bytes.is_none())) => {
            let why =
                "This kernel has no high-water mark, so a spike between two readings is not in the peak";
            (Some(request_mebibytes), format!("The limit is the same. {why}"))
        }
        None => (Some(request_mebibytes), "The limit is the same".to_owned()),
    }
}
