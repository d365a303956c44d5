//! What a process costs, as the kernel accounts for it. The cluster's processes are this machine's too.

use std::fs;

use std::time::Duration;

use nix::time::ClockId;
use nix::unistd::{Pid, SysconfVar, sysconf};
use podmonitor_tests::Running;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(i32);

impl Process {
    pub fn of(running: &Running) -> Self {
        Self(running.0.id().cast_signed())
    }

    /// The first process of a running pod's first container.
    pub fn of_pod(pod: &Value) -> Self {
        let url =
            pod["status"]["containerStatuses"][0]["containerID"].as_str().expect("the pod has not started");
        let id = url.trim_start_matches("containerd://");
        let is_inside = |process: &Self| process.read("cgroup").is_some_and(|groups| groups.contains(id));
        Self::all().find(is_inside).expect("the container has no process")
    }

    /// For a container's process, the containerd shim of its pod.
    pub fn parent(self) -> Option<Self> {
        self.stat(4).map(Self)
    }

    /// For the process of a pod's only container, that of the pause container.
    pub fn sibling(self) -> Self {
        let parent = self.parent();
        Self::all().find(|other| *other != self && other.parent() == parent).expect("the process is alone")
    }

    pub fn rss(self) -> f64 {
        self.bytes("smaps_rollup", "Rss:")
    }

    /// The part of the RSS that no file backs, which the kernel can neither share nor drop.
    pub fn anonymous(self) -> f64 {
        self.bytes("smaps_rollup", "Anonymous:")
    }

    /// The RSS, with each page divided among the processes that share it.
    pub fn pss(self) -> f64 {
        self.bytes("smaps_rollup", "Pss:")
    }

    pub fn peak_rss(self) -> f64 {
        self.bytes("status", "VmHWM:")
    }

    /// Its own, to the nanosecond, and that of the children it has waited for, to the clock tick.
    pub fn cpu(self) -> Duration {
        let own = ClockId::pid_cpu_clock_id(Pid::from_raw(self.0)).and_then(ClockId::now);
        let own = Duration::from(own.expect("the process has ended"));
        let ticks: i32 = [16, 17].into_iter().map(|field| self.stat(field).unwrap()).sum();
        let per_second = sysconf(SysconfVar::CLK_TCK).unwrap().unwrap();
        own + Duration::from_secs_f64(f64::from(ticks) / per_second as f64)
    }

    /// In the order of their IDs.
    fn all() -> impl Iterator<Item = Self> {
        fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok().map(Self))
    }

    fn read(self, file: &str) -> Option<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).ok()
    }

    /// Numbered as in `proc_pid_stat(5)`. The second field, the name, may hold spaces.
    fn stat(self, field: usize) -> Option<i32> {
        self.read("stat")?.rsplit_once(") ")?.1.split(' ').nth(field - 3)?.parse().ok()
    }

    fn bytes(self, file: &str, label: &str) -> f64 {
        let text = self.read(file).expect("the process has ended");
        let amount = text.lines().find_map(|line| line.strip_prefix(label)?.trim().strip_suffix(" kB"));
        amount.unwrap().parse::<f64>().unwrap() * 1024.0
    }
}
