//! What a container's requests and limits should be. The factors are Robusta KRR's, with its OOM option on.

mod cpu;
mod factors;
mod limit;
mod memory;
mod observed;
mod profiled;
mod values;

pub use self::factors::Factors;
pub(crate) use self::observed::Observed;
pub use self::profiled::Profiled;
pub use self::values::Advice;
