//! The flags of `advise`.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podmonitor_analysis::sizing::Policy;
use podmonitor_api::duration;
use podmonitor_recording::ObjectName;

use crate::args::moment;
use crate::args::overrides::Override;
use crate::args::policy::PolicyFlags;
use crate::args::source::Source;
use crate::args::subject::{self, Subject};

#[derive(Debug, Default, clap::Args)]
pub struct Options {
    /// deployment/NAME, statefulset/NAME, daemonset/NAME, job/NAME, cronjob/NAME, or a pod without a controller [default: all]
    #[arg(value_name = "KIND/NAME", value_parser = subject::parse, conflicts_with_all = ["all_namespaces", "selector"])]
    subject: Option<Subject>,

    /// In every namespace
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,

    /// Only the workloads that have these labels, or whose pods have
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = subject::selector)]
    pub(super) selector: Option<LabelSelector>,

    /// Read a recording, or a .yaml or .json file of saved workloads and profiles, and not the cluster; may be repeated
    #[arg(long, value_name = "SOURCE", conflicts_with = "all_namespaces")]
    pub(super) from: Vec<Source>,

    /// The answer's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    pub(super) output: Format,

    /// The order of the workloads
    #[arg(long, value_enum, value_name = "KEY", default_value_t)]
    pub(super) sort_by: Order,

    /// Exit with 1 if there is any of this
    #[arg(long, value_enum, value_name = "KIND", value_delimiter = ',')]
    pub(super) fail_on: Vec<Finding>,

    /// Put the advice into these YAML files or folders, and print the diff
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["output", "fail_on"])]
    pub(super) write: Vec<PathBuf>,

    /// With --write, only print the diff
    #[arg(long, requires = "write")]
    pub(super) dry_run: bool,

    #[command(flatten)]
    pub(super) advice: AdviceFlags,

    /// What one core costs a month
    #[arg(help_heading = "Advice", long, value_name = "AMOUNT", value_parser = price)]
    cpu_price: Option<f64>,

    /// What one GiB of memory costs a month
    #[arg(long, value_name = "AMOUNT", value_parser = price)]
    memory_price: Option<f64>,
}

/// What decides the new values, for `try` too.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Advice")]
pub struct AdviceFlags {
    /// Only from this day on, such as 7d or 2026-12-25. A profile holds 14 whole days, in UTC
    #[arg(long, value_name = "TIME", value_parser = moment::parse)]
    pub(super) since: Option<Timestamp>,

    /// Lower nothing before a workload was seen for this long, or a Job for three runs. 0s lowers at once
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration::parse)]
    min_history: Duration,

    /// To try or write a value of your own, such as app.limits.memory=512Mi; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    pub(super) set: Vec<Override>,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Default for AdviceFlags {
    fn default() -> Self {
        Self {
            since: None,
            min_history: Duration::from_hours(24),
            set: Vec::new(),
            policy: PolicyFlags::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
    /// One page that needs no network
    Html,
    /// Strategic merge patches with the values that are safe now, for kustomize or `kubectl patch`
    Patch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// The most at risk, and then those that free most
    #[default]
    Risk,
    /// What they free, by the prices or else with a core as 4 GiB
    Freed,
    /// The CPU that they free
    Cpu,
    /// The memory that they free
    Memory,
    Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Finding {
    /// A death since a change, a leak, an OOM kill, throttling, or a request or limit that is too low
    Risk,
    /// A request that can be lowered now
    Waste,
}

impl Options {
    pub fn of(workload: ObjectName, advice: AdviceFlags) -> Self {
        Self { subject: Some(Subject::Workload(workload)), advice, ..Self::default() }
    }

    pub(super) fn policy(&self) -> Policy {
        Policy { min_history: self.advice.min_history, ..self.advice.policy.policy() }
    }

    /// For a core and for a GiB.
    pub(super) fn prices(&self) -> Option<[f64; 2]> {
        self.cpu_price
            .or(self.memory_price)
            .map(|_| [self.cpu_price, self.memory_price].map(Option::unwrap_or_default))
    }

    pub(super) fn named(&self) -> Option<ObjectName> {
        self.subject.as_ref().map(|subject| match subject {
            Subject::Pod(name) => ObjectName::new("v1", "Pod", name),
            Subject::Workload(workload) => workload.clone(),
        })
    }
}

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.parse().ok().filter(|price| (0.0..1e12).contains(price));
    price.ok_or("write a plain number, such as 25 or 3.5")
}
