//! The rows of one container while they are read. A repeat takes no memory, however the rows are ordered.

use std::collections::HashSet;

use anyhow::{Context, Result};
use podmonitor_analysis::kernel::{merge, sort_by_run};
use podmonitor_analysis::{Point, Span};
use podmonitor_recording::kernel::{KernelReading, Ring, RunId};

/// The number of a file, and a line in it.
pub type Place = (u32, u32);

#[derive(Debug, Default)]
pub struct Container {
    samples: Vec<(Point, Place)>,
    /// The kernel readings that came in the order of time, with each run's together. They are compressed.
    ordered: Ring,
    ordered_count: usize,
    last: Option<(i64, Option<RunId>)>,
    runs: HashSet<Option<RunId>>,
    /// Repeats, and readings that a spreadsheet has sorted.
    unordered: Vec<KernelReading>,
}

impl Container {
    pub fn add_sample(&mut self, point: Point, place: Place) -> Result<()> {
        push(&mut self.samples, (point, place), remove_repeated_samples)
    }

    pub fn add_reading(&mut self, reading: &KernelReading) -> Result<()> {
        let is_later = self.last.is_none_or(|(millis, _)| millis < reading.millis);
        let is_same_run = self.last.is_some_and(|(_, run)| run == reading.run);
        if !(is_later && (is_same_run || self.runs.insert(reading.run))) {
            return push(&mut self.unordered, *reading, |readings| {
                readings.sort_unstable();
                readings.dedup();
            });
        }
        self.ordered.push(reading);
        self.ordered_count += 1;
        self.last = Some((reading.millis, reading.run));
        Ok(())
    }

    /// It may count a repeat twice.
    pub fn count_readings(&self) -> usize {
        self.ordered_count + self.unordered.len()
    }

    /// Each sample once, in the order of time, and each reading once, in the order of runs. With `merge_for`, calm
    /// stretches of readings are merged for reports on those spans.
    pub fn finish(mut self, merge_for: Option<&[Span]>) -> (Vec<(Point, Place)>, Vec<KernelReading>) {
        remove_repeated_samples(&mut self.samples);
        let (ordered, mut all) = (self.ordered.after(i64::MIN), self.unordered);
        if all.is_empty() {
            return (
                self.samples,
                if let Some(spans) = merge_for { merge(ordered, spans) } else { ordered.collect() },
            );
        }
        all.extend(ordered);
        sort_by_run(&mut all);
        (self.samples, merge_for.map(|spans| merge(all.iter().copied(), spans)).unwrap_or(all))
    }
}

fn remove_repeated_samples(samples: &mut Vec<(Point, Place)>) {
    let reading = |point: &Point| (point.time, point.cpu, point.memory);
    samples.sort_unstable_by_key(|(point, place)| (reading(point), *place));
    samples.dedup_by_key(|(point, _)| reading(point));
}

fn push<T>(rows: &mut Vec<T>, row: T, remove_repeats: fn(&mut Vec<T>)) -> Result<()> {
    if rows.len() == rows.capacity() {
        remove_repeats(rows);
        // At least half is then free, so the sorting takes a constant time for each row.
        let room = rows.try_reserve_exact(rows.len().max(16));
        room.ok().context("its rows do not fit in memory; split it, or allow more memory")?;
    }
    rows.push(row);
    Ok(())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use podmonitor_recording::{Bytes, Nanocores};

    use super::*;

    #[test]
    fn repeats_take_no_memory_in_any_order() {
        for distinct in [1, 2, 1000] {
            let mut rows = Container::default();
            for line in 0..100_000 {
                let time = Timestamp::from_second(i64::from(line % distinct)).unwrap();
                rows.add_sample(Point::new(time, Nanocores(1), Bytes(1), None), (0, line)).unwrap();
            }
            assert!(rows.samples.capacity() <= 2 * distinct as usize + 32, "{}", rows.samples.capacity());
            assert_eq!(rows.finish(None).0.len(), distinct as usize);
        }
    }
}
