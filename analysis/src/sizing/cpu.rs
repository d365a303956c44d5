//! The CPU request: a percentile of 15 s means. No CPU limit is advised.

use super::reason::NoFigure;
use super::workload::{Container, Workload};
use crate::readings::MILLICORE;

const LEAST: u64 = 10 * MILLICORE;

/// Why the request is not the percentile.
#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Bound {
    #[strum(to_string = "the least that is advised")]
    Least,
    #[strum(to_string = "its limit, which no request may pass")]
    Limit,
    #[strum(to_string = "its present request, as it was throttled")]
    Throttled,
}

/// The percentile of the pod that takes most. A single pod's is that of all its runs together.
pub fn level(workload: &Workload, container: &Container) -> Option<u64> {
    let cpu = container.history.cpu;
    cpu.level.max(cpu.busiest.filter(|_| workload.replicas > 1))
}

pub fn request(workload: &Workload, container: &Container) -> Result<(u64, Option<Bound>), NoFigure> {
    let history = &container.history;
    if history.is_all_zero() {
        return Err(NoFigure::AllZero);
    }
    let level = level(workload, container).filter(|_| history.seen.is_enough()).ok_or(NoFigure::TooLittle)?;
    let wanted = level.div_ceil(MILLICORE).saturating_mul(MILLICORE);
    let limit = workload.cpu_limit(container).unwrap_or(u64::MAX);
    let kept = history.cpu.throttling.and(container.present.cpu.request).unwrap_or(0);
    Ok(match wanted.max(LEAST) {
        least if kept > least.min(limit) => (kept, Some(Bound::Throttled)),
        least if limit < least => (limit, Some(Bound::Limit)),
        least => (least, (least > wanted).then_some(Bound::Least)),
    })
}
