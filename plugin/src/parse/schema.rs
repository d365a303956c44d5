//! The columns of usage.log and of kernel.log.

use podmonitor_recording::Row;
use podmonitor_recording::kernel::KernelRow;
use podmonitor_recording::layout::Series;

use super::numbers::Unit;

/// Both tables begin with the time and three names.
pub const NAMED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    Usage,
    Kernel,
}

#[derive(Clone, Copy)]
pub enum AnyRow<'a> {
    Sample(Row<'a>),
    Kernel(KernelRow<'a>),
}

impl Schema {
    pub fn header(self) -> &'static str {
        match self {
            Self::Usage => Series::Usage.header().trim_end(),
            Self::Kernel => Series::Kernel.header().trim_end(),
        }
    }

    /// How many of the first columns a table must have.
    pub fn required(self) -> usize {
        match self {
            Self::Usage => 6,
            Self::Kernel => 14,
        }
    }

    /// How many of the first cells of a row cannot be empty.
    pub fn filled(self) -> usize {
        match self {
            Self::Usage => 6,
            Self::Kernel => NAMED,
        }
    }

    /// Reads a line exactly as a collector writes it.
    pub fn parse(self, line: &[u8]) -> Option<AnyRow<'_>> {
        match self {
            Self::Usage => Row::parse(line).map(AnyRow::Sample),
            Self::Kernel => KernelRow::parse(line).map(AnyRow::Kernel),
        }
    }

    pub fn row_of(self, cells: &[String]) -> Option<AnyRow<'_>> {
        let mut cells = cells.iter().map(String::as_str);
        match self {
            Self::Usage => {
                Row::from_cells(std::array::from_fn(|_| cells.next().unwrap_or_default())).map(AnyRow::Sample)
            }
            Self::Kernel => KernelRow::from_cells(&mut cells).map(AnyRow::Kernel),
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
