//! Reads lines in bounded memory, whatever the file holds.

use std::io::{self, BufRead, Read};

/// The longest line in a recording, without its end.
pub const LONGEST_LINE: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// Without its end.
    Whole(&'a [u8]),
    /// The last bytes of the input, with no end of line after them.
    Unfinished(&'a [u8]),
    TooLong,
}

pub struct Lines<R> {
    reader: R,
    buffer: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new() }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        self.buffer.clear();
        let length =
            self.reader.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut self.buffer)?;
        Ok(match self.buffer.strip_suffix(b"\n") {
            Some(line) => Some(Line::Whole(line)),
            None if length == 0 => None,
            None if length <= LONGEST_LINE => Some(Line::Unfinished(&self.buffer)),
            None => self.reader.skip_until(b'\n').map(|_| Some(Line::TooLong))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_costs_only_itself() {
        let text = format!("a\n{}\nb\nc", "x".repeat(3 * LONGEST_LINE));
        let mut lines = Lines::new(text.as_bytes());
        for expected in [Line::Whole(b"a"), Line::TooLong, Line::Whole(b"b"), Line::Unfinished(b"c")] {
            assert_eq!(lines.next_line().unwrap(), Some(expected));
        }
        assert_eq!(lines.next_line().unwrap(), None);
    }
}
