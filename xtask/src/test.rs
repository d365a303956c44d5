//! Every check and every test, the quickest to fail first.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::process::{self, Run};
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, generate, lint, up};

/// The test binaries that need a cluster, and how many of each one's tests run at once.
/// The disruptive ones stop parts of the cluster that all share.
const SUITES: [(&str, u8); 2] = [("e2e", 8), ("disruptive", 1)];

pub fn run(workspace: &Workspace, soak: bool) -> Result<()> {
    // Always the whole workspace, so that features resolve alike and nothing is compiled twice.
    let cargo_test = || {
        let mut cargo = workspace.cargo();
        cargo.args(["test", "--workspace"]).envs(soak.then_some(("PODMONITOR_SOAK", "1")));
        cargo
    };
    lint::format(workspace)?;
    lint::shellcheck(workspace)?;
    lint::workflows(workspace)?;
    lint::dependencies(workspace)?;
    lint::clippy(workspace)?;
    generate::check(workspace)?;
    debian::install_chromium()?;
    debian::unpack(workspace, "prometheus")?;
    debian::unpack(workspace, "docker-registry")?;
    debian::install_skopeo()?;
    step("Running the unit tests", || cargo_test().run())?;

    let cluster = Cluster::private(workspace)?;
    step("Building the cluster tests", || cargo_test().args(["--no-run", "--test=*"]).run())?;
    process::catch_interrupts()?;
    let outcome = on_cluster(workspace, &cluster, cargo_test);
    if outcome.is_err()
        && let Err(error) = keep_logs(workspace, &cluster)
    {
        eprintln!("cannot keep the cluster's logs: {error:#}");
    }
    let removal = cluster.down();
    outcome.and(removal).inspect(|()| eprintln!("\nAll checks and tests passed."))
}

fn on_cluster(workspace: &Workspace, cluster: &Cluster, cargo_test: impl Fn() -> Command) -> Result<()> {
    up::run(workspace, cluster, &up::Options { metrics_resolution: 2, release: false, s3: true })?;
    for (suite, threads) in SUITES {
        let mut cargo = cargo_test();
        cargo.args(["--test", suite, "--", &format!("--test-threads={threads}")]);
        cluster.export_to(&mut cargo);
        step(&format!("Running the {suite} tests"), || cargo.run())?;
    }
    Ok(())
}

fn keep_logs(workspace: &Workspace, cluster: &Cluster) -> Result<()> {
    if !cluster.dir.exists() {
        return Ok(());
    }
    let kept = workspace.target.join("cluster-logs");
    if kept.exists() {
        fs::remove_dir_all(&kept)?;
    }
    fs::create_dir_all(&kept)?;
    // The components' logs, and those of the pods that are left, the operator among them.
    let logs = ["log", "root/var/log/pods"].map(|folder| cluster.dir.join(folder));
    Command::new("cp").arg("-R").args(logs.iter().filter(|folder| folder.exists())).arg(&kept).read()?;
    eprintln!("The cluster's logs are in {}", workspace.relative(&kept).display());
    Ok(())
}
