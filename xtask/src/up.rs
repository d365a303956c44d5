//! Starts the local cluster with the operator and the agent, or updates a running one to the current build.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};

use crate::cluster::Cluster;
use crate::compile::{self, COMPONENTS, Profile};
use crate::process::Run;
use crate::progress::{beside, step};
use crate::workspace::Workspace;
use crate::{images, manifests, rollout, vm, volumes};

/// metrics-server refuses a resolution close to its 10 s timeout. This is what its manifests set.
const UPSTREAM_RESOLUTION: u16 = 15;

#[derive(clap::Args)]
pub struct Options {
    /// The time between the metrics server's scrapes
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = seconds)]
    pub metrics_resolution: u16,
    /// Build the images as `images` does, which takes minutes longer
    #[arg(long)]
    pub release: bool,
    /// Also start an S3 server, with the bucket `recordings` and the Secret `s3` in `default`
    #[arg(long)]
    pub s3: bool,
    /// Also boot a second node, `vm`, with cgroup v2 and systemd
    #[arg(long)]
    pub vm: bool,
}

fn seconds(text: &str) -> Result<u16> {
    let seconds = text.strip_suffix('s').and_then(|number| number.parse().ok());
    seconds.filter(|seconds| (1..=3600).contains(seconds)).context("write whole seconds, from 1s to 3600s")
}

pub fn run(workspace: &Workspace, cluster: &Cluster, options: &Options) -> Result<()> {
    // This comes before compiling, so that a machine that cannot run the cluster fails at once.
    cluster.script("install").run()?;
    beside(
        || if options.vm { vm::install(cluster) } else { Ok(()) },
        || compile::programs(workspace, "--bins"),
    )?;
    images::build(workspace, if options.release { Profile::Release } else { Profile::Quick })?;
    deploy(workspace, cluster, options)?;
    if options.vm {
        vm::boot(cluster)?;
        vm::join(cluster)?;
    }
    Ok(())
}

/// Brings the first node up to date with what was last built.
pub fn deploy(workspace: &Workspace, cluster: &Cluster, options: &Options) -> Result<()> {
    if !cluster.is_up() {
        step(&format!("Starting Kubernetes in {}", cluster.dir.display()), || cluster.script("up").run())?;
    }
    start_metrics(workspace, cluster, options.metrics_resolution)?;
    let s3 = || if options.s3 { step("Starting the S3 server", || cluster.s3("up").run()) } else { Ok(()) };
    beside(s3, || start_components(workspace, cluster))
}

fn start_components(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    step("Providing volumes", || volumes::provide(cluster))?;
    step("Loading the images", || {
        COMPONENTS
            .iter()
            .try_for_each(|name| cluster.script("load").arg(images::archive(workspace, name)).run())
    })?;
    // This must end before any pod restarts to get a new image.
    if cluster.vm("status").succeeds() {
        step("Copying the images to the VM", || cluster.vm("load").run())?;
    }
    let kubectl = |args: &[&str]| cluster.kubectl(args);
    let render = |folder| kubectl(&["kustomize"]).arg(workspace.root.join(folder)).read();
    rollout::operator(&kubectl, &render(manifests::OPERATOR)?)?;
    // A second node is slow.
    rollout::agent(&kubectl, &render(manifests::AGENT_WITH_RESCUE)?, Some("node"))
}

/// A real metrics-server to run in place of the test metrics server.
pub fn metrics_server_override() -> Option<PathBuf> {
    path::absolute(env::var_os("METRICS_SERVER_BIN")?).ok()
}

fn start_metrics(workspace: &Workspace, cluster: &Cluster, mut resolution: u16) -> Result<()> {
    let mut metrics = cluster.script("metrics");
    let name = if let Some(binary) = metrics_server_override() {
        resolution = resolution.max(UPSTREAM_RESOLUTION);
        metrics.arg(&binary).arg("--kubelet-preferred-address-types=InternalIP");
        for flag in ["--authentication-kubeconfig", "--authorization-kubeconfig"] {
            metrics.arg(flag).arg(cluster.kubeconfig());
        }
        binary.display().to_string()
    } else {
        metrics.arg(workspace.programs().join("test-metrics-server"));
        "the test metrics server".to_owned()
    };
    metrics.arg(format!("--metric-resolution={resolution}s"));
    step(&format!("Starting {name}, with a scrape every {resolution}s"), || metrics.run())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resolution_is_whole_seconds_with_the_unit() {
        assert_eq!(["15s", "15", "0s", "1.5s"].map(|text| seconds(text).ok()), [Some(15), None, None, None]);
    }
}
