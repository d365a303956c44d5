//! Every check and every test, the quickest to fail first.

use std::fs;
use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow};

use crate::cluster::Cluster;
use crate::process::{self, Run};
use crate::progress::step;
use crate::workspace::Workspace;
use crate::{debian, generate, last_release, lint, packaging, up, vm};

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
    debian::unpack(workspace, "tinyproxy-bin")?;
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
    let clusters = [cluster, Cluster::private(workspace)?];
    let outcome = on_clusters(workspace, &clusters, soak, cargo_test);
    if outcome.is_err()
        && let Err(error) = keep_logs(workspace, &clusters)
    {
        eprintln!("cannot keep the clusters' logs: {error:#}");
    }
    let [first, second] = clusters.each_ref().map(Cluster::down);
    outcome.and(first).and(second)?;
    packaging::check(workspace).inspect(|()| eprintln!("\nAll checks and tests passed."))
}

fn on_clusters(
    workspace: &Workspace,
    [cluster, spare]: &[Cluster; 2],
    soak: bool,
    cargo_test: impl Fn() -> Command,
) -> Result<()> {
    let suite = |cluster: &Cluster, name: &str, threads: u8| {
        let mut cargo = cargo_test();
        cargo.args(["--test", name, "--", &format!("--test-threads={threads}")]);
        cluster.export_to(&mut cargo);
        cargo
    };
    let run_suite = |name: &str, threads| {
        step(&format!("Running the {name} tests"), || suite(cluster, name, threads).run())
    };
    let options = |vm| up::Options { metrics_resolution: 2, release: false, s3: true, vm };
    let boot = up::start(workspace, cluster, &options(true))?;
    run_suite("e2e", 8)?;
    if soak {
        run_suite("soak", 3)?;
    }
    // The VM joins only now, because an emulated kubelet takes a third of a core even when idle.
    // Nothing runs beside its tests: short of CPU, its container runtime misses its own deadlines.
    boot.map_or(Ok(()), |boot| vm::join(cluster, boot))?;
    run_suite("agent", 5)?;
    // The disruptive tests stop what a whole cluster shares, and mostly wait. So they have a cluster of their own.
    up::run(workspace, spare, &options(false))?;
    // One runs alone. It must miss no sample while it compresses, so it needs CPU to spare.
    let alone = "backups::a_full_recording";
    step("Running the full backup's test", || suite(spare, "disruptive", 1).arg(alone).run())?;
    let mut disruptive = suite(spare, "disruptive", 1);
    let disruptive = thread::spawn(move || disruptive.args(["--skip", alone]).read());
    let outcome = run_suite("agent-faults", 1).and_then(|()| run_suite("node-death", 1));
    let disrupted = step("Waiting for the disruptive tests", || {
        disruptive.join().map_err(|_| anyhow!("their thread panicked"))?
    });
    match &disrupted {
        Ok(output) => print!("{output}"),
        Err(error) if outcome.is_err() => eprintln!("error: {error:#}"),
        Err(_) => {}
    }
    outcome.and(disrupted)?;
    if soak {
        last_release::build(workspace)?;
        step("Running the upgrade test", || suite(spare, "upgrade", 1).run())?;
    }
    Ok(())
}

fn keep_logs(workspace: &Workspace, clusters: &[Cluster]) -> Result<()> {
    let kept = workspace.target.join("cluster-logs");
    if kept.exists() {
        fs::remove_dir_all(&kept)?;
    }
    for (name, cluster) in ["first", "disruptive"].iter().zip(clusters).filter(|(_, it)| it.dir.exists()) {
        let folder = kept.join(name);
        fs::create_dir_all(&folder)?;
        // The components' logs, and those of the pods that are left, the operator among them.
        let logs = ["log", "root/var/log/pods"].map(|part| cluster.dir.join(part));
        Command::new("cp").arg("-R").args(logs.iter().filter(|part| part.exists())).arg(&folder).read()?;
        eprintln!("A cluster's logs are in {}", workspace.relative(&folder).display());
    }
    Ok(())
}
