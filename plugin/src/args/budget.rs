//! The flags that set a budget.

use podmonitor_analysis::budget::{Budget, MaxIncrease};
use podmonitor_recording::{Bytes, Nanocores, quantity};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Budget, for each container")]
pub struct BudgetFlags {
    /// The highest peak of memory, such as 512Mi. An OOM kill at its own limit counts as a peak there
    #[arg(long, value_name = "QUANTITY", value_parser = memory)]
    max_memory: Option<Bytes>,

    /// The highest p95 of CPU, such as 500m or 2
    #[arg(long, value_name = "QUANTITY", value_parser = cpu)]
    max_cpu: Option<Nanocores>,

    /// How far CPU p95 and peak memory may rise above the baseline's, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "Baseline")]
    max_increase: Option<u64>,

    /// Let a rise under 10m or 8Mi pass, and answer "cannot tell" for one that the samples' scatter could explain
    #[arg(long, requires = "max_increase")]
    ignore_noise: bool,

    /// Allow no OOM kill, also of an init container
    #[arg(long)]
    no_oom: bool,

    /// With fewer samples, the answer is "cannot tell"
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    min_samples: usize,
}

fn memory(text: &str) -> Result<Bytes, String> {
    if text.ends_with('m') {
        return Err(format!("m means thousandths of a byte; write {}Mi", text.trim_end_matches('m')));
    }
    text.parse().map_err(|error| format!("it {error}; write one such as 512Mi or 2Gi"))
}

fn cpu(text: &str) -> Result<Nanocores, String> {
    if text.ends_with(['i', 'M', 'G']) {
        return Err("that is a unit of memory; write one such as 500m or 2".to_owned());
    }
    text.parse().map_err(|error| format!("it {error}; write one such as 500m or 2"))
}

fn percent(text: &str) -> Result<u64, &'static str> {
    let millionths = text.strip_suffix('%').and_then(|number| quantity::decimal(number, 4).ok());
    millionths.ok_or("write a percentage with its sign, such as 10%")
}

impl BudgetFlags {
    pub fn is_set(&self) -> bool {
        self.max_memory.is_some() || self.max_cpu.is_some() || self.max_increase.is_some() || self.no_oom
    }

    pub fn to_budget(&self, allow_missing_baseline: bool) -> Budget {
        let Self { max_memory, max_cpu, max_increase, ignore_noise, no_oom, min_samples } = *self;
        let max_increase =
            max_increase.map(|millionths| MaxIncrease { millionths, ignore_noise, allow_missing_baseline });
        Budget { max_memory, max_cpu, max_increase, no_oom, min_samples }
    }
}
