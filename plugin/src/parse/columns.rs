//! Finds the columns in a header, and rewrites the cells of a line as a collector would have written them.

use std::io::{Cursor, SeekFrom};

use anyhow::{Result, ensure};
use csv::{ByteRecord, Position, ReaderBuilder};

use super::numbers::{self, Unit};
use super::schema::{self, AnyRow, KERNEL, NAMED, Schema, USAGE};
use super::times;

/// Only kernel.log has these columns, here without their underscores.
const KERNEL_WORDS: [&str; 3] = ["anonbytes", "peakbytes", "throttledperiods"];

pub enum BadLine {
    Damaged(String),
    /// With the reason why the time cannot be known.
    AmbiguousTime(String),
    /// With the mark that may or may not be a decimal one, and the CPU cell that has it.
    AmbiguousMark(char, String),
}

/// What a header says about the lines under it.
pub struct Columns {
    header_line: u32,
    is_standard: bool,
    pub separator: u8,
    schema: Schema,
    /// The schema's columns, and where each is.
    positions: Vec<(&'static str, Option<usize>)>,
    width: usize,
    pub decimal_mark: Option<char>,
    splitter: Splitter,
    /// The cells of the last line that had to be rewritten.
    rewritten: Vec<String>,
}

impl Columns {
    pub fn from_header(line: &[u8], number: u32) -> Result<Option<Self>> {
        // Making a CSV reader is too slow to do for each damaged line.
        let words = letters(line);
        let schema = if KERNEL_WORDS.iter().any(|word| words.contains(word)) { KERNEL } else { USAGE };
        let header = schema.series.header().trim_end();
        let columns: Vec<_> = header.split(',').collect();
        if columns[..NAMED].iter().filter(|name| words.contains(**name)).count() < 3 {
            return Ok(None);
        }
        for separator in [b',', b';', b'\t', b'|'] {
            let mut splitter = Splitter::new(separator);
            let names: Vec<_> = splitter.split(line).iter().map(letters).collect();
            if columns.iter().filter(|column| names.contains(&letters(column.as_bytes()))).count() < 3 {
                continue;
            }
            let (required, mut positions) = (&columns[..schema.required], Vec::new());
            for column in &columns {
                let name = letters(column.as_bytes());
                let mut places = (0..names.len()).filter(|index| names[*index] == name);
                let place = places.next();
                ensure!(
                    places.next().is_none(),
                    "line {number}: two columns are named {column}; remove or rename one"
                );
                ensure!(
                    place.is_some() || !required.contains(column),
                    "line {number}: there is no column {column}; the table needs {}",
                    required.join(", ")
                );
                positions.push((*column, place));
            }
            return Ok(Some(Self {
                header_line: number,
                is_standard: line == header.as_bytes(),
                separator,
                schema,
                positions,
                width: names.len(),
                decimal_mark: None,
                splitter,
                rewritten: Vec::new(),
            }));
        }
        Ok(None)
    }

