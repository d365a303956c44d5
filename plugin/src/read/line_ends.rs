//! Turns the line ends of Windows and of "CSV (Macintosh)" into plain ones.

use std::io::{self, Read};
use std::mem;

pub struct LineEnds<R> {
    text: R,
    after_return: bool,
}

impl<R> LineEnds<R> {
    pub fn new(text: R) -> Self {
        Self { text, after_return: false }
    }
}

impl<R: Read> Read for LineEnds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.text.read(buffer)?;
            if length == 0 || !(self.after_return || buffer[..length].contains(&b'\r')) {
                return Ok(length);
            }
            let mut kept = 0;
            for index in 0..length {
                let byte = buffer[index];
                let after_return = mem::replace(&mut self.after_return, byte == b'\r');
                if !(after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_split_between_two_reads_is_one() {
        let parts = (&b"a\r"[..]).chain(&b"\n"[..]).chain(&b"b\rc\n\r\n"[..]);
        assert_eq!(io::read_to_string(LineEnds::new(parts)).unwrap(), "a\nb\nc\n\n");
    }
}
