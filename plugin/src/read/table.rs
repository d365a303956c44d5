//! Reads a table of samples, as a collector wrote it or as a spreadsheet saved it.
//!
//! A line becomes a row, is passed over because it is plainly no data, is skipped and counted as damaged, or
//! ends the reading because it could mean two things. None is guessed at.

use std::io::BufRead;
use std::mem;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use podmonitor_recording::lines::{Line, Lines};
use podmonitor_recording::sample::HEADER;
use podmonitor_recording::{Bytes, Nanocores, Row};

use super::cells::Cells;
use super::numbers::{self, Numbers, Unit};
use super::{Loader, times};

const COLUMNS: [&str; 7] =
    ["timestamp", "namespace", "pod", "container", "cpu_millicores", "memory_bytes", "window_seconds"];
const TIME: usize = 0;
const CPU: usize = 4;
const MEMORY: usize = 5;
/// The only column that may be missing.
const WINDOW: usize = 6;
/// How much may wait for a header, or for a number that shows the decimal mark.
const MOST_HELD: usize = 64 << 20;

pub fn read(text: impl BufRead, loader: &mut Loader) -> Result<()> {
    let mut reader =
        Reader { loader, table: None, held: Vec::new(), held_size: 0, rows: 0, first_damage: None };
    let (mut lines, mut number) = (Lines::new(text), 0_u32);
    while let Some(line) = lines.next_line()? {
        number = number.saturating_add(1);
        match line {
            Line::Whole(line) | Line::Unfinished(line) => reader.line(line, number)?,
            Line::TooLong => reader.skip(number, "it is longer than 64 KiB".to_owned()),
        }
    }
    reader.settle()?;
    match reader.first_damage {
        Some(damage) if reader.rows == 0 && number > 2 => bail!("no row can be read; {damage}"),
        _ => Ok(()),
    }
}

enum Fault {
    Damaged(String),
    /// The time cannot be known, and why.
    Time(String),
    /// This mark in the CPU cell may or may not be a decimal one.
    Mark(char),
}

struct Reader<'a> {
    loader: &'a mut Loader,
    table: Option<Table>,
    /// Lines that a later one will explain, with their numbers.
    held: Vec<(Box<[u8]>, u32)>,
    held_size: usize,
    rows: u64,
    first_damage: Option<String>,
}

impl Reader<'_> {
    fn line(&mut self, line: &[u8], number: u32) -> Result<()> {
        let Some(table) = &mut self.table else {
            return match Table::from_header(line, number)? {
                Some(table) => self.begin(table),
                None => self.hold(line, number),
            };
        };
        match table.row(line) {
            Ok((row, is_rounded)) => {
                self.rows += 1;
                if is_rounded {
                    self.loader.note_rounding(number);
                }
                self.loader.add_row(&row, number)?;
                if !self.held.is_empty() && table.numbers.decimal_mark.is_some() {
                    self.release()?;
                }
            }
            Err(Fault::Mark(_)) => self.hold(line, number)?,
            Err(Fault::Time(cause)) => {
                bail!(
                    "line {number}: {cause}; format the column as yyyy-mm-dd hh:mm:ss, or use the original file"
                )
            }
            Err(Fault::Damaged(cause)) => {
                let is_data = table.may_be_data(number);
                if let Some(table) = Table::from_header(line, number)? {
                    self.settle()?;
                    self.table = Some(table);
                } else if is_data {
                    self.skip(number, cause);
                }
            }
        }
        Ok(())
    }

    /// What is above the first header is a title, or rows that were sorted past it.
    fn begin(&mut self, table: Table) -> Result<()> {
        self.table = Some(table);
        self.release()
    }

    fn skip(&mut self, number: u32, cause: String) {
        self.first_damage.get_or_insert_with(|| format!("line {number}: {cause}"));
        self.loader.skip(number, cause);
    }

    fn hold(&mut self, line: &[u8], number: u32) -> Result<()> {
        if !line.trim_ascii().is_empty() {
            self.held.push((line.into(), number));
            self.held_size += line.len() + size_of::<(Box<[u8]>, u32)>();
        }
        if self.held_size > MOST_HELD { self.settle() } else { Ok(()) }
    }

    fn release(&mut self) -> Result<()> {
        self.held_size = 0;
        mem::take(&mut self.held).iter().try_for_each(|(line, number)| self.line(line, *number))
    }

    /// Nothing more will explain the held lines.
    fn settle(&mut self) -> Result<()> {
        let Some((line, number)) = self.held.first() else { return Ok(()) };
        let Some(table) = &mut self.table else {
            bail!("there is no header; the table needs the line {}, in UTF-8 or UTF-16", HEADER.trim_end());
        };
        if let Err(Fault::Mark(mark)) = table.row(line) {
            // Spreadsheets use semicolons where the comma is the decimal mark.
            ensure!(
                matches!((table.separator, mark), (b';', ',') | (b',' | b'\t', '.')),
                "line {number}: the {mark:?} in cpu_millicores {:?} may be a decimal mark or set off thousands; \
                 save the file with commas between cells and points in numbers",
                table.text(CPU).unwrap_or_default(),
            );
            table.numbers.decimal_mark = Some(mark);
        }
        self.release()
    }
}

/// What a header says about the lines under it.
struct Table {
    header_line: u32,
    separator: u8,
    /// Where each of [`COLUMNS`] is.
    positions: [Option<usize>; 7],
    width: usize,
    /// How many cells it takes to reach all of our columns.
    reach: usize,
    cells: Cells,
    numbers: Numbers,
    /// The rows of one sample share their time, which is the dearest cell to parse.
    last_time: (String, Timestamp),
}

impl Table {
    fn from_header(line: &[u8], number: u32) -> Result<Option<Self>> {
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
    fn row(&mut self, line: &[u8]) -> Result<(Row<'_>, bool), Fault> {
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

    fn text(&self, column: usize) -> Result<&str, Fault> {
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
    fn may_be_data(&self, number: u32) -> bool {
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
