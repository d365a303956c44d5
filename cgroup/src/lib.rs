//! Finds the cgroups of pods and containers, and reads their files. It knows cgroup v1 and v2, with the cgroupfs and
//! systemd drivers, and nothing of the Kubernetes API.
//!
//! A value that cannot be read is `None`, never zero. cgroups-rs and below's cgroupfs are not used, because they open
//! each file and allocate for every reading, which costs several times as much as the reading itself.

#![cfg(target_os = "linux")]

mod names;
mod parse;
mod reader;
mod tree;
mod watch;

pub use reader::{Counters, Gone, Reader};
pub use tree::{ContainerDir, PodDir, Scan, Tree, Version};
pub use watch::{Change, Watcher};
