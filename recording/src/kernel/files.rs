//! `kernel.log` and its closed files. They have their own share of the volume, and give way to the other files.

use std::io;

use super::row::KernelRow;
use crate::journal::{Cursor, Journal};
use crate::layout::Series;
use crate::volume::Volume;

/// The share is cut into this many files, so that dropping one loses little.
const FILES: u64 = 8;
/// This much of the closed files is read back. It is more than the agent's ring holds of any usual pod.
const READ_BACK: u64 = 4 << 20;

/// It takes the volume for each call, since the [`crate::Store`] owns that.
#[derive(Debug)]
pub struct KernelFiles(Journal);

impl KernelFiles {
    /// Calls `visit` with each row of the newest files. Damaged lines are skipped.
    pub fn open(volume: &impl Volume, mut visit: impl FnMut(KernelRow<'_>)) -> io::Result<Self> {
        let journal = Journal::open(volume, Series::Kernel, &Cursor::default())?;
        let (mut older, mut size) = (journal.closed(), 0);
        while let Some((newest, rest)) = older.split_last().filter(|_| size < READ_BACK) {
            (older, size) = (rest, size + volume.size(newest)?);
        }
        let from = older.last().map(|name| Cursor::after(name)).unwrap_or_default();
        journal.replay(volume, &from, |line| KernelRow::parse(line).map_or((), &mut visit))?;
        Ok(Self(journal))
    }

    /// Whether rows may have been written that [`Self::open`] did not show.
    pub fn has_rotated(&self) -> bool {
        !self.0.closed().is_empty()
    }

    /// The most bytes that one call of [`Self::append`] may take.
    pub fn largest_append(share: u64) -> u64 {
        share / FILES / 2
    }

    /// On `Ok` the lines are on disk and synced. After an error none of them is.
    pub fn append(&mut self, volume: &impl Volume, lines: &[u8], share: u64) -> io::Result<()> {
        self.shrink_to(volume, share.saturating_sub(lines.len() as u64))?;
        self.0.append(volume, lines, share / FILES)
    }

    /// Drops the oldest files until the rest fit in `room`.
    pub fn shrink_to(&mut self, volume: &impl Volume, room: u64) -> io::Result<()> {
        while self.size(volume)? > room && self.drop_oldest(volume)? {}
        Ok(())
    }

    /// Drops the oldest file, which may be the open one. Returns whether there was any.
    pub fn drop_oldest(&mut self, volume: &impl Volume) -> io::Result<bool> {
        if self.has_rotated() {
            return self.0.drop_oldest(volume).map(|()| true);
        }
        let name = Series::Kernel.open_name();
        let exists = volume.size(name)? > 0;
        volume.remove(name).map(|()| exists)
    }

    fn size(&self, volume: &impl Volume) -> io::Result<u64> {
        let names = self.0.closed().iter().map(String::as_str).chain([Series::Kernel.open_name()]);
        names.map(|name| volume.size(name)).sum()
    }
}
