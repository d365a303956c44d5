//! Splits one line into cells. Each line stands alone, so a stray quote cannot swallow the rest of a file.

use csv_core::{Reader, ReaderBuilder};

pub struct Cells {
    reader: Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Cells {
    pub fn new(separator: u8) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(separator).build(),
            text: Vec::new(),
            ends: Vec::new(),
            count: 0,
        }
    }

    pub fn split(&mut self, line: &[u8]) {
        // Room for any line, so the reader never asks for more.
        if self.text.len() <= line.len() {
            self.text.resize(line.len() + 1, 0);
            self.ends.resize(line.len() + 2, 0);
        }
        // After a reset it also skips a byte order mark, which joined files have in their middle.
        self.reader.reset();
        let (_, _, length, count) = self.reader.read_record(line, &mut self.text, &mut self.ends);
        let (.., last) = self.reader.read_record(b"", &mut self.text[length..], &mut self.ends[count..]);
        self.count = count + last;
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Without the spaces around it, and empty past the last cell.
    pub fn get(&self, index: usize) -> &[u8] {
        if index >= self.count {
            return b"";
        }
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        let cell = self.text[start..self.ends[index]].trim_ascii();
        // To CSV, a quote after a space is text.
        cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(cell)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|index| self.get(index))
    }
}
