//! The local cluster's second node, through `tests/cluster/vm`.

use anyhow::Result;

use crate::cluster::Cluster;
use crate::process::Run;
use crate::progress::step;
use crate::rollout::AGENT;

/// Fetches QEMU and makes the disk, unless they are there already.
pub fn install(cluster: &Cluster) -> Result<()> {
    step("Installing QEMU and making the VM's disk", || cluster.vm("install").read().map(drop))
}

/// Boots the VM unless it runs, and gives it the first node's images. It then idles until [`join`].
pub fn boot(cluster: &Cluster) -> Result<()> {
    step("Booting the VM", || cluster.vm("boot").read().map(drop))
}

/// Starts the VM's kubelet, and waits until the node and its agent are ready.
pub fn join(cluster: &Cluster) -> Result<()> {
    step("Joining the node vm", || {
        cluster.vm("up").run()?;
        cluster.kubectl(&["rollout", "status", "--timeout=5m"]).args(AGENT).run()
    })
}
