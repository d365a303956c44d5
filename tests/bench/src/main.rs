//! `pm-bench`: measures one group of figures, and prints them as JSON. `cargo xtask bench` provides what each
//! group needs, and the README says what the figures mean.
//!
//! As in the tests whose harness this uses, a run that cannot be measured panics.

#![expect(clippy::cast_precision_loss, reason = "no count or size here comes near 2^53")]

mod advise;
mod agent;
mod backtest;
mod crowd;
mod daemon_set;
mod endurance;
mod figure;
mod fleet;
mod footprint;
mod growth;
mod kernel_report;
mod loopback;
mod netdata;
mod operator;
mod peers;
mod process;
mod published;
mod report;
mod rescue;
mod scale;
mod simulated;
mod sizing;
mod startup;
mod top;
mod traces;
mod warnings;
mod why;

use std::path::PathBuf;

use clap::Parser;
use serde_json::Value;

use crate::figure::Figure;

#[derive(Parser)]
#[command(name = "pm-bench")]
enum Group {
    /// `kubectl pm report` beside pandas
    Report {
        plugin: PathBuf,
        /// One that has pandas
        python: PathBuf,
        gnu_time: PathBuf,
    },
    /// The same on six million kernel readings
    KernelReport { plugin: PathBuf, python: PathBuf, gnu_time: PathBuf },
    /// Leak warnings on real traces
    Warnings { traces: PathBuf },
    /// The advice beside KRR's and VPA's rules, on real traces
    Backtest { traces: PathBuf },
    /// The agent beside netdata, Prometheus and a bare loop
    Agent(agent::Tools),
    /// The same with five containers in each pod
    AgentDense(agent::Tools),
    /// The agent with 1,000 containers, and after 100,000
    Growth { agent: PathBuf },
    /// A simulation of 100 nodes. It leaves the cluster unfit for the other groups
    Fleet { agent: PathBuf },
    /// From `kubectl apply` to the first row
    Startup,
    /// One collector beside its peers
    Footprint { prometheus: PathBuf, collector_image: PathBuf },
    /// 100 collectors on the node
    Crowd { prometheus: PathBuf, operator: PathBuf },
    /// One collector through a million samples
    Endurance { collector: PathBuf },
    /// `kubectl pm why` among 1,000 pods
    Why { plugin: PathBuf },
    /// The advice beside KRR's and VPA's rules, each applied to ten real programs
    Sizing { prometheus: PathBuf },
    /// Growing programs, with and without rescue
    Rescue,
    /// `kubectl pm top` on 1,000 containers. It leaves the cluster unfit for the other groups
    Top { plugin: PathBuf },
    /// `kubectl pm advise -A` over 2,000 workloads
    Advise { plugin: PathBuf, gnu_time: PathBuf },
    /// The operator with up to 5,000 monitors. It leaves the cluster unfit for the other groups
    Scale { operator: PathBuf },
}

fn main() {
    let figures = match Group::parse() {
        Group::Report { plugin, python, gnu_time } => report::measure(&plugin, &python, &gnu_time),
        Group::KernelReport { plugin, python, gnu_time } => {
            kernel_report::measure(&plugin, &python, &gnu_time)
        }
        Group::Warnings { traces } => warnings::measure(&traces),
        Group::Backtest { traces } => backtest::measure(&traces),
        Group::Agent(tools) => agent::measure(&tools, 1),
        Group::AgentDense(tools) => {
            agent::measure(&tools, 5).into_iter().map(|it| it.with_suffix("_dense")).collect()
        }
        Group::Growth { agent } => growth::measure(&agent),
        Group::Fleet { agent } => fleet::measure(&agent),
        Group::Startup => startup::measure(),
        Group::Footprint { prometheus, collector_image } => footprint::measure(&prometheus, &collector_image),
        Group::Crowd { prometheus, operator } => crowd::measure(&prometheus, &operator),
        Group::Endurance { collector } => endurance::measure(&collector),
        Group::Why { plugin } => why::measure(&plugin),
        Group::Sizing { prometheus } => sizing::measure(&prometheus),
        Group::Rescue => rescue::measure(),
        Group::Top { plugin } => top::measure(&plugin),
        Group::Advise { plugin, gnu_time } => advise::measure(&plugin, &gnu_time),
        Group::Scale { operator } => scale::measure(&operator),
    };
    println!("{}", figures.iter().map(Figure::to_json).collect::<Value>());
}
