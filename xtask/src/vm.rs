//! The local cluster's second node, through `tests/cluster/vm`. It is slow, so it works beside the other steps.

use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};

use crate::cluster::Cluster;
use crate::process::Run;
use crate::progress::step;

/// A command of the script that runs in the background. Its output is shown only if it fails.
#[must_use = "only `wait` reports a failure"]
pub struct Pending {
    title: &'static str,
    thread: JoinHandle<Result<String>>,
}

impl Pending {
    fn spawn(cluster: &Cluster, verb: &str, title: &'static str) -> Self {
        let mut script = cluster.vm(verb);
        Self { title, thread: thread::spawn(move || script.read()) }
    }

    pub fn wait(self) -> Result<()> {
        step(self.title, || self.thread.join().map_err(|_| anyhow!("its thread panicked"))?.map(drop))
    }
}

/// Fetches QEMU and makes the disk, unless they are there already.
pub fn install(cluster: &Cluster) -> Pending {
    Pending::spawn(cluster, "install", "Waiting for QEMU and the VM's disk")
}

/// Boots the VM unless it runs, and gives it the first node's images. It then idles until [`join`].
pub fn boot(cluster: &Cluster) -> Pending {
    Pending::spawn(cluster, "boot", "Waiting for the VM to boot")
}

/// Starts the VM's kubelet, and waits until the node and its agent are ready.
pub fn join(cluster: &Cluster, boot: Pending) -> Result<()> {
    boot.wait()?;
    step("Joining the node vm", || {
        cluster.vm("up").run()?;
        let agent = ["daemonset/podmonitor-agent", "--namespace=podmonitor-agent"];
        cluster.kubectl(&["rollout", "status", "--timeout=5m"]).args(agent).run()
    })
}

/// Gives a running VM the first node's images. This must end before any pod restarts to get a new image.
pub fn update_images(cluster: &Cluster) -> Result<()> {
    if !cluster.vm("status").succeeds() {
        return Ok(());
    }
    step("Copying the images to the VM", || cluster.vm("load").run())
}
