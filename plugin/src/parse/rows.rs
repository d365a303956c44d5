//! The rows of one container while they are read. A repeat takes no memory, however the rows are ordered.

use anyhow::{Context, Result};
use jiff::Timestamp;
use podmonitor_analysis::Point;
use podmonitor_recording::kernel::KernelReading;
use podmonitor_recording::{Bytes, Nanocores};

/// A point, and where it was read.
#[derive(Clone, Copy, Debug)]
pub struct RowAt {
    pub point: Point,
    /// The number of its file, and its line.
    pub place: (u32, u32),
}

impl RowAt {
    fn reading(&self) -> (Timestamp, Nanocores, Bytes) {
        (self.point.time, self.point.cpu, self.point.memory)
    }
}

pub trait Repeatable: Sized {
    /// Also puts the rows in the order of time.
    fn remove_repeats(rows: &mut Vec<Self>);
}

impl Repeatable for RowAt {
    fn remove_repeats(rows: &mut Vec<Self>) {
        rows.sort_unstable_by_key(|row| (row.reading(), row.place));
        rows.dedup_by_key(|row| row.reading());
    }
}

impl Repeatable for KernelReading {
    fn remove_repeats(rows: &mut Vec<Self>) {
        rows.sort_unstable();
        rows.dedup();
    }
}

#[derive(Debug)]
pub struct Rows<T>(Vec<T>);

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Repeatable> Rows<T> {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, row: T) -> Result<()> {
        if self.0.len() == self.0.capacity() {
            T::remove_repeats(&mut self.0);
            // At least half is then free, so the sorting takes a constant time for each row.
            self.0
                .try_reserve_exact(self.0.len().max(16))
                .ok()
                .context("its rows do not fit in memory; split it, or allow more memory")?;
        }
        self.0.push(row);
        Ok(())
    }

    /// In the order of time, each reading once. It is `None` if there are no rows.
    pub fn finish(mut self) -> Option<Vec<T>> {
        T::remove_repeats(&mut self.0);
        Some(self.0).filter(|rows| !rows.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_take_no_memory_in_any_order() {
        for distinct in [1, 2, 1000] {
            let mut rows = Rows::default();
            for line in 0..100_000 {
                let time = Timestamp::from_second(i64::from(line % distinct)).unwrap();
                rows.add(RowAt { point: Point::new(time, Nanocores(1), Bytes(1), None), place: (0, line) })
                    .unwrap();
            }
            assert!(rows.0.capacity() <= 2 * distinct as usize + 32, "{}", rows.0.capacity());
            assert_eq!(rows.finish().unwrap().len(), distinct as usize);
        }
    }
}
