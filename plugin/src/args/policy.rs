//! The flags that shape advice.

use podmonitor_analysis::sizing::Policy;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Advice")]
pub struct PolicyFlags {
    /// The percentile of CPU that becomes the request, from 50 to 100
    #[arg(long, value_name = "NUMBER", default_value = "95", value_parser = percentile)]
    cpu_percentile: u8,

    /// Make both the memory request and the limit the peak plus this, such as 25% [default: by its history]
    #[arg(long, value_name = "PERCENT", value_parser = margin)]
    memory_margin: Option<u16>,

    /// Also lower memory limits, and set first ones. That can kill a program that sizes itself from its limit
    #[arg(long)]
    lower_limits: bool,
}

impl Default for PolicyFlags {
    fn default() -> Self {
        Self { cpu_percentile: Policy::default().cpu_percentile, memory_margin: None, lower_limits: false }
    }
}

impl PolicyFlags {
    pub fn policy(self) -> Policy {
        Policy {
            cpu_percentile: self.cpu_percentile,
            memory_margin_percent: self.memory_margin,
            lowers_limits: self.lower_limits,
            ..Policy::default()
        }
    }
}

fn percentile(text: &str) -> Result<u8, &'static str> {
    let number = text.trim_start_matches('p').parse().ok();
    number.filter(|it| (50..=100).contains(it)).ok_or("write a whole number from 50 to 100, such as 99")
}

fn margin(text: &str) -> Result<u16, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|it| *it <= 1000).ok_or("write a whole percentage from 0% to 1000%, such as 25%")
}
