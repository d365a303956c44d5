//! Splits one line into cells. Each line stands alone, so a stray quote cannot swallow the rest of a file.

use std::mem;
use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

/// Joined files have it in their middle too.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Cells {
    separator: u8,
    reader: Reader,
    text: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Cells {
    pub fn new(separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Self { separator, reader, text: Vec::new(), spans: Vec::new() }
    }

    pub fn split(&mut self, line: &[u8]) {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        self.spans.clear();
        line.clone_into(&mut self.text);
        if line.contains(&b'"') {
            return self.unquote(line);
        }
        // A collector writes no quotes, and this is several times faster than the reader.
        let mut start = 0;
        for cell in line.split(|byte| *byte == self.separator) {
            self.spans.push(start..start + cell.len());
            start += cell.len() + 1;
        }
    }

    fn unquote(&mut self, line: &[u8]) {
        self.reader.reset();
        let (mut rest, mut start, mut end) = (line, 0, 0);
        // Room for the whole line, so the reader never asks for more.
        self.text.push(0);
        loop {
            let (result, read, written) = self.reader.read_field(rest, &mut self.text[end..]);
            (rest, end) = (&rest[read..], end + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => self.spans.push(mem::replace(&mut start, end)..end),
                ReadFieldResult::OutputFull | ReadFieldResult::End => return,
            }
        }
    }

    pub fn count(&self) -> usize {
        self.spans.len()
    }

    /// Without the spaces around it, and empty past the last cell.
    pub fn get(&self, index: usize) -> &[u8] {
        let Some(span) = self.spans.get(index) else { return b"" };
        match self.text[span.clone()].trim_ascii() {
            // To CSV, a quote after a space is text.
            [b'"', cell @ .., b'"'] | cell => cell,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count()).map(|index| self.get(index))
    }
}
