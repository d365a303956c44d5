//! Every check and every test, the quickest to fail first.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::process::{self, Run};
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, generate, lint, up, vm};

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
    // This comes after the other installs, since only one apt-get can run at a time.
    let cluster = Cluster::private(workspace);
    let disk = cluster.as_ref().ok().map(vm::install);
    step("Running the unit tests", || cargo_test().run())?;

    // A machine that cannot run the cluster still runs the unit tests.
    let cluster = cluster?;
    step("Building the cluster tests", || cargo_test().args(["--no-run", "--test=*"]).run())?;
    disk.map_or(Ok(()), vm::Pending::wait)?;
    process::catch_interrupts()?;
    let outcome = on_cluster(workspace, &cluster, soak, cargo_test);
    if outcome.is_err()
        && let Err(error) = keep_logs(workspace, &cluster)
    {
        eprintln!("cannot keep the cluster's logs: {error:#}");
    }
    let removal = cluster.down();
    outcome.and(removal).inspect(|()| eprintln!("\nAll checks and tests passed."))
}

fn on_cluster(
    workspace: &Workspace,
    cluster: &Cluster,
    soak: bool,
    cargo_test: impl Fn() -> Command,
) -> Result<()> {
    let run_suite = |suite: &str, threads: u8| {
        let mut cargo = cargo_test();
        cargo.args(["--test", suite, "--", &format!("--test-threads={threads}")]);
        cluster.export_to(&mut cargo);
        step(&format!("Running the {suite} tests"), || cargo.run())
    };
    let options = up::Options { metrics_resolution: 2, release: false, s3: true, vm: true };
    let boot = up::start(workspace, cluster, &options)?;
    run_suite("e2e", 8)?;
    if soak {
        run_suite("soak", 2)?;
    }
    // The VM joins only now, because an emulated kubelet takes a third of a core even when idle.
    boot.map_or(Ok(()), |boot| vm::join(cluster, boot))?;
    run_suite("agent", 4)?;
    // The last two suites stop parts of the cluster that all tests share.
    run_suite("agent-faults", 1)?;
    vm::remove(cluster)?;
    run_suite("disruptive", 1)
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
