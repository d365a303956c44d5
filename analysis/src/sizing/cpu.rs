//! The CPU request: a percentile of 15 s means. No CPU limit is advised.

use podmonitor_recording::Nanocores;

use super::need::{CpuReason, NoFigure};
use super::values::MILLICORE;
use super::workload::Container;

const LEAST: u64 = 10 * MILLICORE;

pub fn request(container: &Container, limit: Option<Nanocores>) -> Result<(u64, CpuReason), NoFigure> {
    let history = &container.history;
    if history.is_all_zero() {
        return Err(NoFigure::AllZero);
    }
    let level = history.cpu.level.filter(|_| history.seen.is_enough()).ok_or(NoFigure::TooLittle)?;
    let wanted = level.div_ceil(MILLICORE).saturating_mul(MILLICORE);
    let limit = limit.map_or(u64::MAX, |limit| limit.0);
    let kept = history.cpu.throttling.and(container.present.requests.cpu).map_or(0, |request| request.0);
    Ok(match wanted.max(LEAST) {
        least if kept > least.min(limit) => (kept, CpuReason::Throttled),
        least if limit < least => (limit, CpuReason::Limit),
        least if least > wanted => (least, CpuReason::Least),
        _ => (wanted, CpuReason::Percentile),
    })
}
