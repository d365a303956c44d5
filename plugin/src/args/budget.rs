//! The flags that set a budget.

use clap::ArgAction;
use clap::builder::BoolishValueParser;
use podmonitor_analysis::Key;
use podmonitor_analysis::budget::Budget;
use podmonitor_analysis::readings::{ByMetric, Metric};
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

    /// How far peak memory and CPU may rise above the baseline's: 10% for both, memory=10% for one, or
    /// memory=10%,cpu=80%. CPU is the CPU time of runs that completed, and else the p95
    #[arg(long, value_name = "PERCENT", value_parser = increase, value_delimiter = ',', requires = "Baseline")]
    max_increase: Vec<(Option<Metric>, u64)>,

    /// Let a rise pass that identical runs show too, and answer "cannot tell" for one that sampling could explain
    #[arg(long, value_name = "BOOL", requires = "max_increase", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(require_equals = true, default_value = "true", default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    ignore_noise: bool,

    /// Allow no OOM kill, also of an init container
    #[arg(long)]
    pub no_oom: bool,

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

fn increase(text: &str) -> Result<(Option<Metric>, u64), &'static str> {
    let (metric, percent) = match text.split_once('=') {
        None => (None, text),
        Some(("cpu", percent)) => (Some(Metric::Cpu), percent),
        Some(("memory", percent)) => (Some(Metric::Memory), percent),
        Some(_) => return Err("only cpu and memory can be named, as in memory=10%"),
    };
    let millionths = percent.strip_suffix('%').and_then(|number| quantity::decimal(number, 4).ok());
    Ok((metric, millionths.ok_or("write a percentage with its sign, such as 10%")?))
}

impl BudgetFlags {
    pub fn is_set(&self) -> bool {
        self.max_memory.is_some() || self.max_cpu.is_some() || !self.max_increase.is_empty() || self.no_oom
    }

    pub fn to_budget(&self, allow_missing_baseline: bool, incident_kills: Vec<Key>) -> Budget {
        let Self { max_memory, max_cpu, ignore_noise, no_oom, min_samples, .. } = *self;
        let given = |metric| self.max_increase.iter().rfind(|it| it.0 == metric).map(|it| it.1);
        let max_increase = ByMetric::from_fn(|metric| given(Some(metric)).or(given(None)));
        let max = ByMetric { cpu: max_cpu.map(|it| it.0), memory: max_memory.map(|it| it.0) };
        Budget {
            max,
            max_increase,
            ignore_noise,
            allow_missing_baseline,
            no_oom,
            incident_kills,
            min_samples,
        }
    }
}
