//! The project's own commands. They run cargo, kubectl and `tests/cluster/cluster`, and link no
//! Kubernetes crate, so that the first one starts quickly.

mod bench;
mod cluster;
mod compile;
mod conda;
mod debian;
mod demo;
mod dist;
mod figures;
mod generate;
mod images;
mod install;
mod last_release;
mod layer;
mod lint;
mod manifests;
mod oci;
mod packaging;
mod process;
mod progress;
mod reference;
mod rollout;
mod test;
mod up;
mod vm;
mod volumes;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cluster::Cluster;
use crate::compile::Profile;
use crate::workspace::{Workspace, files_in};

/// Builds, runs and tests PodMonitor.
///
/// The local cluster needs Linux and root. `CLUSTER_DIR` and `CLUSTER_PORT` choose another than the default.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start the local cluster, record a sample pod, and show a small shop's incidents, a rescue, and advice that is tried
    Demo,
    /// Check formatting, lints and drift, then run every test, on a cluster of its own
    Test {
        /// Run the long versions of the tests, and those of real programs
        #[arg(long)]
        soak: bool,
    },
    /// Measure the release build beside its peers, on a cluster of its own
    Bench(bench::Options),
    /// Start the local cluster with the operator and the agent, or bring a running one up to date
    Up(up::Options),
    /// Remove the local cluster, with all that is in it
    Down,
    /// Print the line that points a shell at the local cluster: eval "$(cargo xtask env)"
    Env,
    /// Build the image archives, without a container engine
    Images,
    /// Build the images, get them into your own cluster, apply the manifests and check the result
    Install(install::Options),
    /// Build the files of a release into target/dist
    Dist(dist::Options),
    /// Write the CRDs and the API reference from the Rust types, and the manifests from the chart
    Generate {
        /// Write nothing, and fail if a file is out of date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let workspace = &Workspace::locate()?;
    let print = |paths: Vec<PathBuf>| paths.iter().for_each(|path| println!("{}", path.display()));
    match task {
        Task::Demo => demo::run(workspace, &Cluster::from_env(workspace)?),
        Task::Test { soak } => test::run(workspace, soak),
        Task::Bench(options) => bench::run(workspace, &options),
        Task::Up(options) => {
            up::run(workspace, &Cluster::from_env(workspace)?, &options)?;
            eprintln!("\nThe cluster is up. To use it:  eval \"$(cargo xtask env)\"");
            Ok(())
        }
        Task::Down => Cluster::from_env(workspace)?.down(),
        Task::Env => Cluster::from_env(workspace)?.export_line().map(|line| println!("{line}")),
        Task::Images => images::build(workspace, Profile::Release).map(print),
        Task::Install(options) => install::run(workspace, &options),
        Task::Dist(options) => files_in(&dist::build(workspace, &options)?).map(print),
        Task::Generate { check: true } => generate::check(workspace),
        Task::Generate { check: false } => generate::write(workspace),
    }
}
