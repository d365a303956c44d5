//! A reading as a line of CSV, in `kernel.log` and in the agent's stream.

use std::fmt;

use jiff::Timestamp;

use super::reading::{Field, KernelReading, RunId};
use crate::quantity::{self, Decimal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelRow<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
    pub reading: KernelReading,
}

impl Field {
    /// How many decimal places its column has, in the column's unit.
    fn places(self) -> u8 {
        match self {
            Self::Window => 3,
            Self::Cpu | Self::CpuStall | Self::MemoryStall => 6,
            _ => 0,
        }
    }
}

impl<'a> KernelRow<'a> {
    /// Reads a line exactly as it is written. Further cells, which a later release may add, are left in the iterator.
    pub fn from_cells(cells: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let time: Timestamp = cells.next()?.parse().ok()?;
        let (namespace, pod, container) = (cells.next()?, cells.next()?, cells.next()?);
        let mut reading = KernelReading::new(time.as_millisecond(), None);
        for field in Field::ALL {
            let parse = |text: &str| match field.places() {
                0 => text.parse().ok(),
                places => quantity::decimal(text, places).ok(),
            };
            reading.set(field, optional(cells.next()?, parse).ok()?);
        }
        reading.run = optional(cells.next()?, RunId::parse).ok()?;
        reading.limit_hit = optional(cells.next()?, |word| word.parse().ok()).ok()?;
        reading.end = optional(cells.next()?, |word| word.parse().ok()).ok()?;
        Some(Self { namespace, pod, container, reading })
    }

    /// Reads a line that has no further cells.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        // For cells this short, a loop over the characters is quicker than the search that a bare `','` gives.
        let mut cells = str::from_utf8(line).ok()?.split([',']);
        Self::from_cells(&mut cells).filter(|_| cells.next().is_none())
    }
}

/// The line without its end. The names are not quoted, which those of Kubernetes never need.
impl fmt::Display for KernelRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, pod, container, reading } = self;
        write!(f, "{:.3},{namespace},{pod},{container},", reading.time())?;
        for field in Field::ALL {
            if let Some(units) = reading.get(field) {
                Decimal { units, places: field.places() }.fmt(f)?;
            }
            f.write_str(",")?;
        }
        if let Some(run) = reading.run {
            run.fmt(f)?;
        }
        write!(f, ",{},{}", reading.limit_hit.map_or("", Into::into), reading.end.map_or("", Into::into))
    }
}

/// An empty cell is unknown, and any other must parse.
fn optional<T>(cell: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, ()> {
    if cell.is_empty() { Ok(None) } else { parse(cell).map(Some).ok_or(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{LimitHit, RunEnd};
    use crate::layout::KERNEL_HEADER as HEADER;

    const LINE: &str = "2026-12-25T09:42:27.050Z,default,web,app,1.001,100.049,10,3,274432,8192,0,4096,1048576,1,0,,0.000012,,id-005f3a9c0123,pod,read";

    #[test]
    fn a_row_reads_back_and_an_empty_cell_is_unknown() {
        let row = KernelRow::parse(LINE.as_bytes()).unwrap();
        assert_eq!(row.to_string(), LINE);
        let values = [Field::Window, Field::Cpu, Field::Shmem, Field::Leftover].map(|it| row.reading.get(it));
        assert_eq!(values, [Some(1001), Some(100_049_000), Some(0), None]);
        assert_eq!(row.reading.run, RunId::parse("containerd://005f3a9c0123456789"));
        assert_eq!(HEADER.split(',').count(), LINE.split(',').count());
    }

    #[test]
    fn the_header_and_a_damaged_line_are_not_rows() {
        let damaged = [LINE.replace(",10,", ",-1,"), LINE.replace("pod,", "node,"), format!("{LINE},1")];
        for line in damaged.iter().map(String::as_str).chain([
            HEADER.trim_end(),
            &LINE[..LINE.len() - 1],
            &LINE[..60],
        ]) {
            assert_eq!(KernelRow::parse(line.as_bytes()), None, "{line}");
        }
    }

    #[test]
    fn any_reading_reads_back_and_so_does_any_damaged_line_that_is_taken_for_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces =
            ["", ",", ".", "-", "+", "e9", "0", "18446744073709551616", "\u{e9}", "\n", "id-", "/", "Z"];
        for _ in 0..20_000 {
            let run = RunId::parse(&format!("{:012x}", rng.u64(..1 << 48)));
            let mut reading = KernelReading::new(rng.i64(0..1 << 42), run);
            for field in Field::ALL {
                reading.set(field, rng.bool().then(|| rng.u64(..) >> rng.u32(..64)));
            }
            reading.limit_hit = LimitHit::from_repr(rng.usize(..4));
            reading.end = RunEnd::from_repr(rng.usize(..3));
            let row = KernelRow { namespace: "shop", pod: "web", container: "app", reading };
            let mut line = row.to_string();
            assert_eq!(KernelRow::parse(line.as_bytes()), Some(row));

            let start = rng.usize(..line.len());
            line.replace_range(
                start..line.len().min(start + rng.usize(..4)),
                pieces[rng.usize(..pieces.len())],
            );
            if let Some(row) = KernelRow::parse(line.as_bytes()) {
                assert_eq!(KernelRow::parse(row.to_string().as_bytes()), Some(row), "{line}");
            }
        }
    }
}
