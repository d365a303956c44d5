//! What each container of a recording used, and how much of its time is covered.

mod container;
mod coverage;
mod kernel;
mod statistics;
mod totals;

pub use self::container::Container;
pub use self::coverage::Gap;
pub use self::kernel::KernelUsage;
pub(crate) use self::statistics::{Series, Usage, distribution};
pub use self::totals::Total;
