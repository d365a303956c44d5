//! The columns of usage.log and of kernel.log.

use podmonitor_recording::Row;
use podmonitor_recording::kernel::KernelRow;
use podmonitor_recording::layout::Series;

use super::numbers::Unit;

/// Both tables begin with the time and three names.
pub const NAMED: usize = 4;

pub struct Schema {
    pub series: Series,
    /// How many of the first columns a table must have.
    pub required: usize,
    /// How many of the first cells of a row cannot be empty.
    pub filled: usize,
}

pub const USAGE: Schema = Schema { series: Series::Usage, required: 6, filled: 6 };
pub const KERNEL: Schema = Schema { series: Series::Kernel, required: 14, filled: NAMED };

#[derive(Clone, Copy)]
pub enum AnyRow<'a> {
    Sample(Row<'a>),
    Kernel(KernelRow<'a>),
}

impl Schema {
    /// Reads a line exactly as a collector writes it.
    pub fn parse<'a>(&self, line: &'a [u8]) -> Option<AnyRow<'a>> {
        match self.series {
            Series::Kernel => KernelRow::parse(line).map(AnyRow::Kernel),
            _ => Row::parse(line).map(AnyRow::Sample),
        }
    }

    pub fn row_of<'a>(&self, cells: &'a [String]) -> Option<AnyRow<'a>> {
        let mut cells = cells.iter().map(String::as_str);
        match self.series {
            Series::Kernel => KernelRow::from_cells(&mut cells).map(AnyRow::Kernel),
            _ => {
                Row::from_cells(std::array::from_fn(|_| cells.next().unwrap_or_default())).map(AnyRow::Sample)
            }
        }
    }
}

/// `None` for a column of text.
pub fn unit(column: &str) -> Option<Unit> {
    match column.rsplit('_').next()? {
        "millicores" => Some(Unit::Millicores),
        "seconds" => Some(Unit::Seconds),
        "bytes" | "periods" | "kills" => Some(Unit::Whole),
        _ => None,
    }
}

impl<'a> AnyRow<'a> {
    pub fn names(self) -> [&'a str; 3] {
        match self {
            Self::Sample(Row { namespace, pod, container, .. })
            | Self::Kernel(KernelRow { namespace, pod, container, .. }) => [namespace, pod, container],
        }
    }
}
