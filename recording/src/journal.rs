//! One series of line files, appended to and rotated.
//!
//! Invariants:
//! - An append that returns `Ok` is on disk. One that fails is undone before anything else is written.
//! - No line follows a torn one: an unfinished last line is cut off first.
//! - Every file begins with the series' header, and a closed file never changes.
//! - Closed names sort in the order of writing, even when the clock stands still or steps back.

use std::io::{self, BufReader, Read};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::layout::Series;
use crate::lines::{Line, Lines};
use crate::volume::Volume;

/// A place in a series: `offset` bytes into the file that follows the closed file `after`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    after: String,
    offset: u64,
}

impl Cursor {
    /// The start of the file that follows this closed one.
    pub(crate) fn after(closed: &str) -> Self {
        Self { after: closed.to_owned(), offset: 0 }
    }
}

#[derive(Debug)]
pub struct Journal {
    series: Series,
    /// Oldest first.
    closed: Vec<String>,
    /// The name of the newest closed file, even if that file has been dropped.
    newest: String,
    /// The length of the open file's complete lines that were written successfully.
    size: u64,
    /// A change failed, so the folder may hold more or less than the fields above say.
    needs_recovery: bool,
}

impl Journal {
    /// Only reads, so that a recording on a full volume still opens.
    pub fn open(volume: &impl Volume, series: Series, known: &Cursor) -> io::Result<Self> {
        let size = complete_length(volume, series.open_name())?;
        let mut journal =
            Self { series, closed: Vec::new(), newest: known.after.clone(), size, needs_recovery: true };
        journal.list(volume)?;
        Ok(journal)
    }

    pub fn closed(&self) -> &[String] {
        &self.closed
    }

    pub fn end(&self) -> Cursor {
        Cursor { after: self.newest.clone(), offset: self.size }
    }

    /// Calls `visit` with each whole line after `from`.
    pub fn replay(
        &self,
        volume: &impl Volume,
        from: &Cursor,
        mut visit: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        let closed = self.closed.iter().filter(|name| **name > from.after).map(String::as_str);
        let open = (self.size > 0).then_some(self.series.open_name());
        for (index, name) in closed.chain(open).enumerate() {
            let offset = if index == 0 && from.offset <= volume.size(name)? { from.offset } else { 0 };
            let mut lines = Lines::new(BufReader::new(volume.read(name, offset)?));
            while let Some(line) = lines.next_line()? {
                if let Line::Whole(line) = line {
                    visit(line);
                }
            }
        }
        Ok(())
    }

    /// Appends whole `lines`, to a new file if they would take the open one past `max_size`. With no lines it
    /// only makes sure that the open file exists and ends with a complete line.
    pub fn append(&mut self, volume: &impl Volume, lines: &[u8], max_size: u64) -> io::Result<()> {
        let result = self.recover(volume).and_then(|()| self.write(volume, lines, max_size));
        if result.is_err() {
            self.needs_recovery = true;
            // Readers should not see a torn line while the fault lasts. If this fails, the next append tries again.
            let _ = self.recover(volume);
        }
        result
    }

    pub fn drop_oldest(&mut self, volume: &impl Volume) -> io::Result<()> {
        if let Some(oldest) = self.closed.first() {
            volume.remove(oldest)?;
            self.closed.remove(0);
        }
        Ok(())
    }

    fn header(&self) -> &'static [u8] {
        self.series.header().as_bytes()
    }

    fn write(&mut self, volume: &impl Volume, lines: &[u8], max_size: u64) -> io::Result<()> {
        let has_records = self.size > self.header().len() as u64;
        if has_records && !lines.is_empty() && self.size + lines.len() as u64 > max_size {
            self.rotate(volume)?;
        }
        let bytes = [if self.size == 0 { self.header() } else { b"" }, lines].concat();
        if self.size == 0 || !bytes.is_empty() {
            volume.append(self.series.open_name(), &bytes)?;
        }
        self.size += bytes.len() as u64;
        Ok(())
    }

    /// Makes the open file and `size` agree again, after a failed write or a change by someone else.
    fn recover(&mut self, volume: &impl Volume) -> io::Result<()> {
        let name = self.series.open_name();
        let actual = volume.size(name)?;
        let ours = actual == self.size || (actual > self.size && self.needs_recovery);
        let size = if ours { self.size } else { complete_length(volume, name)? };
        // The list and the size make a cursor, so they change together or not at all.
        if self.needs_recovery {
            self.list(volume)?;
        }
        self.size = size;
        if actual > self.size {
            volume.truncate(name, self.size)?;
        }
        self.needs_recovery = false;
        Ok(())
    }

    fn list(&mut self, volume: &impl Volume) -> io::Result<()> {
        let mut names = volume.list()?;
        names.retain(|name| self.series.closed_time(name).is_some());
        names.sort();
        if let Some(last) = names.last().filter(|last| **last > self.newest) {
            self.newest.clone_from(last);
        }
        self.closed = names;
        Ok(())
    }

    fn rotate(&mut self, volume: &impl Volume) -> io::Result<()> {
        let second = SignedDuration::from_secs(1);
        let earliest = self.series.closed_time(&self.newest).and_then(|time| time.checked_add(second).ok());
        let name = self.series.closed_name(self.first_time(volume)?.max(earliest).unwrap_or_default());
        volume.rename(self.series.open_name(), &name)?;
        self.newest.clone_from(&name);
        self.closed.push(name);
        self.size = 0;
        Ok(())
    }

    fn first_time(&self, volume: &impl Volume) -> io::Result<Option<Timestamp>> {
        let mut lines = Lines::new(BufReader::new(volume.read(self.series.open_name(), 0)?));
        while let Some(line) = lines.next_line()? {
            let time = match (line, self.series) {
                (Line::Whole(line), Series::Events) => Event::parse(line).map(|event| event.time),
                // A row begins with its time.
                (Line::Whole(line), _) => {
                    String::from_utf8_lossy(line).split(',').next().and_then(|it| it.parse().ok())
                }
                _ => None,
            };
            if time.is_some() {
                return Ok(time);
            }
        }
        Ok(None)
    }
}

/// The size of a file up to its last end of line.
fn complete_length(volume: &impl Volume, name: &str) -> io::Result<u64> {
    let (mut end, mut block) = (volume.size(name)?, Vec::new());
    while end > 0 {
        let start = end.saturating_sub(4096);
        block.clear();
        volume.read(name, start)?.take(end - start).read_to_end(&mut block)?;
        if let Some(index) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(start + index as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
