//! A stand-in for a node: one pod's cgroups as ordinary files, and a sampler whose clock the test moves.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use podmonitor_cgroup::{Tree, Version};
use podmonitor_recording::kernel::{KernelReading, RunId};
use tempfile::TempDir;

use super::Sampler;
use crate::clock::Now;
use crate::store::SharedStore;

pub const MI: u64 = 1 << 20;
/// The pod's own cgroup. Any other number is a container's.
pub const POD: u64 = 0;
const UID: &str = "0a1b2c3d-0000-4000-8000-123456789abc";

/// What a cgroup's files say. Memory is in mebibytes, and a limit of zero is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    pub cpu_millis: u64,
    pub anon: u64,
    pub cache: u64,
    pub peak: u64,
    pub limit: u64,
    /// How often it reached its own limit, and how often a cgroup below it did.
    pub hits: (u64, u64),
    pub killed: u64,
}

impl Figures {
    pub fn new(cpu_millis: u64, anon: u64, peak: u64) -> Self {
        Self { cpu_millis, anon, peak, ..Self::default() }
    }

    /// Each file's controller, name and text.
    pub fn files(self, version: Version) -> Vec<(&'static str, &'static str, String)> {
        let Self { cpu_millis, killed, hits: (hits, below), .. } = self;
        let [anon, cache, peak, limit] = [self.anon, self.cache, self.peak, self.limit].map(|it| it * MI);
        let periods = format!("nr_periods {}\nnr_throttled {}\n", cpu_millis / 10, cpu_millis / 50);
        let line = |number: u64| format!("{number}\n");
        let stall = format!("some avg10=0.00 total={cpu_millis}\n");
        let stat =
            |[a, b, c, d, e]: [&str; 5]| format!("{a} {anon}\n{b} {cache}\n{c} 0\n{d} 0\n{e} {cache}\n");
        let v1_keys = ["total_rss", "total_cache", "total_shmem", "total_mapped_file", "total_inactive_file"];
        match version {
            Version::V1 => vec![
                ("memory", "memory.usage_in_bytes", line(anon + cache)),
                ("memory", "memory.max_usage_in_bytes", line(peak)),
                ("memory", "memory.stat", stat(v1_keys)),
                ("memory", "memory.oom_control", format!("under_oom 0\noom_kill {killed}\n")),
                ("cpu", "cpu.stat", periods),
                ("cpuacct", "cpuacct.usage", line(cpu_millis * 1_000_000)),
                ("memory", "memory.limit_in_bytes", line(if limit == 0 { u64::MAX / 2 } else { limit })),
                ("memory", "memory.failcnt", line(hits)),
            ],
            Version::V2 => vec![
                ("", "memory.current", line(anon + cache)),
                ("", "memory.peak", line(peak)),
                ("", "memory.stat", stat(["anon", "file", "shmem", "file_mapped", "inactive_file"])),
                ("", "memory.events", format!("oom {}\noom_kill {killed}\n", hits + below)),
                ("", "cpu.stat", format!("usage_usec {}\n{periods}", cpu_millis * 1000)),
                ("", "cpu.pressure", stall.clone()),
                ("", "memory.pressure", stall),
                ("", "memory.max", if limit == 0 { "max\n".to_owned() } else { line(limit) }),
                ("", "memory.events.local", format!("oom {hits}\n")),
            ],
        }
    }
}

pub struct TestNode {
    mount: TempDir,
    version: Version,
    sampler: Sampler,
    store: SharedStore,
    millis: u64,
}

impl TestNode {
    /// The sampler has seen the pod, which has no container yet.
    pub fn new(version: Version, pod: Figures) -> Self {
        let mut node = Self::unread(version);
        node.write(POD, pod);
        node.pass(0);
        node
    }

    /// The sampler has not looked yet, so what is written now was there before the agent.
    pub fn unread(version: Version) -> Self {
        let mount = TempDir::new().unwrap();
        let root = if version == Version::V1 { "memory/kubepods" } else { "kubepods" };
        fs::create_dir_all(mount.path().join(root)).unwrap();
        if version == Version::V2 {
            fs::write(mount.path().join("cgroup.controllers"), "cpu memory\n").unwrap();
        }
        let sampler = Sampler::new(Tree::open(mount.path()).unwrap());
        Self { mount, version, sampler, store: SharedStore::new(1 << 20), millis: 0 }
    }

    pub fn write(&self, cgroup: u64, figures: Figures) {
        for (controller, name, text) in figures.files(self.version) {
            self.write_file(cgroup, controller, name, &text);
        }
    }

    pub fn write_file(&self, cgroup: u64, controller: &str, name: &str, text: &str) {
        fs::create_dir_all(self.folder(cgroup, controller)).unwrap();
        // Emptying a file before writing it would make ext4 flush it each time.
        let path = self.folder(cgroup, controller).join(name);
        let mut file = fs::File::options().create(true).write(true).truncate(false).open(path).unwrap();
        file.write_all(text.as_bytes()).and_then(|()| file.set_len(text.len() as u64)).unwrap();
    }

    /// The files are emptied first, since unlike those of a cgroup they could still be read while they are open.
    pub fn remove(&self, cgroup: u64) {
        let files = Figures::default().files(self.version);
        for (controller, name, _) in &files {
            self.write_file(cgroup, controller, name, "");
        }
        for folder in files.iter().map(|file| self.folder(cgroup, file.0)).filter(|folder| folder.exists()) {
            fs::remove_dir_all(folder).unwrap();
        }
    }

    /// The pod's status names these running containers.
    pub fn name(&self, containers: &[u64]) {
        self.store.update(|store, _| store.pod(UID).name(containers));
    }

    /// As if inotify had not reported them.
    pub fn lose_changes(&mut self) {
        assert_ne!(self.sampler.wait(Duration::ZERO).len(), 0);
    }

    /// Moves the clock, and lets the sampler take one step.
    pub fn pass(&mut self, millis: u64) {
        self.millis += millis;
        let now = Now { mono: self.millis, wall: (self.millis + 1_000_000).cast_signed() };
        let changes = self.sampler.wait(Duration::ZERO);
        self.store.update(|store, _| self.sampler.step(changes, store, now));
    }

    pub fn readings(&self, cgroup: u64) -> Vec<KernelReading> {
        let id = RunId::parse(&format!("{cgroup:012}")).unwrap();
        self.store.read(|store| {
            store.pods[UID].runs.iter().filter(|run| run.id == id).flat_map(|run| run.ring.after(0)).collect()
        })
    }

    pub fn last(&self, cgroup: u64) -> KernelReading {
        self.readings(cgroup).pop().unwrap()
    }

    fn folder(&self, cgroup: u64, controller: &str) -> PathBuf {
        let pod = self.mount.path().join(controller).join(format!("kubepods/pod{UID}"));
        if cgroup == POD { pod } else { pod.join(format!("{cgroup:012}{:052}", 0)) }
    }
}
