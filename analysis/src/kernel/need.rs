//! How much memory a container needed: what cannot be reclaimed, and the files that it has mapped.
//!
//! The kernel's high-water mark shows the spikes between two readings, but it includes the cache: page cache
//! and reclaimable slab. So when the mark rises, only the part that the cache cannot account for counts.

use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::{Bytes, Nanocores};

use crate::readings::Point;

/// `memory.stat`, which has the cache, can lag behind the mark by this long.
pub const STAT_LAG_MILLIS: i64 = 2000;
pub const PAGE: u64 = 4096;
/// A mark that is this close to the need hides nothing. The runtime's own start leaves up to 7Mi in it.
pub const MARK_NOISE: u64 = 8 << 20;
/// A killed process can take this long to give its memory back.
const DYING_MILLIS: i64 = 3000;

/// The readings of one run of a container.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run<'a> {
    pub readings: &'a [KernelReading],
    /// The files that dead containers left in memory are this container's to make room for.
    pub counts_leftover: bool,
    /// The readings begin with the run.
    pub has_start: bool,
}

impl<'a> Run<'a> {
    pub fn of(readings: &'a [KernelReading]) -> Self {
        Self { readings, ..Self::default() }
    }

    /// Its shared memory and its files in memory, and the files left by earlier runs.
    pub fn files(self, reading: &KernelReading) -> u64 {
        reading.get(Field::Shmem).unwrap_or(0) + self.leftover(reading)
    }

    /// What could not be reclaimed at each reading. A kill frees memory for a moment, and so does the end, so
    /// those are left out.
    pub(crate) fn held_points(self) -> Vec<Point> {
        let mut dying_until = i64::MIN;
        let alive = self.readings.iter().filter(|reading| {
            if reading.has_kill() {
                dying_until = reading.millis + DYING_MILLIS;
            }
            reading.end.is_none() && reading.millis > dying_until
        });
        let point = |it: &KernelReading| {
            let cpu = Nanocores(it.get(Field::Cpu).unwrap_or(0));
            Some(Point::new(it.time(), cpu, Bytes(held(it)? + self.leftover(it)), it.window()))
        };
        alive.filter_map(point).collect()
    }

    fn leftover(self, reading: &KernelReading) -> u64 {
        reading.get(Field::Leftover).filter(|_| self.counts_leftover).unwrap_or(0)
    }

    /// What it needed at the instant of a reading.
    pub(crate) fn level(self, reading: &KernelReading) -> Option<u64> {
        if let Some(merged) = reading.merged {
            return Some(u64::from(merged.level) * PAGE + self.leftover(reading));
        }
        // The working set also has the kernel's own memory for it, such as socket buffers.
        let without_cache =
            reading.get(Field::Memory).map(|set| set.saturating_sub(reading.get(Field::Cache).unwrap_or(0)));
        Some(held(reading).map(|held| held + mapped(reading)).max(without_cache)? + self.leftover(reading))
    }

    /// The highest working set of which cache was a notable part. The kubelet evicts by the working set.
    pub(crate) fn working_set_with_cache(self) -> Option<u64> {
        let has_cache = |it: &&KernelReading| {
            it.get(Field::Memory)
                .zip(self.level(it))
                .is_some_and(|(set, need)| hides_spikes(Bytes(set), Bytes(need)))
        };
        Field::Memory.highest(self.readings.iter().filter(has_cache))
    }

    /// The most that it is known to have needed since the reading before. With `has_start` the first reading's mark
    /// counts too, which otherwise may be from long before.
    pub fn needs(self, has_start: bool) -> impl Iterator<Item = Option<u64>> {
        let mut mark = has_start.then_some(0);
        self.readings.iter().enumerate().map(move |(index, reading)| {
            let peak = reading.get(Field::Peak);
            let has_risen = mark.is_some() && peak > mark;
            mark = mark.max(peak);
            match reading.merged {
                Some(merged) => Some(u64::from(merged.need) * PAGE + self.leftover(reading)),
                None => self.level(reading).max(has_risen.then(|| self.spike(index)).flatten()),
            }
        })
    }

    /// The need in each reading's window. A last reading comes after the processes have ended, so the level before it
    /// stands for its window.
    pub fn window_needs(self) -> impl Iterator<Item = Option<u64>> {
        self.needs(self.has_start).enumerate().map(move |(index, need)| {
            let before = index.checked_sub(1).filter(|_| self.readings[index].end.is_some());
            need.max(before.and_then(|before| self.level(&self.readings[before])))
        })
    }

    /// For a run whose start was not read. Cache that has been dropped since is the usual way for a container to reach
    /// its limit and live, so a mark at the limit is not taken for a need.
    pub(crate) fn trusts_first_mark(self, limit: Option<Bytes>) -> bool {
        let mark = self.readings.first().and_then(|first| first.get(Field::Peak));
        mark.zip(limit).is_none_or(|(mark, limit)| mark < limit.0 / 50 * 49)
    }

    fn spike(self, index: usize) -> Option<u64> {
        let (reading, before) = (&self.readings[index], index.saturating_sub(1));
        let is_near = |other: &&KernelReading| (other.millis - reading.millis).abs() <= STAT_LAG_MILLIS;
        let later = self.readings[index..].iter().take_while(is_near);
        let around = later
            .chain(self.readings[..index].iter().rev().take_while(is_near))
            .chain([&self.readings[before]]);
        let cache = Field::Cache.highest(around)?;
        let (peak, mapped) = (reading.get(Field::Peak)?, mapped(reading).max(mapped(&self.readings[before])));
        Some((peak.saturating_sub(cache) + mapped).min(peak) + self.leftover(reading))
    }
}

/// Whether it has written files in memory, so that those which ended runs left may be its own.
pub fn has_files(readings: &[KernelReading]) -> bool {
    readings.iter().any(|reading| reading.get(Field::Shmem) >= Some(1 << 20))
}

/// The memory that the kernel cannot take back: the heap, its shared memory and its own files in memory.
pub(super) fn held(reading: &KernelReading) -> Option<u64> {
    Some(reading.get(Field::Anon)? + reading.get(Field::Shmem)?)
}

/// The files on disk that it is known to have mapped. The kernel's figure may include all of its shared memory, which
/// is in [`held`] already.
pub fn mapped(reading: &KernelReading) -> u64 {
    let [mapped, shared, cache] =
        [Field::Mapped, Field::Shmem, Field::Cache].map(|it| reading.get(it).unwrap_or(0));
    mapped.saturating_sub(shared).min(cache)
}

/// Whether the high-water mark is so far above the need that page cache must account for it.
pub fn hides_spikes(mark: Bytes, need: Bytes) -> bool {
    mark.0 > need.0.saturating_add(MARK_NOISE.max(need.0 / 20))
}
