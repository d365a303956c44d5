//! The memory limit. Only kernel readings can lower it, since samples miss what happens between them.

use podmonitor_recording::Bytes;

use super::observed::Observed;
use crate::cause::Cause;
use crate::resources::ContainerResources;

const MEBIBYTE: u64 = 1 << 20;
const SAMPLES: &str = "samples miss the spikes between them";
pub const CUT_SHORT: &str = "a run that failed may not have reached its peak";
pub const GROWING: &str = "its memory was still growing";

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
    let mark = all.iter().filter_map(|it| it.kernel?.mark_above_need()).max();
    let lacks_mark = all.iter().any(|it| it.kernel.is_some_and(|kernel| kernel.high_water_bytes.is_none()));
    with_request(request_mebibytes, present.limits.memory, doubt, mark, lacks_mark)
}

/// `doubt` is why the peak may not be all that it needs, and `mark` a high-water mark that may hide a spike.
pub fn with_request(
    request_mebibytes: u64,
    present: Option<Bytes>,
    doubt: Option<&str>,
    mark: Option<Bytes>,
    lacks_mark: bool,
) -> (Option<u64>, String) {
    match (present.map(|limit| (limit, limit.0.div_ceil(MEBIBYTE))), doubt) {
        (Some((limit, kept)), _) if kept < request_mebibytes => {
            (Some(request_mebibytes), format!("The limit rises from {limit} with it"))
        }
        (None, Some(why)) => (None, format!("It has no limit, and none is advised, because {why}")),
        (Some((limit, kept)), Some(why)) => {
            (Some(kept), format!("The limit stays at {limit}, because {why}"))
        }
        (_, None) => from_kernel(request_mebibytes, present, mark, lacks_mark),
    }
}

/// Why its peak may not be all that it needs.
fn reason_to_keep(observed: &Observed<'_>) -> Option<&'static str> {
    let Some(kernel) = observed.kernel else { return Some(SAMPLES) };
    let was_cut_short =
        observed.endings.iter().any(|end| end.cause().is_some_and(|cause| cause != Cause::Stopped));
    (kernel.doubt).or(was_cut_short.then_some(CUT_SHORT)).or(observed.growth.map(|_| GROWING))
}

fn from_kernel(
    request_mebibytes: u64,
    present: Option<Bytes>,
    mark: Option<Bytes>,
    lacks_mark: bool,
) -> (Option<u64>, String) {
    let floor = mark.map(|mark| (mark, present.unwrap_or(mark).min(mark).0.div_ceil(MEBIBYTE)));
    match floor.filter(|(_, floor)| *floor > request_mebibytes) {
        Some((mark, floor)) => {
            let why = "Page cache may account for that, but it would hide a spike";
            (Some(floor), format!("The limit is not below its high-water mark of {mark}. {why}"))
        }
        None if lacks_mark => {
            let why =
                "This kernel has no high-water mark, so a spike between two readings is not in the peak";
            (Some(request_mebibytes), format!("The limit is the same. {why}"))
        }
        None => (Some(request_mebibytes), "The limit is the same".to_owned()),
    }
}