    /// The row, and whether a spreadsheet seems to have rounded its memory.
    pub fn row<'a>(&'a mut self, line: &'a [u8]) -> Result<(AnyRow<'a>, bool), BadLine> {
        // Nearly every line is as a collector wrote it, and needs no rewriting.
        let is_plain = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte > b'"');
        if self.is_standard
            && (self.decimal_mark == Some('.') || !line.contains(&b'.'))
            && let Some(row) = self.schema.parse(line)
            && row.names().into_iter().all(is_plain)
        {
            return Ok((row, false));
        }
        let is_rounded = self.rewrite(line)?;
        let impossible = || BadLine::Damaged("a cell has a value that its column cannot have".to_owned());
        Ok((self.schema.row_of(&self.rewritten).ok_or_else(impossible)?, is_rounded))
    }

    /// Returns whether some memory looks rounded.
    fn rewrite(&mut self, line: &[u8]) -> Result<bool, BadLine> {
        let (cells, width) = (self.splitter.split(line), self.width);
        let needed = self.positions.iter().filter_map(|(_, at)| *at).max().map_or(0, |last| last + 1);
        // A cell too many may be half of a number, which has moved the others.
        let has_extra = cells.len() > width
            && (needed < width || cells.iter().skip(width).any(|it| !trim(it).is_empty()));
        if cells.len() < needed || has_extra {
            return Err(BadLine::Damaged(format!(
                "it has {} cells, and the header has {width}",
                cells.len()
            )));
        }
        let mut texts = Vec::new();
        for (index, (column, at)) in self.positions.iter().enumerate() {
            texts.push(match str::from_utf8(at.map_or(b"", |at| trim(&cells[at]))) {
                Ok("") if index < self.schema.filled => {
                    return Err(BadLine::Damaged(format!("{column} is empty")));
                }
                Ok(text) => text,
                Err(_) => return Err(BadLine::Damaged(format!("{column} is not UTF-8"))),
            });
        }
        let stamp = texts[0];
        let time = times::parse(stamp).ok_or_else(|| match times::ambiguity(stamp) {
            Some(cause) => BadLine::AmbiguousTime(format!("the timestamp {stamp:?} {cause}")),
            None => BadLine::Damaged(format!("the timestamp {stamp:?} is not a time")),
        })?;
        self.rewritten =
            [time.to_string()].into_iter().chain(texts[1..].iter().map(|text| (*text).to_owned())).collect();
        let mut is_rounded = false;
        // CPU comes last, because the other numbers may show which the decimal mark is.
        for unit in [Unit::Seconds, Unit::Whole, Unit::Millicores] {
            for (((column, _), text), cell) in self.positions.iter().zip(&texts).zip(&mut self.rewritten) {
                if text.is_empty() || schema::unit(column) != Some(unit) {
                    continue;
                }
                *cell =
                    numbers::rewrite(text, unit, &mut self.decimal_mark).map_err(|fault| match fault {
                        numbers::Fault::Ambiguous(mark) => BadLine::AmbiguousMark(mark, (*text).to_owned()),
                        numbers::Fault::Malformed => BadLine::Damaged(format!("{column} cannot be {text:?}")),
                    })?;
                // The kubelet counts memory in whole KiB, and the kernel in pages.
                is_rounded |= column.ends_with("bytes")
                    && text.contains(['e', 'E'])
                    && !cell.parse().is_ok_and(|bytes: u64| bytes.is_multiple_of(1024));
            }
        }
        Ok(is_rounded)
    }

    /// Whether a line that is no row may once have been one. Blank lines, titles and the comments in a collector's
    /// log never were.
    pub fn may_be_data(&mut self, line: &[u8], number: u32) -> bool {
        let cells = self.splitter.split(line);
        let filled = cells.iter().filter(|cell| !trim(cell).is_empty()).count();
        let is_title = number < self.header_line && (filled < 4 || !line.iter().any(u8::is_ascii_digit));
        filled > 0 && !is_title && !trim(&cells[0]).starts_with(b"# ")
    }
}

/// Splits each line by itself, so that a stray quote cannot swallow the rest of a file.
struct Splitter(csv::Reader<Cursor<Vec<u8>>>, ByteRecord);

impl Splitter {
    fn new(separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(Cursor::default());
        Self(reader, ByteRecord::new())
    }

    fn split(&mut self, line: &[u8]) -> &ByteRecord {
        let Self(reader, cells) = self;
        // Neither call can fail on bytes in memory. The reader drops a byte order mark, which joined files have inside.
        line.clone_into(reader.get_mut().get_mut());
        let _ = reader
            .seek_raw(SeekFrom::Start(0), Position::new())
            .and_then(|()| reader.read_byte_record(cells));
        cells
    }
}

fn letters(text: &[u8]) -> String {
    text.iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        // To CSV, a quote after a space is text.
        [b'"', cell @ .., b'"'] | cell => cell,
    }
}
