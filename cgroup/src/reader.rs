//! Reads one cgroup. Its files stay open, so a reading costs one `pread` for each.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::{Errno, pread};

use crate::parse;
use crate::tree::{Tree, Version};

/// `memory.stat` is the longest file, at about 2 kB.
const LONGEST_FILE: usize = 8 << 10;
/// cgroup v1 shows no limit as the largest number of whole pages.
const NO_LIMIT: u64 = 1 << 62;

/// The files, each with its controller and name on v1 and its name on v2. An empty name means that there is none.
#[derive(Clone, Copy)]
struct Source(usize, &'static str, &'static str, &'static str);

const USAGE: Source = Source(0, "memory", "memory.usage_in_bytes", "memory.current");
const MEMORY_STAT: Source = Source(1, "memory", "memory.stat", "memory.stat");
const PEAK: Source = Source(2, "memory", "memory.max_usage_in_bytes", "memory.peak");
const EVENTS: Source = Source(3, "memory", "memory.oom_control", "memory.events");
const CPU_STAT: Source = Source(4, "cpu", "cpu.stat", "cpu.stat");
const CPU_USAGE: Source = Source(5, "cpuacct", "cpuacct.usage", "");
const CPU_PRESSURE: Source = Source(6, "", "", "cpu.pressure");
const MEMORY_PRESSURE: Source = Source(7, "", "", "memory.pressure");
const LIMIT: Source = Source(8, "memory", "memory.limit_in_bytes", "memory.max");
const KERNEL_MEMORY: Source = Source(9, "memory", "memory.kmem.usage_in_bytes", "");
const SWAP: Source = Source(10, "", "", "memory.swap.current");
/// The files from here on are rarely read, so they are not kept open.
const KEPT_OPEN: usize = 11;
const OWN_HITS: Source = Source(KEPT_OPEN, "memory", "memory.failcnt", "memory.events.local");
const SWAP_HITS: Source = Source(KEPT_OPEN, "memory", "memory.memsw.failcnt", "");

/// The cgroup has been removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gone;

/// One reading of a cgroup and all below it. Memory is in bytes, and the counters run from its creation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub cpu_nanos: Option<u64>,
    pub periods: Option<u64>,
    pub throttled_periods: Option<u64>,
    pub usage: Option<u64>,
    pub inactive_file: Option<u64>,
    /// With all that is swapped out, which the container needs no less.
    pub anon: Option<u64>,
    /// Shared memory, and files in memory such as those of a tmpfs. The kernel does not tell them apart.
    pub shmem: Option<u64>,
    /// What the kernel can take back: the page cache without `shmem`, and reclaimable slab such as dentries. cgroup v1
    /// has one figure for all of the kernel's own memory, so there all of that counts.
    pub cache: Option<u64>,
    /// It includes the part of `shmem` that is mapped.
    pub mapped: Option<u64>,
    /// The high-water mark of `usage`. On v2 it needs Linux 5.19.
    pub peak: Option<u64>,
    /// Processes that were killed for memory. On v1 a pod's cgroup does not count those of its containers.
    pub killed_processes: Option<u64>,
    /// How often this cgroup or one below it ran out of memory at its limit. Only v2 counts that.
    pub ooms: Option<u64>,
    pub cpu_stall_micros: Option<u64>,
    pub memory_stall_micros: Option<u64>,
    /// This and the next tell whether a kill was for its own memory limit. Only [`Reader::with_limit`] reads them.
    pub limit: Option<u64>,
    /// How often it reached that limit. On v2 that counts only when no memory could be freed, and on v1 always.
    pub hits: Option<u64>,
}

impl Counters {
    /// The memory that cannot be reclaimed.
    pub fn held(&self) -> Option<u64> {
        Some(self.anon?.saturating_add(self.shmem?))
    }
}

#[derive(Debug)]
pub struct Reader {
    tree: Arc<Tree>,
    path: PathBuf,
    files: [Slot; KEPT_OPEN],
    /// On v1 its `cpu.stat` has only zeros although it has run, so it has no CPU limit. That is skipped like a missing file.
    has_no_periods: bool,
}

#[derive(Debug, Default)]
enum Slot {
    #[default]
    Closed,
    Open(File),
    Missing,
}

impl Reader {
    pub fn new(tree: Arc<Tree>, path: PathBuf) -> Self {
        Self { tree, path, files: Default::default(), has_no_periods: false }
    }

    /// Closes the files, which the next reading opens again.
    pub fn close(&mut self) {
        self.files = Default::default();
    }

    /// Lets the next reading look again for the files that were missing. A runtime makes a cgroup in several steps.
    pub fn retry_missing(&mut self) {
        self.has_no_periods = false;
        let missing = self.files.iter_mut().filter(|slot| matches!(slot, Slot::Missing));
        missing.for_each(|slot| *slot = Slot::Closed);
    }

    /// The cheapest way to learn whether anything has run since the last reading.
    pub fn cpu_nanos(&mut self) -> Result<Option<u64>, Gone> {
        match self.tree.version() {
            Version::V1 => self.parse(CPU_USAGE, parse::single),
            Version::V2 => {
                self.parse(CPU_STAT, |text| parse::keyed(text, ["usage_usec"])[0]?.checked_mul(1000))
            }
        }
    }

    /// The cheapest way to learn whether memory was taken from it while nothing ran.
    pub fn usage(&mut self) -> Result<Option<u64>, Gone> {
        self.parse(USAGE, parse::single)
    }

