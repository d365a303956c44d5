//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;

use podmonitor_api::agent::{LIVE_PORT, PORT};
use podmonitor_client::Connection;
use podmonitor_client::logging::LogFlags;
use podmonitor_recording::Bytes;

/// Reads the kernel's figures for every container of one node, and serves them to collectors and to Prometheus.
#[derive(Debug, clap::Parser)]
#[command(name = "pm-agent", version)]
pub struct Args {
    /// The name of the node that the agent runs on
    #[arg(long, env = "PODMONITOR_NODE", value_name = "NAME")]
    pub node: String,
    /// Where the node's cgroups are mounted
    #[arg(long, env = "PODMONITOR_CGROUP_ROOT", value_name = "DIR", default_value = "/sys/fs/cgroup")]
    pub cgroup_root: PathBuf,
    /// Where the node's /proc is mounted. Without it, no process or runtime is named
    #[arg(long, env = "PODMONITOR_PROC_ROOT", value_name = "DIR")]
    pub proc_root: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, env = "PODMONITOR_ADDRESS", value_name = "IP", default_value = "127.0.0.1")]
    pub address: IpAddr,
    /// The port to listen on. Collectors look for the agent only on the default one
    #[arg(long, env = "PODMONITOR_PORT", default_value_t = PORT)]
    pub port: u16,
    /// The port on loopback for the live view. The plugin looks for it only on the default one
    #[arg(long, env = "PODMONITOR_LIVE_PORT", value_name = "PORT", default_value_t = LIVE_PORT)]
    pub live_port: u16,
    /// Raise the memory of annotated pods before they are killed. It takes the rights in deploy/rescue
    #[arg(long, env = "PODMONITOR_RESCUE")]
    pub rescue: bool,
    /// The most memory for readings. Past it, the containers that ended first are dropped
    #[arg(long, env = "PODMONITOR_RING_SIZE", value_name = "SIZE", default_value = "32Mi", value_parser = ring_size)]
    pub ring_size: Bytes,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub log: LogFlags,
}

fn ring_size(text: &str) -> Result<Bytes, &'static str> {
    text.parse()
        .ok()
        .filter(|size| *size >= Bytes(64 << 10))
        .ok_or("write a size of 64Ki or more, such as 32Mi")
}
