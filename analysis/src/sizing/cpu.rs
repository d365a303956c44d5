//! The CPU request: a percentile of 15 s means. No CPU limit is advised.

use super::note::NoFigure;
use super::workload::Container;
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

pub fn request(container: &Container, limit: Option<u64>) -> Result<(u64, Option<Bound>), NoFigure> {
    let history = &container.history;
    if history.is_all_zero() {
        return Err(NoFigure::AllZero);
    }
    let level = history.cpu.level.filter(|_| history.seen.is_enough()).ok_or(NoFigure::TooLittle)?;
    let wanted = level.div_ceil(MILLICORE).saturating_mul(MILLICORE);
    let limit = limit.unwrap_or(u64::MAX);
    let kept = history.cpu.throttling.and(container.present.cpu.request).unwrap_or(0);
    Ok(match wanted.max(LEAST) {
        least if kept > least.min(limit) => (kept, Some(Bound::Throttled)),
        least if limit < least => (limit, Some(Bound::Limit)),
        least => (least, (least > wanted).then_some(Bound::Least)),
    })
}