    /// The high-water mark and the count of killed processes, which show a spike and its end.
    pub fn peak_and_kills(&mut self) -> Result<[Option<u64>; 2], Gone> {
        Ok([
            self.parse(PEAK, parse::single)?,
            self.parse(EVENTS, |text| parse::keyed(text, ["oom_kill"])[0])?,
        ])
    }

    pub fn counters(&mut self) -> Result<Counters, Gone> {
        let keys = match self.tree.version() {
            Version::V1 => [
                "total_inactive_file",
                "total_rss",
                "total_shmem",
                "total_cache",
                "total_mapped_file",
                "",
                "total_swap",
                "",
            ],
            Version::V2 => [
                "inactive_file",
                "anon",
                "shmem",
                "file",
                "file_mapped",
                "slab_reclaimable",
                "",
                "swapcached",
            ],
        };
        let [cpu_micros, periods, throttled_periods] = if self.has_no_periods {
            [None, Some(0), Some(0)]
        } else {
            self.parse(CPU_STAT, |text| parse::keyed(text, ["usage_usec", "nr_periods", "nr_throttled"]))?
        };
        let [inactive_file, anon, shmem, file, mapped, slab, swap, in_both] =
            self.parse(MEMORY_STAT, |text| parse::keyed(text, keys))?;
        // A kernel that does not account for its own memory has neither figure.
        let slab = self.parse(KERNEL_MEMORY, parse::single)?.or(slab).unwrap_or(0);
        let swap =
            self.parse(SWAP, parse::single)?.or(swap).unwrap_or(0).saturating_sub(in_both.unwrap_or(0));
        let [killed_processes, ooms] = self.parse(EVENTS, |text| parse::keyed(text, ["oom_kill", "oom"]))?;
        let cpu_nanos = self.parse(CPU_USAGE, parse::single)?;
        self.has_no_periods = periods == Some(0) && cpu_nanos > Some(0);
        Ok(Counters {
            cpu_nanos: cpu_nanos.or(cpu_micros.and_then(|it| it.checked_mul(1000))),
            periods,
            throttled_periods,
            usage: self.usage()?,
            inactive_file,
            anon: anon.map(|anon| anon.saturating_add(swap)),
            shmem,
            cache: file.zip(shmem).map(|(file, shmem)| file.saturating_sub(shmem).saturating_add(slab)),
            mapped,
            peak: self.parse(PEAK, parse::single)?,
            killed_processes,
            ooms,
            cpu_stall_micros: self.parse(CPU_PRESSURE, parse::stall)?,
            memory_stall_micros: self.parse(MEMORY_PRESSURE, parse::stall)?,
            ..Counters::default()
        })
    }

    pub fn limit(&mut self) -> Option<u64> {
        self.parse(LIMIT, parse::single).ok()?.filter(|limit| *limit < NO_LIMIT)
    }

    pub fn with_limit(&mut self, counters: Counters) -> Counters {
        let own = self.parse(OWN_HITS, |text| parse::single(text).or(parse::keyed(text, ["oom"])[0]));
        // With swap accounting the runtime sets both limits alike, and the one on memory and swap is reached first.
        let with_swap = self.parse(SWAP_HITS, parse::single).unwrap_or_default().unwrap_or(0);
        let hits = own.unwrap_or_default().map(|own| own.saturating_add(with_swap));
        Counters { limit: self.limit(), hits, ..counters }
    }

    /// With its limit. All are unknown if it is gone.
    pub fn all_counters(&mut self) -> Counters {
        let counters = self.counters().unwrap_or_default();
        self.with_limit(counters)
    }

    /// Whether it is known to have no process left. Only v2 says.
    pub fn is_empty(&mut self) -> bool {
        let events = Source(KEPT_OPEN, "", "", "cgroup.events");
        self.parse(events, |text| parse::keyed(text, ["populated"])) == Ok([Some(0)])
    }

    /// A file that is missing or cannot be read is parsed as an empty one.
    fn parse<T>(&mut self, source: Source, parse: impl FnOnce(&[u8]) -> T) -> Result<T, Gone> {
        let mut temporary = Slot::Closed;
        if matches!(self.files.get(source.0).unwrap_or(&temporary), Slot::Closed) {
            let opened = self.open(source)?;
            *self.files.get_mut(source.0).unwrap_or(&mut temporary) = opened;
        }
        let Slot::Open(file) = self.files.get(source.0).unwrap_or(&temporary) else { return Ok(parse(b"")) };
        match pread(file, &mut [MaybeUninit::uninit(); LONGEST_FILE], 0) {
            Ok((text, _)) => Ok(parse(text)),
            Err(Errno::NODEV) => Err(Gone),
            Err(_) => Ok(parse(b"")),
        }
    }

    fn open(&self, Source(_, controller, v1, v2): Source) -> Result<Slot, Gone> {
        let name = if self.tree.version() == Version::V1 { v1 } else { v2 };
        if name.is_empty() {
            return Ok(Slot::Missing);
        }
        let folder = self.tree.folder(controller, &self.path);
        // crun runs the processes in a child. On v2 the parent's figures include it, but v1 counts kills only there.
        let in_child =
            (self.tree.version() == Version::V1).then(|| File::open(folder.join("container").join(name)));
        match in_child.and_then(io::Result::ok).map_or_else(|| File::open(folder.join(name)), Ok) {
            Ok(file) => Ok(Slot::Open(file)),
            Err(_) if self.tree.folder("memory", &self.path).exists() => Ok(Slot::Missing),
            Err(_) => Err(Gone),
        }
    }
}
