//! A summary of a run's whole life in a fixed amount of memory, so that a leak of three days shows.
//!
//! Invariants:
//! - The slices follow each other without a hole, and there are at most [`MOST_SLICES`].
//! - Each keeps the lowest and the highest of its readings, so neither a spike nor a sawtooth's floor is averaged away.
//! - The older a slice is, the longer it may be. So a leak that began an hour ago shows in a life of weeks too.

use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading};

use super::need::PAGE;

const MOST_SLICES: usize = 96;
const SHORTEST_SLICE_SECONDS: u32 = 60;
/// The agent has this much in full, so the summary needs its finest slices only from that age on.
const KEPT_IN_FULL_SECONDS: f64 = 900.0;

#[derive(Clone, Debug, Default)]
pub struct Life {
    /// The time of the first reading, in milliseconds since 1970.
    origin: i64,
    slices: Vec<Slice>,
}

/// Times are seconds since the origin, and memory is in pages.
#[derive(Clone, Copy, Debug)]
struct Slice {
    first: u32,
    last: u32,
    /// Of the memory that cannot be reclaimed.
    lowest: u32,
    highest: u32,
    files: u32,
    cache: u32,
    mark: u32,
    has_kill: bool,
}

impl Life {
    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.slices.capacity() * size_of::<Slice>()
    }

    /// The most that it held in the last minute or two.
    pub fn recent_high(&self) -> Bytes {
        Bytes(self.slices.iter().rev().take(2).map(|it| u64::from(it.highest) * PAGE).max().unwrap_or(0))
    }

    pub fn push(&mut self, reading: &KernelReading) {
        let pages = |field| reading.get(field).map(|bytes| u32::try_from(bytes / PAGE).unwrap_or(u32::MAX));
        let (Some(heap), Some(files), None) = (pages(Field::Anon), pages(Field::Shmem), reading.end) else {
            return;
        };
        if self.slices.is_empty() {
            self.origin = reading.millis;
        }
        let time = u32::try_from((reading.millis - self.origin) / 1000).unwrap_or(u32::MAX);
        let held = heap.saturating_add(files);
        let [cache, mark] = [Field::Cache, Field::Peak].map(|field| pages(field).unwrap_or(0));
        let has_kill = reading.has_kill();
        let new =
            Slice { first: time, last: time, lowest: held, highest: held, files, cache, mark, has_kill };
        match self.slices.last_mut() {
            Some(open) if time.saturating_sub(open.first) < SHORTEST_SLICE_SECONDS => open.absorb(new),
            _ => {
                self.make_room(time);
                self.slices.reserve_exact(1);
                self.slices.push(new);
            }
        }
    }

    /// Joins the two neighbours that are shortest for their age.
    fn make_room(&mut self, now: u32) {
        let cost = |index: &usize| {
            let (first, last) =
                (f64::from(self.slices[*index].first), f64::from(self.slices[index + 1].last));
            (last - first) / (f64::from(now) - last + KEPT_IN_FULL_SECONDS).powf(0.8)
        };
        let is_full = self.slices.len() == MOST_SLICES;
        let cheapest = (0..MOST_SLICES - 1).filter(|_| is_full).min_by(|a, b| cost(a).total_cmp(&cost(b)));
        if let Some(index) = cheapest {
            let later = self.slices.remove(index + 1);
            self.slices[index].absorb(later);
        }
    }

    /// `recent`, after readings that stand for the time before it: the lowest and the highest of each slice.
    pub fn followed_by(&self, recent: impl Iterator<Item = KernelReading>) -> Vec<KernelReading> {
        let mut recent = recent.peekable();
        let Some(&KernelReading { millis: until, run, .. }) = recent.peek() else { return Vec::new() };
        let millis = |seconds: u32| self.origin + i64::from(seconds) * 1000;
        let mut readings = Vec::new();
        for slice in self.slices.iter().take_while(|slice| millis(slice.last) + 1000 < until) {
            let bytes = |pages: u32| u64::from(pages) * PAGE;
            let reading = |millis, held: u32| {
                KernelReading::new(millis, run)
                    .with(Field::Anon, bytes(held.saturating_sub(slice.files)))
                    .with(Field::Shmem, bytes(held.min(slice.files)))
                    .with(Field::Cache, bytes(slice.cache))
            };
            let mark = Some(bytes(slice.mark)).filter(|mark| *mark > 0);
            readings.push(reading(millis(slice.first), slice.lowest));
            readings.push(reading(millis(slice.last) + 1, slice.highest).with(Field::Peak, mark));
            if slice.has_kill {
                readings.push(KernelReading::new(millis(slice.last) + 2, run).with(Field::OomKills, 1));
            }
        }
        readings.extend(recent);
        readings
    }
}

impl Slice {
    fn absorb(&mut self, later: Self) {
        *self = Self {
            first: self.first,
            last: later.last,
            lowest: self.lowest.min(later.lowest),
            highest: self.highest.max(later.highest),
            files: self.files.max(later.files),
            cache: self.cache.max(later.cache),
            mark: self.mark.max(later.mark),
            has_kill: self.has_kill || later.has_kill,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(second: i64, pages: u64) -> KernelReading {
        KernelReading::new(second * 1000, None).with(Field::Anon, pages * PAGE).with(Field::Shmem, 0)
    }

    #[test]
    fn three_weeks_fit_in_four_kilobytes_with_every_extreme_and_the_last_hours_in_detail() {
        let (mut life, end) = (Life::default(), 21 * 86_400);
        for second in (0..end).step_by(100) {
            let pages = [(5000, 900), (700_000, 3)].iter().find(|it| it.0 == second).map_or(50, |it| it.1);
            life.push(&reading(second, pages));
        }
        let all = life.followed_by([reading(end, 50)].into_iter());
        let heaps = || all.iter().filter_map(|it| it.get(Field::Anon));
        assert_eq!((heaps().min(), heaps().max()), (Some(3 * PAGE), Some(900 * PAGE)));
        assert!(life.bytes() <= 4096 && all.is_sorted_by(|a, b| a.millis < b.millis));
        let in_last_hours = all.iter().filter(|it| it.millis > (end - 3 * 3600) * 1000).count();
        assert!(in_last_hours >= 16, "{in_last_hours}");
    }
}
