//! A recording that is open for writing: both series of files, and the summary of what they hold.

use std::io;

use crate::checkpoint::Checkpoint;
use crate::error::OpenError;
use crate::event::Event;
use crate::journal::Journal;
use crate::layout::Series;
use crate::record::{FORMAT, Record};
use crate::sample::Row;
use crate::summary::Summary;
use crate::volume::{Volume, is_full};

/// How much is written between two checkpoints, and so how much a restart reads at most.
const CHECKPOINT_EVERY: usize = 256 << 10;
/// Events are rare, so their files need not take half of the volume.
const LARGEST_EVENTS_FILE: u64 = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub file_size: u64,
    /// For each series, its open file included.
    pub files: u32,
}

impl Limits {
    /// The most that both series hold, counting the moment between a rotation and the drop that follows it.
    pub fn footprint(self) -> u64 {
        let files = Series::ALL.iter().map(|series| self.size_of(*series)).sum::<u64>();
        files * u64::from(self.files) + (64 << 10)
    }

    /// The nearest limits whose footprint fits in `space`: fewer files, then smaller ones.
    #[must_use]
    pub fn within(mut self, space: u64) -> Self {
        while self.footprint() > space && self.files > 2 {
            self.files -= 1;
        }
        while self.footprint() > space && self.file_size >= 2 << 10 {
            self.file_size /= 2;
        }
        self
    }

    fn size_of(self, series: Series) -> u64 {
        if series == Series::Usage { self.file_size } else { self.file_size.min(LARGEST_EVENTS_FILE) }
    }
}

#[derive(Debug)]
pub struct Store<V> {
    volume: V,
    usage: Journal,
    events: Journal,
    summary: Summary,
    since_checkpoint: usize,
}

impl<V: Volume> Store<V> {
    /// Reads what is there and writes nothing. Damaged lines are skipped.
    pub fn open(volume: V) -> Result<Self, OpenError> {
        let has_files =
            volume.list()?.iter().any(|name| Series::of(name).is_some_and(|it| it != Series::Kernel));
        let from = if has_files { Checkpoint::load(&volume)? } else { Checkpoint::default() };
        let usage = Journal::open(&volume, Series::Usage, &from.usage)?;
        let events = Journal::open(&volume, Series::Events, &from.events)?;
        let (mut summary, mut since_checkpoint) = (from.summary, 0);
        usage.replay(&volume, &from.usage, |line| {
            since_checkpoint += line.len();
            Row::parse(line).inspect(|row| summary.add_row(row));
        })?;
        events.replay(&volume, &from.events, |line| {
            since_checkpoint += line.len();
            Event::parse(line).inspect(|event| summary.add_event(event));
        })?;
        if summary.format > FORMAT {
            return Err(OpenError::NewerFormat(summary.format));
        }
        Ok(Self { volume, usage, events, summary, since_checkpoint })
    }

    /// The summary of everything on disk, and of the files that were dropped.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn volume(&self) -> &V {
        &self.volume
    }

    /// Repairs a torn last line and makes the open files, so that they can be read before the first record.
    pub fn prepare(&mut self) -> io::Result<()> {
        self.usage.append(&self.volume, b"", u64::MAX)?;
        self.events.append(&self.volume, b"", u64::MAX)
    }

    /// On `Ok` the record is on disk and synced. On an error it is not in the recording, and may be appended again.
    pub fn append(&mut self, record: &Record, limits: Limits) -> io::Result<()> {
        let (journal, series, lines) = match record {
            Record::Sample(target, sample) => (&mut self.usage, Series::Usage, sample.to_csv(target)?),
            Record::Event(event) => (&mut self.events, Series::Events, (event.to_json() + "\n").into_bytes()),
        };
        journal.append(&self.volume, &lines, limits.size_of(series))?;
        self.summary.add(record);
        self.since_checkpoint = self.since_checkpoint.saturating_add(lines.len());
        if self.since_checkpoint >= CHECKPOINT_EVERY {
            // The record is safe either way, and the next one tries again.
            let _ = self.checkpoint();
        }
        Ok(())
    }

    /// The oldest file of a series that has too many.
    pub fn surplus(&self, limits: Limits) -> Option<String> {
        let closed = [self.usage.closed(), self.events.closed()].into_iter();
        closed.filter(|all| all.len() >= limits.files as usize).find_map(<[_]>::first).cloned()
    }

    /// Deletes that file, once a checkpoint holds its totals. On a full volume it goes first, to make the room.
    pub fn drop_file(&mut self, surplus: &str) -> io::Result<()> {
        let saved = match self.checkpoint() {
            Err(error) if is_full(&error) => false,
            other => other.map(|()| true)?,
        };
        let journal =
            if Series::of(surplus) == Some(Series::Usage) { &mut self.usage } else { &mut self.events };
        journal.drop_oldest(&self.volume)?;
        if saved { Ok(()) } else { self.checkpoint() }
    }

    fn checkpoint(&mut self) -> io::Result<()> {
        self.since_checkpoint = CHECKPOINT_EVERY;
        Checkpoint { summary: self.summary.clone(), usage: self.usage.end(), events: self.events.end() }
            .save(&self.volume)?;
        self.since_checkpoint = 0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_shrink_to_fit_and_no_further() {
        let wanted = Limits { file_size: 16 << 20, files: 8 };
        assert_eq!(wanted.within(1 << 30), wanted);
        assert_eq!(wanted.within(60 << 20), Limits { file_size: 16 << 20, files: 3 });
        assert_eq!(wanted.within(5 << 20), Limits { file_size: 1 << 20, files: 2 });
    }
}
