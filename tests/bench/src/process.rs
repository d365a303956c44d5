//! What a process costs, as the kernel accounts for it. The cluster's processes are this machine's too.

use std::fs;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::{Pid, SysconfVar, sysconf};
use podmonitor_tests::Running;
use serde_json::Value;

use crate::figure::millicores;

/// Waits for `window`, and gives the CPU that each process took meanwhile.
pub fn millicores_during<const N: usize>(window: Duration, processes: [Process; N]) -> [f64; N] {
    let (start, before) = (Instant::now(), processes.map(Process::cpu));
    std::thread::sleep(window);
    std::array::from_fn(|n| millicores(processes[n].cpu().saturating_sub(before[n]), start.elapsed()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(i32);

impl Process {
    pub fn of(running: &Running) -> Self {
        Self::of_child(&running.0)
    }

    pub fn of_id(id: i32) -> Self {
        Self(id)
    }

    pub fn of_child(child: &Child) -> Self {
        Self(child.id().cast_signed())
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

    pub fn child(self) -> Self {
        Self::all().find(|other| other.parent() == Some(self)).expect("the process has no child")
    }

    pub fn kill(self) {
        kill(Pid::from_raw(self.0), Signal::SIGKILL).expect("the process has ended");
    }

    /// Whether it has a file open that is somewhere in `folder`.
    pub fn has_open(self, folder: &Path) -> bool {
        let files = fs::read_dir(format!("/proc/{}/fd", self.0)).expect("the process has ended");
        files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).any(|path| path.starts_with(folder))
    }

    /// How often one of its threads has gone to sleep.
    pub fn wakeups(self) -> u64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0)).expect("the process has ended");
        let count = |status: String| {
            status
                .lines()
                .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok())
        };
        threads.filter_map(|thread| count(fs::read_to_string(thread.ok()?.path().join("status")).ok()?)).sum()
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
