//! What a workload's requests and limits should be. `report` and `advise` both ask [`size`].
//!
//! A recording and a profile each become a [`History`]. [`cpu`], [`memory`] and [`limit`] estimate what that history
//! needs, with a typed reason. The rules for one [`container`], for the whole [`pod`] and for a [`quota`] then say how
//! much of that may be applied. Sentences come last, in [`basis`] and [`note`].

mod advice;
mod basis;
mod container;
mod cpu;
mod history;
mod limit;
mod memory;
mod note;
mod pod;
mod quota;
mod size;
#[cfg(test)]
mod tests;
mod workload;

pub use self::advice::{Advice, Risk};
pub(crate) use self::history::{Cpu, Doubt, Kill, Memory};
pub use self::history::{History, Seen};
pub use self::note::Note;
pub use self::size::{Freed, Sizing, size, size_all};
pub use self::workload::{Constraints, Container, Policy, Quota, Range, Workload};
