//! Every check and every test. What only waits runs beside what computes.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::compile::{self, Profile};
use crate::process::{self, Run};
use crate::progress::{self, beside, step};
use crate::workspace::Workspace;
use crate::{debian, generate, images, last_release, lint, packaging, up, vm};

/// It must miss no sample while it compresses, so it needs CPU to spare.
const FULL_BACKUP: &str = "backups::a_full_recording";
/// The first cluster is done sooner than the second, and takes these over once its VM is gone.
const OUTAGES: &str = "outages::";
const OPTIONS: up::Options = up::Options { metrics_resolution: 2, release: false, s3: true, vm: false };

struct Tests<'a> {
    workspace: &'a Workspace,
    soak: bool,
}

pub fn run(workspace: &Workspace, soak: bool) -> Result<()> {
    let outcome = Tests { workspace: &workspace.with_clippy(), soak }.all();
    progress::print_durations();
    outcome.inspect(|()| eprintln!("\nAll checks and tests passed."))
}

impl Tests<'_> {
    fn all(&self) -> Result<()> {
        let workspace = self.workspace;
        lint::format(workspace)?;
        let cluster = Cluster::private(workspace);
        // --all-targets leaves out the cluster tests, which are marked `test = false`, and overrides --test.
        let build = |targets| self.cargo("build").arg(targets).run();
        beside(
            || install_and_lint(workspace, cluster.as_ref().ok()),
            || {
                step("Building all, with clippy", || {
                    ["--all-targets", "--test=*"].into_iter().try_for_each(build)
                })
            },
        )?;
        generate::check(workspace)?;
        let unit_tests = || step("Running the unit tests", || self.cargo("test").run());
        // A machine that cannot run the cluster still runs the unit tests.
        let clusters = [cluster.or_else(|error| unit_tests().and(Err(error)))?, Cluster::private(workspace)?];
        self.run(&clusters[0], "chart", 2)?;
        images::build(workspace, Profile::Quick)?;

        process::catch_interrupts()?;
        let start = || up::deploy(workspace, &clusters[0], &OPTIONS);
        let outcome = beside(start, unit_tests).and_then(|()| self.on_clusters(&clusters));
        if outcome.is_err()
            && let Err(error) = keep_logs(workspace, &clusters)
        {
            eprintln!("cannot keep the clusters' logs: {error:#}");
        }
        let [first, second] = clusters.each_ref().map(Cluster::down);
        outcome.and(first).and(second)
    }

    fn on_clusters(&self, [cluster, spare]: &[Cluster; 2]) -> Result<()> {
        let workspace = self.workspace;
        // Nothing compiles beside these. Short of CPU, pods start too slowly and the operator loses its lease.
        beside(|| vm::boot(cluster), || self.run(cluster, "e2e", 8))?;
        if self.soak {
            self.run(cluster, "soak", 3)?;
        }
        // The VM joins only now, because an emulated kubelet takes a third of a core even when idle.
        // Short of CPU, its container runtime misses its own deadlines, so the release's plugin is built with what is left.
        vm::join(cluster)?;
        beside(|| packaging::check(&workspace.when_idle()), || self.run(cluster, "agent", 5))?;
        // The disruptive tests stop what a whole cluster shares, and mostly wait. So they have a cluster of their own.
        up::deploy(workspace, spare, &OPTIONS)?;
        let disruptive = |cluster, title: &str, filter: &[&str]| {
            step(title, || {
                self.suite(cluster, "disruptive", 1).args(filter).read().map(|output| print!("{output}"))
            })
        };
        disruptive(spare, "Running the full backup's test", &[FULL_BACKUP])?;
        beside(
            || disruptive(spare, "Running the disruptive tests", &["--skip", FULL_BACKUP, "--skip", OUTAGES]),
            || {
                self.run(cluster, "agent-faults", 1)?;
                self.run(cluster, "node-death", 1)?;
                disruptive(cluster, "Running the outages' tests", &[OUTAGES])
            },
        )?;
        if self.soak {
            last_release::build(workspace)?;
            self.run(spare, "upgrade", 1)?;
        }
        Ok(())
    }

    /// Always the whole workspace, so that features resolve alike and nothing is compiled twice.
    fn cargo(&self, command: &str) -> Command {
        let mut cargo = compile::for_this_machine(self.workspace, command);
        cargo.envs(self.soak.then_some(("PODMONITOR_SOAK", "1")));
        cargo
    }

    fn suite(&self, cluster: &Cluster, name: &str, threads: u8) -> Command {
        let mut cargo = self.cargo("test");
        cargo.args(["--test", name, "--", &format!("--test-threads={threads}")]);
        cluster.export_to(&mut cargo);
        cargo
    }

    fn run(&self, cluster: &Cluster, name: &str, threads: u8) -> Result<()> {
        step(&format!("Running the {name} tests"), || self.suite(cluster, name, threads).run())
    }
}

/// In turn, since only one apt-get can run at a time.
fn install_and_lint(workspace: &Workspace, cluster: Option<&Cluster>) -> Result<()> {
    lint::shellcheck(workspace)?;
    lint::workflows(workspace)?;
    lint::dependencies(workspace)?;
    debian::install_chromium()?;
    for package in ["prometheus", "docker-registry", "tinyproxy-bin"] {
        debian::unpack(workspace, package)?;
    }
    debian::install_skopeo()?;
    debian::install_tmux()?;
    let Some(cluster) = cluster else { return Ok(()) };
    step("Installing Kubernetes and the S3 server", || {
        cluster.script("install").run().and_then(|()| cluster.s3("install").run())
    })?;
    vm::install(cluster)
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
