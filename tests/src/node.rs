//! The local cluster's two nodes: how to put a pod on one, and how to run a command on it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::command::run;

/// A node, named after its cgroup version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// The first node, with the cgroupfs driver. It shares this machine's kernel, so it has cgroup v2 if the machine has.
    V1,
    /// The VM of `cargo xtask up --vm`, with cgroup v2 and the systemd driver.
    V2,
}

impl Node {
    pub const ALL: [Self; 2] = [Self::V1, Self::V2];

    pub fn name(self) -> &'static str {
        match self {
            Self::V1 => "node",
            Self::V2 => "vm",
        }
    }

    /// How long to wait for something on this node. The VM may be emulated.
    pub fn timeout(self) -> Duration {
        match self {
            Self::V1 => Duration::from_mins(2),
            Self::V2 => Duration::from_mins(5),
        }
    }

    /// Waits for a test's turn on the VM. With several tests on its one emulated CPU, the container runtime misses its
    /// own deadlines, and pods then die in other ways than they were meant to.
    #[must_use = "the turn ends when this is dropped"]
    pub fn reserve_vm() -> impl Sized {
        static VM: Mutex<()> = Mutex::new(());
        VM.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_cgroup_v2(self) -> bool {
        self.try_run("test -e /sys/fs/cgroup/cgroup.controllers").is_ok()
    }

    /// Makes a pod's spec, or that of a pod template, run on this node.
    pub fn place(self, pod_spec: &mut Value) {
        pod_spec["nodeSelector"]["kubernetes.io/hostname"] = json!(self.name());
        if self == Self::V2 {
            let mut tolerations = pod_spec["tolerations"].as_array().cloned().unwrap_or_default();
            tolerations.push(json!({"key": "vm", "operator": "Exists"}));
            pod_spec["tolerations"] = json!(tolerations);
        }
    }

    /// Runs a shell command as root, with the node's mounts and processes. Returns its stdout, or on
    /// failure its stdout and stderr.
    pub fn try_run(self, command: &str) -> Result<String, String> {
        match self {
            Self::V1 => run("tests/cluster/cluster", &["node", "sh", "-c", command], ""),
            Self::V2 => run("tests/cluster/vm", &["run", command], ""),
        }
    }

    #[track_caller]
    pub fn run(self, command: &str) -> String {
        self.try_run(command).map_err(|error| format!("`{command}` on {}: {error}", self.name())).unwrap()
    }
}
