//! The node agent's readings of a container's cgroup: the rows of `kernel.log`, and the files that hold them.

mod files;
mod reading;
mod ring;
mod row;

pub use self::files::KernelFiles;
pub use self::reading::{Field, KernelReading, LimitHit, Merged, RunEnd, RunId};
pub use self::ring::Ring;
pub use self::row::KernelRow;
