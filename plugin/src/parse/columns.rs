//! Finds the columns in a header, and rewrites the cells of a line as a collector would have written them.

use std::io::{Cursor, SeekFrom};

use anyhow::{Result, ensure};
use csv::{ByteRecord, Position, ReaderBuilder};
use podmonitor_recording::Row;
use podmonitor_recording::sample::HEADER;

use super::numbers::{self, Numbers, Unit};
use super::times;

const COLUMNS: [&str; 7] =
    ["timestamp", "namespace", "pod", "container", "cpu_millicores", "memory_bytes", "window_seconds"];
const TIME: usize = 0;
const CPU: usize = 4;
const MEMORY: usize = 5;
/// The only column that may be missing.
const WINDOW: usize = 6;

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
    /// Where each of [`COLUMNS`] is.
    positions: [Option<usize>; 7],
    width: usize,
    pub numbers: Numbers,
    splitter: Splitter,
    /// The cells of the last line that had to be rewritten.
    rewritten: [String; 7],
}

impl Columns {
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
            let mut splitter = Splitter::new(separator);
            let names: Vec<_> = splitter.split(line).iter().map(letters).collect();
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
            return Ok(Some(Self {
                header_line: number,
                is_standard: line == HEADER.trim_end().as_bytes(),
                separator,
                positions: found.map(|places| places.first().copied()),
                width: names.len(),
                numbers: Numbers::default(),
                splitter,
                rewritten: Default::default(),
            }));
        }
        Ok(None)
    }

    /// The row, and whether a spreadsheet seems to have rounded its memory.
    pub fn row<'a>(&'a mut self, line: &'a [u8]) -> Result<(Row<'a>, bool), BadLine> {
        // Nearly every line is as a collector wrote it, and needs no rewriting.
        let is_plain = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte > b'"');
        if self.is_standard
            && (self.numbers.decimal_mark == Some('.') || !line.contains(&b'.'))
            && let Some(row) = Row::parse(line)
            && [row.namespace, row.pod, row.container].into_iter().all(is_plain)
        {
            return Ok((row, false));
        }
        let has_exponent = self.rewrite(line)?;
        let row = Row::from_cells(self.rewritten.each_ref().map(String::as_str));
        let row = row.ok_or_else(|| BadLine::Damaged("it is not a row of samples".to_owned()))?;
        // The kubelet counts memory in whole KiB.
        Ok((row, has_exponent && !row.memory.0.is_multiple_of(1024)))
    }

    /// Returns whether the memory had an exponent.
    fn rewrite(&mut self, line: &[u8]) -> Result<bool, BadLine> {
        let (cells, width) = (self.splitter.split(line), self.width);
        let needed = self.positions.iter().flatten().max().map_or(0, |last| last + 1);
        // A cell too many may be half of a number, which has moved the others.
        let has_extra = cells.len() > width
            && (needed < width || cells.iter().skip(width).any(|it| !trim(it).is_empty()));
        if cells.len() < needed || has_extra {
            return Err(BadLine::Damaged(format!(
                "it has {} cells, and the header has {width}",
                cells.len()
            )));
        }
        let text =
            |column: usize| match str::from_utf8(self.positions[column].map_or(b"", |at| trim(&cells[at]))) {
                Ok("") if column != WINDOW => Err(BadLine::Damaged(format!("{} is empty", COLUMNS[column]))),
                Ok(text) => Ok(text),
                Err(_) => Err(BadLine::Damaged(format!("{} is not UTF-8", COLUMNS[column]))),
            };
        let mut number = |column: usize, unit| match text(column)? {
            "" => Ok(String::new()),
            text => self.numbers.rewrite(text, unit).map_err(|fault| match fault {
                numbers::Fault::Ambiguous(mark) => BadLine::AmbiguousMark(mark, text.to_owned()),
                numbers::Fault::Malformed => {
                    BadLine::Damaged(format!("{} cannot be {text:?}", COLUMNS[column]))
                }
            }),
        };
        let stamp = text(TIME)?;
        let time = times::parse(stamp).ok_or_else(|| match times::ambiguity(stamp) {
            Some(cause) => BadLine::AmbiguousTime(format!("the timestamp {stamp:?} {cause}")),
            None => BadLine::Damaged(format!("the timestamp {stamp:?} is not a time")),
        })?;
        // CPU comes last, because the other numbers may show which the decimal mark is.
        let (window, memory) = (number(WINDOW, Unit::Seconds)?, number(MEMORY, Unit::Bytes)?);
        let cpu = number(CPU, Unit::Millicores)?;
        self.rewritten =
            [time.to_string(), text(1)?.into(), text(2)?.into(), text(3)?.into(), cpu, memory, window];
        Ok(text(MEMORY)?.contains(['e', 'E']))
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

fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        // To CSV, a quote after a space is text.
        [b'"', cell @ .., b'"'] | cell => cell,
    }
}
