//! What a container's requests should be. The factors are Robusta KRR's, with its OOM option on.

use podmonitor_recording::{Bytes, Nanocores};
use serde::Serialize;

use super::Container;
use super::allowance::Allowance;
use super::ending::Ending;
use super::usage::Usage;
use crate::metric::Metric;
use crate::wording::count;

const FEWEST_SAMPLES: usize = 20;
const PEAK_PERCENT: u128 = 115;
const KILL_PERCENT: u128 = 125;
const LEAST_MILLICORES: u64 = 10;
const LEAST_MEBIBYTES: u128 = 16;
const MILLICORE: u64 = 1_000_000;
const DAY_SECONDS: f64 = 86_400.0;

#[derive(Debug, Default, Serialize)]
pub struct Advice {
    pub cpu_request: Option<String>,
    pub memory_request: Option<String>,
    pub memory_limit: Option<String>,
    /// The container was killed, so it needs at least this much, and perhaps more.
    pub memory_is_lower_bound: bool,
    /// How each value was reached, or why there is none.
    pub cpu_basis: String,
    pub memory_basis: String,
    pub cautions: Vec<String>,
}

impl Advice {
    pub fn new(usage: &Usage, allowance: &Allowance, endings: &[Ending], covered_seconds: f64) -> Self {
        let mut advice = Self::default();
        advice.add_cpu(usage, allowance.limit(Metric::Cpu));
        advice.add_memory(usage, endings, allowance.pod_limits.memory);
        if covered_seconds < DAY_SECONDS && advice.has_values() {
            advice.cautions.push("Under a day of data: a daily peak may be missing.".to_owned());
        }
        advice
    }

    /// For containers of one name in several pods, which share one template.
    pub fn largest(all: &[&Container<'_>]) -> Self {
        let cpu = |c: &Container<'_>| c.advice.cpu_request.as_ref()?.parse::<Nanocores>().ok();
        let memory = |c: &Container<'_>| c.advice.memory_request.as_ref()?.parse::<Bytes>().ok();
        // No figure from the other pods is known to be enough for a sudden allocation.
        let is_sudden = |c: &Container<'_>| sudden_kill(&c.usage, &c.terminations).is_some();
        let by_cpu = all.iter().max_by_key(|c| (cpu(c), c.usage.samples));
        let by_memory = all.iter().max_by_key(|c| (is_sudden(c), memory(c), c.usage.samples));
        let (Some(by_cpu), Some(by_memory)) = (by_cpu, by_memory) else { return Self::default() };
        let mut cautions = Vec::new();
        for caution in all.iter().flat_map(|c| &c.advice.cautions) {
            if !cautions.contains(caution) {
                cautions.push(caution.clone());
            }
        }
        let highest = all.iter().filter_map(|c| Some((c.peak_memory()?, &c.key.pod))).max();
        if let Some((peak, pod)) = highest.filter(|(peak, _)| memory(by_memory).is_some_and(|it| it < *peak))
        {
            cautions.push(format!("Pod {pod} reached {peak}, with too few samples for advice."));
        }
        let has_memory = by_memory.advice.memory_request.is_some();
        Self {
            cpu_request: by_cpu.advice.cpu_request.clone(),
            memory_request: by_memory.advice.memory_request.clone(),
            memory_limit: by_memory.advice.memory_limit.clone(),
            memory_is_lower_bound: has_memory && all.iter().any(|c| c.advice.memory_is_lower_bound),
            cpu_basis: format!("{} (pod {})", by_cpu.advice.cpu_basis, by_cpu.key.pod),
            memory_basis: format!("{} (pod {})", by_memory.advice.memory_basis, by_memory.key.pod),
            cautions,
        }
    }

    pub fn has_values(&self) -> bool {
        self.cpu_request.is_some() || self.memory_request.is_some()
    }

    fn add_cpu(&mut self, usage: &Usage, limit: Option<u64>) {
        if usage.cpu_at_limit {
            let caution = "CPU is at its limit, so the demand is unknown. Raise the limit and record again.";
            self.cautions.push(caution.to_owned());
        }
        let Some(cpu) = usage.cpu.filter(|_| usage.samples >= FEWEST_SAMPLES) else {
            self.cpu_basis = too_few(usage);
            return;
        };
        let wanted = cpu.p95.div_ceil(MILLICORE);
        let request =
            wanted.max(LEAST_MILLICORES).min(limit.map_or(u64::MAX, |limit| limit.div_ceil(MILLICORE)));
        self.cpu_request = Some(format!("{request}m"));
        self.cpu_basis = match Nanocores(cpu.p95) {
            p95 if request < wanted.max(LEAST_MILLICORES) => {
                format!("its limit, which no request may pass; p95 is {p95}")
            }
            p95 if request > wanted => format!("the least that is advised; p95 is {p95}"),
            _ => format!("p95 of {}, rounded up", count(usage.samples, "sample")),
        };
    }

    fn add_memory(&mut self, usage: &Usage, endings: &[Ending], pod_limit: Option<Bytes>) {
        let was_killed = endings.iter().any(|ending| ending.oom_killed);
        if sudden_kill(usage, endings).is_some() {
            "a sudden allocation, of unknown size. Run it once with a far higher limit, or find the allocation"
                .clone_into(&mut self.memory_basis);
            return;
        }
        let peak =
            usage.memory.map(|memory| memory.max).filter(|_| was_killed || usage.samples >= FEWEST_SAMPLES);
        let by_peak =
            peak.map(|peak| (u128::from(peak) * PEAK_PERCENT, format!("the peak of {} × 1.15", Bytes(peak))));
        let by_kill = highest_kill(endings).map(|(limit, _)| {
            (u128::from(limit.0) * KILL_PERCENT, format!("the limit of {limit} at the OOM kill × 1.25"))
        });
        let Some((hundredths, basis)) = by_peak.max(by_kill) else {
            self.memory_basis = too_few(usage);
            return;
        };
        let wanted = hundredths.div_ceil(100 << 20);
        let advised = wanted.max(LEAST_MEBIBYTES);
        self.memory_request = Some(format!("{advised}Mi"));
        self.memory_limit.clone_from(&self.memory_request);
        self.memory_is_lower_bound = was_killed;
        let floor = if advised > wanted { "the least that is advised, which is more than " } else { "" };
        self.memory_basis = format!("{}{floor}{basis}", if was_killed { "a lower bound: " } else { "" });
        if let Some(limit) = pod_limit.filter(|limit| u128::from(limit.0) < advised << 20) {
            self.cautions.push(format!("Raise the pod's own memory limit of {limit} with it."));
        }
        if !was_killed && endings.iter().any(Ending::is_suspect) {
            self.cautions.push("It was killed, possibly for memory, so it may need more.".to_owned());
        }
    }
}

/// An OOM kill that no sample saw coming. The limit says next to nothing about what was wanted then.
pub fn sudden_kill<'a>(usage: &Usage, endings: &'a [Ending]) -> Option<&'a Ending> {
    let (limit, kill) = highest_kill(endings)?;
    usage.memory.is_none_or(|memory| memory.max < limit.0.div_ceil(2)).then_some(kill)
}

fn highest_kill(endings: &[Ending]) -> Option<(Bytes, &Ending)> {
    let kills = endings.iter().filter(|ending| ending.oom_killed);
    kills.filter_map(|kill| Some((kill.memory_limit_bytes?, kill))).max_by_key(|(limit, _)| *limit)
}

fn too_few(usage: &Usage) -> String {
    format!("{}, and advice takes {FEWEST_SAMPLES}", count(usage.samples, "sample"))
}
