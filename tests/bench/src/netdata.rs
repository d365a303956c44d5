//! Debian's netdata, with the first node's view of the cgroups.

use std::fs::{self, Permissions};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use podmonitor_tests::api::cluster_dir;
use podmonitor_tests::prometheus::curl;
use podmonitor_tests::{Node, Running, eventually, repository};
use serde_json::Value;
use tempfile::TempDir;

use crate::figure::MIB;
use crate::process::Process;

/// Names a cgroup after its container's ID. Exit code 3 makes netdata ignore it, as it does a pause container.
const NAME: &str =
    "#!/bin/sh\necho \"$*\" | grep -oFf \"${0%/*}/containers\" | head -n1 | grep . || exit 3\n";

pub struct Netdata {
    running: Running,
    containers: Vec<String>,
    _folder: TempDir,
}

impl Netdata {
    /// `package` and `libuv` are unpacked Debian packages. It charts the containers with these IDs.
    pub fn start(package: &Path, libuv: &Path, containers: Vec<String>) -> Self {
        let folder = tempfile::tempdir_in(cluster_dir()).unwrap();
        let file = |name| folder.path().join(name);
        let config = include_str!("../netdata.conf")
            .replace("FOLDER", folder.path().to_str().unwrap())
            .replace("PACKAGE", package.to_str().unwrap())
            .replace("UNIFIED", if Node::V1.has_cgroup_v2() { "yes" } else { "no" });
        fs::write(file("netdata.conf"), config).unwrap();
        fs::write(file("containers"), containers.iter().map(|id| &id[..12]).collect::<Vec<_>>().join("\n"))
            .unwrap();
        fs::write(file("name"), NAME).unwrap();
        fs::set_permissions(file("name"), Permissions::from_mode(0o755)).unwrap();
        let running = Running::start(
            Command::new(repository().join("tests/cluster/cluster"))
                .args(["node", "env", "DO_NOT_TRACK=1"])
                .arg(format!(
                    "LD_LIBRARY_PATH={}/usr/lib/{}-linux-gnu",
                    libuv.display(),
                    std::env::consts::ARCH
                ))
                .args([package.join("usr/sbin/netdata"), "-D".into(), "-c".into(), file("netdata.conf")])
                .stderr(Stdio::null()),
        );
        let netdata = Self { running, containers, _folder: folder };
        eventually("netdata charts every container", || netdata.has_all());
        netdata
    }

    /// `cluster node` forks to enter the node's processes.
    pub fn process(&self) -> Process {
        Process::of(&self.running).child()
    }

    /// Whether it has a fresh value of each container's CPU and memory.
    pub fn has_all(&self) -> bool {
        let (charts, now) = (get("allmetrics?format=json"), jiff::Timestamp::now().as_second());
        let is_fresh = |chart: String| charts[chart]["last_updated"].as_i64() > Some(now - 10);
        self.containers.iter().all(|id| ["cpu", "mem_usage"].iter().all(|name| is_fresh(chart(id, name))))
    }

    /// The highest memory usage that it has for a container in these seconds since 1970, in bytes.
    pub fn highest_memory(container: &str, seconds: &Range<i64>) -> f64 {
        let chart = chart(container, "mem_usage");
        let reply =
            get(&format!("data?chart={chart}&dimension=ram&after={}&before={}", seconds.start, seconds.end));
        let values = reply["data"].as_array().unwrap().iter().filter_map(|row| row[1].as_f64());
        values.reduce(f64::max).expect("netdata has no value") * MIB
    }
}

impl Drop for Netdata {
    fn drop(&mut self) {
        self.process().kill();
    }
}

fn chart(container: &str, name: &str) -> String {
    format!("cgroup_{}.{name}", &container[..12])
}

fn get(path: &str) -> Value {
    let reply = curl(&[&format!("http://127.0.0.1:19999/api/v1/{path}")]);
    reply.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}
