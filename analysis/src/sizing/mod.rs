//! What a workload's requests and limits should be. `report` and `advise` both ask [`size`].
//!
//! A recording and a profile each become a [`History`]. [`cpu`], [`memory`] and [`limit`] say what that history needs,
//! with a typed reason. The rules for one [`container`], for the whole [`pod`] and for a [`quota`] then say how much of
//! that may be applied. Sentences come last, in [`basis`] and [`note`].

mod advice;
mod basis;
mod container;
mod cpu;
mod history;
mod limit;
mod memory;
mod need;
mod note;
mod plan;
mod pod;
mod policy;
mod quota;
mod result;
mod size;
#[cfg(test)]
mod tests;
mod values;
mod workload;

pub use self::advice::{Advice, Risk};
pub use self::history::History;
pub(crate) use self::history::{Cpu, Doubt, Kill, Memory, Seen};
pub use self::note::Note;
pub use self::policy::Policy;
pub use self::result::{Freed, Row, Sizing};
pub use self::size::{size, size_all};
pub use self::values::Values;
pub use self::workload::{Constraints, Container, Quota, Range, Workload};
