//! Reads a table of samples or kernel readings, as a collector wrote it or as a spreadsheet saved it.
//!
//! A line becomes a row, is ignored because it is clearly not data, is skipped and counted as damaged, or
//! ends the reading because it could mean two things. Nothing is guessed.

use std::io::BufRead;
use std::mem;

use anyhow::{Result, bail, ensure};
use podmonitor_recording::lines::{Line, Lines};
use podmonitor_recording::sample::HEADER;

use super::builder::RecordingBuilder;
use super::columns::{BadLine, Columns};

/// How much may wait for a header, or for a number that shows the decimal mark.
const MOST_HELD: usize = 64 << 20;

pub fn read(text: impl BufRead, builder: &mut RecordingBuilder) -> Result<()> {
    let mut reader = Reader {
        builder,
        columns: None,
        held: Vec::new(),
        held_size: 0,
        rows: 0,
        last_row: Vec::new(),
        first_damage: None,
    };
    let (mut lines, mut number) = (Lines::new(text), 0_u32);
    while let Some(line) = lines.next_line()? {
        number = number.saturating_add(1);
        reader.builder.count_line()?;
        match line {
            // It would give the same row again.
            Line::Whole(line) if reader.rows > 0 && line == reader.last_row => {}
            Line::Whole(line) | Line::Unfinished(line) => reader.line(line, number)?,
            Line::TooLong => reader.skip(number, "it is longer than 64 KiB".to_owned()),
        }
    }
    reader.resolve_held()?;
    match reader.first_damage {
        Some(damage) if reader.rows == 0 && number > 2 => bail!("no row can be read; {damage}"),
        _ => Ok(()),
    }
}

struct Reader<'a> {
    builder: &'a mut RecordingBuilder,
    columns: Option<Columns>,
    /// Lines that a later one will explain, with their numbers.
    held: Vec<(Box<[u8]>, u32)>,
    held_size: usize,
    rows: u64,
    last_row: Vec<u8>,
    first_damage: Option<String>,
}

impl Reader<'_> {
    fn line(&mut self, line: &[u8], number: u32) -> Result<()> {
        let Some(columns) = &mut self.columns else {
            // What is above the first header is a title, or rows that were sorted past it.
            self.columns = Columns::from_header(line, number)?;
            return if self.columns.is_some() { self.retry_held() } else { self.hold(line, number) };
        };
        match columns.row(line) {
            Ok((row, is_rounded)) => {
                self.rows += 1;
                line.clone_into(&mut self.last_row);
                if is_rounded {
                    self.builder.note_rounding(number);
                }
                self.builder.add_row(row, number)?;
                if !self.held.is_empty() && columns.decimal_mark.is_some() {
                    self.retry_held()?;
                }
            }
            Err(BadLine::AmbiguousMark(..)) => self.hold(line, number)?,
            Err(BadLine::AmbiguousTime(cause)) => {
                bail!(
                    "line {number}: {cause}; format the column as yyyy-mm-dd hh:mm:ss, or use the original file"
                )
            }
            Err(BadLine::Damaged(cause)) => {
                let is_data = columns.may_be_data(line, number);
                if let Some(columns) = Columns::from_header(line, number)? {
                    self.resolve_held()?;
                    self.columns = Some(columns);
                } else if is_data {
                    self.skip(number, cause);
                }
            }
        }
        Ok(())
    }

    fn skip(&mut self, number: u32, cause: String) {
        self.first_damage.get_or_insert_with(|| format!("line {number}: {cause}"));
        self.builder.skip(number, cause);
    }

    fn hold(&mut self, line: &[u8], number: u32) -> Result<()> {
        if !line.trim_ascii().is_empty() {
            self.held.push((line.into(), number));
            self.held_size += line.len() + size_of::<(Box<[u8]>, u32)>();
        }
        if self.held_size > MOST_HELD { self.resolve_held() } else { Ok(()) }
    }

    fn retry_held(&mut self) -> Result<()> {
        self.held_size = 0;
        mem::take(&mut self.held).iter().try_for_each(|(line, number)| self.line(line, *number))
    }

    /// Nothing more will explain the held lines.
    fn resolve_held(&mut self) -> Result<()> {
        let Some((line, number)) = self.held.first() else { return Ok(()) };
        let Some(columns) = &mut self.columns else {
            bail!("there is no header; the table needs the line {}, in UTF-8 or UTF-16", HEADER.trim_end());
        };
        if let Err(BadLine::AmbiguousMark(mark, cpu)) = columns.row(line) {
            // Spreadsheets use semicolons where the comma is the decimal mark.
            ensure!(
                matches!((columns.separator, mark), (b';', ',') | (b',' | b'\t', '.')),
                "line {number}: the {mark:?} in cpu_millicores {cpu:?} may be a decimal mark or set off thousands; \
                 save the file with commas between cells and points in numbers",
            );
            columns.decimal_mark = Some(mark);
        }
        self.retry_held()
    }
}
