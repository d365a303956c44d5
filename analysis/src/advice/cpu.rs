//! The CPU request: a percentile of 15 s means. No CPU limit is advised.

use podmonitor_recording::Nanocores;

use super::factors::Factors;
use super::observed::Observed;
use crate::metric::Metric;
use crate::resources::ContainerResources;

const LEAST_MILLICORES: u64 = 10;
const MILLICORE: u64 = 1_000_000;

pub struct Request {
    pub millicores: Option<u64>,
    pub basis: String,
    pub cautions: Vec<String>,
}

pub fn request(observed: &Observed<'_>, present: &ContainerResources) -> Request {
    let (usage, mut cautions) = (observed.usage, Vec::new());
    if usage.cpu_at_limit {
        let throttled = observed.kernel.and_then(|kernel| kernel.throttling.describe());
        let fact =
            throttled.map_or("CPU is at its limit".to_owned(), |throttled| format!("It was {throttled}"));
        cautions.push(demand_unknown(&fact));
    }
    let Some(level) = observed.cpu_percentile.filter(|_| observed.has_enough_samples()) else {
        return Request { millicores: None, basis: observed.too_few_samples(), cautions };
    };
    let is_of_samples = observed.kernel.is_none() && usage.cpu.is_some_and(|cpu| cpu.p95 == level);
    let rows = if is_of_samples { observed.rows() } else { format!("the 15 s means of {}", observed.rows()) };
    let (millicores, basis) = bounded(level, observed.factors, &rows, usage.cpu_at_limit, present);
    Request { millicores: Some(millicores), basis, cautions }
}

/// The request in millicores, and its basis. `level` is the chosen percentile of `rows`.
pub fn bounded(
    level: u64,
    factors: Factors,
    rows: &str,
    is_throttled: bool,
    present: &ContainerResources,
) -> (u64, String) {
    let (wanted, percentile) = (level.div_ceil(MILLICORE), format!("p{}", factors.cpu_percentile));
    let fact = format!("{percentile} is {}", Nanocores(level));
    let limit = present.limit(Metric::Cpu).map_or(u64::MAX, |limit| limit.div_ceil(MILLICORE));
    let kept = present.requests.cpu.filter(|_| is_throttled).map_or(0, |cpu| cpu.0.div_ceil(MILLICORE));
    match wanted.max(LEAST_MILLICORES) {
        least if kept > least.min(limit) => {
            (kept, format!("its present request, as it was throttled; {fact}"))
        }
        least if limit < least => (limit, format!("its limit, which no request may pass; {fact}")),
        least if least > wanted => (least, format!("the least that is advised; {fact}")),
        _ => (wanted, format!("{percentile} of {rows}, rounded up")),
    }
}

pub fn demand_unknown(fact: &str) -> String {
    format!("{fact}, so the demand is unknown. Raise the limit and record again.")
}

/// A program that works in bursts can be throttled in each of them while its mean stays far below its limit.
pub fn throttling_caution(
    millicores: u64,
    observed: &Observed<'_>,
    present: &ContainerResources,
) -> Option<String> {
    let (limit, request) = (present.limit(Metric::Cpu)?, present.requests.cpu?);
    let is_lowered = millicores < request.0 / MILLICORE;
    let is_unseen = observed.kernel.is_none() && !observed.usage.cpu_at_limit;
    (is_lowered && is_unseen && millicores >= limit / MILLICORE / 5).then(|| {
        format!(
            "Samples do not show throttling. If it works in bursts, its limit of {} may be holding it back.",
            Nanocores(limit)
        )
    })
}
