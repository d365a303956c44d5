//! The benchmarks: provides what each group needs, runs `pm-bench` for it, and gathers the figures.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::compile::{self, Profile};
use crate::process::{self, Run};
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, figures, images, up};

const PANDAS: &str = "pandas==2.3.3";

#[derive(clap::Args)]
pub struct Options {
    /// Also write the figures to this file, as one JSON object
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run only these groups
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<Group>,
    /// A folder of real usage traces, as tests/bench/README.md describes. The groups `warnings` and `backtest` run only with it
    #[arg(long, value_name = "DIR")]
    traces: Option<PathBuf>,
}

// The groups run in this order, one at a time, because a busy machine would disturb the timings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Group {
    /// `kubectl pm report` beside pandas
    Report,
    /// The same on six million kernel readings
    KernelReport,
    /// Leak warnings on real traces
    Warnings,
    /// The advice beside KRR's and VPA's rules, on real traces
    Backtest,
    /// The agent among 100 containers, beside netdata, Prometheus and a bare loop
    Agent,
    /// The same with five containers in each pod
    AgentDense,
    /// The agent with 1,000 containers, and after 100,000 came and went
    Growth,
    /// From `kubectl apply` to the first row
    Startup,
    /// One collector beside Prometheus and `kubectl top`
    Footprint,
    /// 100 collectors on the node
    Crowd,
    /// One collector through a million samples
    Endurance,
    /// `kubectl pm why` among 1,000 pods
    Why,
    /// The advice beside KRR's and VPA's rules, each applied to ten real programs
    Sizing,
    /// Growing programs, with and without rescue
    Rescue,
    /// `kubectl pm top` on 1,000 containers
    Top,
    /// `kubectl pm advise -A` over 2,000 workloads
    Advise,
    /// The operator with up to 5,000 monitors
    Scale,
    /// A simulation of 100 nodes with 10,000 pods
    Fleet,
}

impl Group {
    fn needs_cluster(self) -> bool {
        !matches!(self, Self::Report | Self::KernelReport | Self::Warnings | Self::Backtest | Self::Endurance)
    }

    /// A new cluster takes less time than deleting the thousands of objects that these leave.
    fn fills_cluster(self) -> bool {
        matches!(self, Self::Growth | Self::Top | Self::Advise | Self::Scale | Self::Fleet)
    }

    /// Builds and installs what the group needs, and returns the arguments that name it to `pm-bench`.
    fn provide(self, workspace: &Workspace, options: &Options) -> Result<Vec<PathBuf>> {
        let program = |name| anyhow::Ok(compile::static_programs(workspace, Profile::Release)?.join(name));
        let plugin = || compile::static_plugin(workspace, Profile::Release);
        let debian = |name| debian::program(workspace, name);
        Ok(match self {
            Self::Report | Self::KernelReport => {
                vec![plugin()?, python_with_pandas(workspace)?, debian("time")?]
            }
            Self::Warnings | Self::Backtest => {
                vec![options.traces.clone().context("the groups warnings and backtest need --traces DIR")?]
            }
            Self::Agent | Self::AgentDense => vec![
                program("pm-agent")?,
                images::archive(workspace, "agent"),
                debian("prometheus")?,
                debian::unpack(workspace, "netdata-core")?,
                debian::unpack(workspace, "libuv1")?,
            ],
            Self::Growth | Self::Fleet => vec![program("pm-agent")?],
            Self::Startup | Self::Rescue => vec![],
            Self::Footprint => vec![debian("prometheus")?, images::archive(workspace, "collector")],
            Self::Crowd => vec![debian("prometheus")?, program("pm-operator")?],
            Self::Endurance => vec![program("pm-collector")?],
            Self::Why | Self::Top => vec![plugin()?],
            Self::Sizing => vec![debian("prometheus")?],
            Self::Advise => vec![plugin()?, debian("time")?],
            Self::Scale => vec![program("pm-operator")?],
        })
    }
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let is_chosen = |group: &&Group| {
        let can_run = ![Group::Warnings, Group::Backtest].contains(group) || options.traces.is_some();
        (options.only.is_empty() && can_run) || options.only.contains(group)
    };
    let groups: Vec<_> = Group::value_variants().iter().filter(is_chosen).collect();
    let needs_cluster = groups.iter().any(|group| group.needs_cluster());
    let cluster = needs_cluster.then(|| Cluster::private(workspace)).transpose()?;
    // The file is created now, so that a bad path fails before the run and not after it.
    let create = |path: &PathBuf| File::create(path).context(format!("cannot write {}", path.display()));
    let json = options.json.as_ref().map(create).transpose()?;
    compile::programs(workspace, "--bins")?;
    let args = groups.iter().map(|group| group.provide(workspace, options)).collect::<Result<Vec<_>>>()?;

    process::catch_interrupts()?;
    let mut figures = Vec::new();
    let outcome = groups.into_iter().zip(args).try_for_each(|(group, args)| {
        figures.extend(measure(workspace, cluster.as_ref(), *group, &args)?);
        cluster.as_ref().filter(|_| group.fills_cluster()).map_or(Ok(()), Cluster::down)
    });
    let removal = cluster.as_ref().map_or(Ok(()), Cluster::down);
    // The figures are printed even after a failure, because the groups before it took minutes.
    print!("{}", figures::table(&figures));
    json.map_or(Ok(()), |file| serde_json::to_writer_pretty(file, &figures::by_key(&figures)))?;
    outcome.and(removal)
}

fn measure(
    workspace: &Workspace,
    cluster: Option<&Cluster>,
    group: Group,
    args: &[PathBuf],
) -> Result<Vec<Value>> {
    if let Some(cluster) = cluster.filter(|cluster| group.needs_cluster() && !cluster.is_up()) {
        let options = up::Options { metrics_resolution: 15, release: true, s3: false, vm: false };
        up::run(workspace, cluster, &options)?;
    }
    let name = group.to_possible_value().context("a group has no name")?.get_name().to_owned();
    let output = workspace.target.join(format!("bench/{name}.json"));
    fs::create_dir_all(workspace.target.join("bench"))?;
    let mut bench = Command::new(workspace.programs().join("pm-bench"));
    bench.arg(&name).args(args).stdout(File::create(&output)?);
    cluster.inspect(|cluster| cluster.export_to(&mut bench));
    step(&format!("Measuring {name}"), || bench.run())?;
    Ok(serde_json::from_slice(&fs::read(output)?)?)
}

/// Installs pandas into a virtual environment under `target/`, so the machine stays as it is.
fn python_with_pandas(workspace: &Workspace) -> Result<PathBuf> {
    let folder = workspace.target.join("python");
    let python = folder.join("bin/python");
    if !Command::new(&python).args(["-c", "import pandas"]).succeeds() {
        let title = format!("Installing {PANDAS} with pip into {}", workspace.relative(&folder).display());
        step(&title, || {
            let created = Command::new("python3").args(["-m", "venv"]).arg(&folder).read();
            created.context("this needs Python 3 with venv; on Debian, the package python3-venv")?;
            Command::new(&python).args(["-m", "pip", "install", PANDAS]).read()
        })?;
    }
    Ok(python)
}
