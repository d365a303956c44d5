//! One reading of one container. A report may hold millions, so it is small and has no names.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use jiff::Timestamp;
use strum::{EnumCount, EnumString, FromRepr, IntoStaticStr, VariantArray};

/// The figures of a reading, in the order of their columns. Counts are those of the reading's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub enum Field {
    /// In milliseconds. It ends at the reading's time.
    Window,
    /// The mean over the window, in nanocores.
    Cpu,
    Periods,
    ThrottledPeriods,
    /// The working set. This and the next four are in bytes.
    Memory,
    Anon,
    /// Shared memory, and files in memory.
    Shmem,
    /// What the kernel can take back: page cache and reclaimable slab.
    Cache,
    /// The kernel's high-water mark of this run, cache included.
    Peak,
    OomKills,
    /// The bytes of files and of shared memory that are mapped into its processes.
    Mapped,
    /// The bytes of files in memory that the pod holds and no running container does.
    Leftover,
    /// The microseconds in which a process waited for a CPU.
    CpuStall,
    /// The microseconds in which a process waited for memory.
    MemoryStall,
}

impl Field {
    pub const ALL: [Self; Self::COUNT] = *Self::VARIANTS.first_chunk().unwrap();

    /// The step in which it is stored. That holds up to 4,294 cores, and 16 TiB in the kernel's own pages.
    #[inline]
    fn step(self) -> u64 {
        match self {
            Self::Cpu => 1000,
            Self::Memory
            | Self::Anon
            | Self::Shmem
            | Self::Cache
            | Self::Peak
            | Self::Mapped
            | Self::Leftover => 4096,
            _ => 1,
        }
    }

    /// `None` if no reading has it.
    pub fn sum<'a>(self, readings: impl IntoIterator<Item = &'a KernelReading>) -> Option<u64> {
        readings.into_iter().filter_map(|it| it.get(self)).reduce(u64::saturating_add)
    }

    pub fn highest<'a>(self, readings: impl IntoIterator<Item = &'a KernelReading>) -> Option<u64> {
        readings.into_iter().filter_map(|it| it.get(self)).max()
    }
}

/// Which memory limit was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, FromRepr, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum LimitHit {
    Container,
    /// That of the pod's cgroup: the one in its `spec.resources`, or else the sum of its containers' limits.
    Pod,
    /// Neither, so an OOM kill came from the node or from a cgroup above the pod.
    Neither,
}

/// Marks the last reading of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, FromRepr, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RunEnd {
    /// It has the run's final CPU time and high-water mark.
    Read,
    /// The cgroup was removed first, so up to a second of the run is unknown.
    Missed,
}

/// The first twelve digits of a container's ID, which tell one run of a container from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub(super) NonZeroU64);

impl RunId {
    /// Reads a container's ID, with or without its runtime as in `containerd://`, or what [`fmt::Display`] writes.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.rsplit(['/', '-']).next()?.get(..12).filter(|it| !it.starts_with('+'))?;
        NonZeroU64::new(u64::from_str_radix(digits, 16).ok()? + 1).map(Self)
    }
}

/// The prefix keeps a spreadsheet from reading digits such as `1234567890e1` as a number.
impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "id-{:012x}", self.0.get() - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelReading {
    /// On the node's clock, in milliseconds since 1970. It rises within a run, even if that clock is set back.
    pub millis: i64,
    pub run: Option<RunId>,
    /// Each in its field's steps, plus one. Zero means unknown.
    pub(super) steps: [u32; Field::ALL.len()],
    /// Given with an OOM kill, and with a last reading, since cgroup v1 may not have counted the kill by then.
    pub limit_hit: Option<LimitHit>,
    pub end: Option<RunEnd>,
    /// Only a report on a long recording sets it. It is in no file.
    pub merged: Option<Merged>,
}

/// What must be kept beside the fields when one reading stands for several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merged {
    pub readings: NonZeroU32,
    /// The most memory that was needed at the instant of one of them, in pages.
    pub level: u32,
    /// The same, with the spikes between them.
    pub need: u32,
}

impl KernelReading {
    /// A reading in which every figure is unknown.
    pub fn new(millis: i64, run: Option<RunId>) -> Self {
        Self { millis, run, steps: [0; Field::ALL.len()], limit_hit: None, end: None, merged: None }
    }

    #[inline]
    pub fn get(&self, field: Field) -> Option<u64> {
        Some(u64::from(self.steps[field as usize].checked_sub(1)?) * field.step())
    }

    /// The value is rounded up to the field's step. One that is too large to be true becomes unknown.
    #[inline]
    pub fn set(&mut self, field: Field, value: Option<u64>) {
        let steps = value.and_then(|value| u32::try_from(value.div_ceil(field.step())).ok()?.checked_add(1));
        self.steps[field as usize] = steps.unwrap_or(0);
    }

    #[must_use]
    pub fn with(mut self, field: Field, value: impl Into<Option<u64>>) -> Self {
        self.set(field, value.into());
        self
    }

    /// How many readings it stands for.
    pub fn count(&self) -> usize {
        self.merged.map_or(1, |merged| merged.readings.get() as usize)
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_millisecond(self.millis).unwrap_or(Timestamp::MAX)
    }

    /// It is unknown for an agent's first reading of a container that was already running.
    pub fn window(&self) -> Option<Duration> {
        self.get(Field::Window).map(Duration::from_millis)
    }

    /// When its window began, in milliseconds since 1970.
    pub fn start_millis(&self) -> i64 {
        self.millis.saturating_sub_unsigned(self.get(Field::Window).unwrap_or(0))
    }

    pub fn has_kill(&self) -> bool {
        self.get(Field::OomKills) > Some(0)
    }
}
