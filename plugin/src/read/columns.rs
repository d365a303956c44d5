//! Finds the columns in a header, and reads one line by them.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use podmonitor_recording::{Bytes, Nanocores, Row};

use super::cells::Cells;
use super::numbers::{self, Numbers, Unit};
use super::times;

const COLUMNS: [&str; 7] =
    ["timestamp", "namespace", "pod", "container", "cpu_millicores", "memory_bytes", "window_seconds"];
const TIME: usize = 0;
pub const CPU: usize = 4;
const MEMORY: usize = 5;
/// The only column that may be missing.
const WINDOW: usize = 6;

pub enum Fault {
    Damaged(String),
    /// The time cannot be known, and why.
    Time(String),
    /// This mark in the CPU cell may or may not be a decimal one.
    Mark(char),
}

/// What a header says about the lines under it.
pub struct Table {
    header_line: u32,
    pub separator: u8,
    /// Where each of [`COLUMNS`] is.
    positions: [Option<usize>; 7],
    width: usize,
    /// How many cells it takes to reach all of our columns.
    reach: usize,
    cells: Cells,
    pub numbers: Numbers,
    /// The rows of one sample share their time, which is the dearest cell to parse.
    last_time: (String, Timestamp),
}

impl Table {
    pub fn from_header(line: &[u8], number: u32) -> Result<Option<Self>> {
        let letters = |text: &[u8]| -> Vec<u8> {
            text.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase).collect()
        };
        // Making a CSV reader is too slow to do for each damaged line.
        let words = String::from_utf8(letters(line))?;
        if COLUMNS[..CPU].iter().filter(|name| words.contains(**name)).count() < 3 {
            return Ok(None);
        }
        for separator in [b',', b';', b'\t', b'|'] {
            let mut cells = Cells::new(separator);
            cells.split(line);
            let names: Vec<_> = cells.iter().map(letters).collect();
            let found = COLUMNS.map(|column| {
                let column = letters(column.as_bytes());
                (0..names.len()).filter(|index| names[*index] == column).collect::<Vec<_>>()
            });
            if found.iter().filter(|places| !places.is_empty()).count() < 3 {
                continue;
            }
            for (index, (column, places)) in COLUMNS.iter().zip(&found).enumerate() {
                ensure!(
                    places.len() < 2,
                    "line {number}: two columns are named {column}; remove or rename one"
                );
                ensure!(
                    index == WINDOW || !places.is_empty(),
                    "line {number}: there is no column {column}; the table needs {}",
                    COLUMNS[..WINDOW].join(", ")
                );
            }
            let positions = found.map(|places| places.first().copied());
            let reach = positions.iter().flatten().max().map_or(0, |last| last + 1);
            let numbers = Numbers::default();
            return Ok(Some(Self {
                header_line: number,
                separator,
                positions,
                width: names.len(),
                reach,
                cells,
                numbers,
                last_time: Default::default(),
            }));
        }
        Ok(None)
    }

    /// The row, and whether a spreadsheet seems to have rounded its memory.
    pub fn row(&mut self, line: &[u8]) -> Result<(Row<'_>, bool), Fault> {
        self.cells.split(line);
        let count = self.cells.count();
        // A cell too many may be half of a number, which has moved the others.
        let has_surplus = count > self.width
            && (self.reach < self.width || self.cells.iter().skip(self.width).any(|c| !c.is_empty()));
        if count < self.reach || has_surplus {
            return Err(Fault::Damaged(format!("it has {count} cells, and the header has {}", self.width)));
        }
        let time = self.time()?;
        // CPU comes last, because the others may show which the decimal mark is.
        let has_window = self.positions[WINDOW].is_some_and(|position| !self.cells.get(position).is_empty());
        let window =
            has_window.then(|| self.number(WINDOW, Unit::Seconds)).transpose()?.map(Duration::from_nanos);
        let memory = Bytes(self.number(MEMORY, Unit::Bytes)?);
        let cpu = Nanocores(self.number(CPU, Unit::Millicores)?);
        // The kubelet counts memory in whole KiB.
        let is_rounded = !memory.0.is_multiple_of(1024) && self.text(MEMORY)?.contains(['e', 'E']);
        let (namespace, pod, container) = (self.text(1)?, self.text(2)?, self.text(3)?);
        Ok((Row { time, namespace, pod, container, cpu, memory, window }, is_rounded))
    }

    fn time(&mut self) -> Result<Timestamp, Fault> {
        let stamp = text(&self.cells, self.positions[TIME], TIME)?;
        let (last_stamp, last_time) = &mut self.last_time;
        if stamp != last_stamp {
            *last_time = times::parse(stamp).ok_or_else(|| match times::ambiguity(stamp) {
                Some(cause) => Fault::Time(format!("the timestamp {stamp:?} {cause}")),
                None => Fault::Damaged(format!("the timestamp {stamp:?} is not a time")),
            })?;
            stamp.clone_into(last_stamp);
        }
        Ok(*last_time)
    }

    pub fn text(&self, column: usize) -> Result<&str, Fault> {
        text(&self.cells, self.positions[column], column)
    }

    fn number(&mut self, column: usize, unit: Unit) -> Result<u64, Fault> {
        let text = text(&self.cells, self.positions[column], column)?;
        self.numbers.read(text, unit).map_err(|fault| match fault {
            numbers::Fault::Ambiguous(mark) => Fault::Mark(mark),
            numbers::Fault::Malformed => Fault::Damaged(format!("{} cannot be {text:?}", COLUMNS[column])),
        })
    }

    /// Whether the line last split, which is no row, may once have been one. Blank lines, titles and the
    /// comments in a collector's log never were.
    pub fn may_be_data(&self, number: u32) -> bool {
        let filled = self.cells.iter().filter(|cell| !cell.is_empty()).count();
        let has_digits = self.cells.iter().flatten().any(u8::is_ascii_digit);
        let is_title = number < self.header_line && (filled < 4 || !has_digits);
        filled > 0 && !is_title && !self.cells.get(0).starts_with(b"# ")
    }
}

fn text(cells: &Cells, position: Option<usize>, column: usize) -> Result<&str, Fault> {
    match str::from_utf8(position.map_or(b"", |position| cells.get(position))) {
        Ok("") => Err(Fault::Damaged(format!("{} is empty", COLUMNS[column]))),
        Ok(text) => Ok(text),
        Err(_) => Err(Fault::Damaged(format!("{} is not UTF-8", COLUMNS[column]))),
    }
}
