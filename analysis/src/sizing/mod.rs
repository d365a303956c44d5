//! What a workload's requests and limits should be. `report` and `advise` both ask [`size`].
//!
//! A recording and a [`profile`] each become a [`History`]. [`cpu`], [`memory`], [`request`], [`limit`] and [`setback`]
//! find that history's [`need`], each with a typed [`reason`]. The rules on what must [`wait`], for one [`container`], for
//! the whole [`pod`] and for a [`quota`] then say how much of that may be applied. Sentences come last, in [`basis`] and
//! [`note`].

mod advice;
mod basis;
mod container;
mod cpu;
mod freed;
mod history;
mod json;
mod limit;
mod manager;
mod memory;
mod need;
mod note;
mod past;
mod pod;
mod profile;
mod quota;
mod reason;
mod request;
mod setback;
mod size;
#[cfg(test)]
mod tests;
mod wait;
mod workload;

pub use self::advice::{Advice, Risk};
pub use self::freed::Freed;
pub(crate) use self::history::{Cpu, Doubt, Kill, Memory};
pub use self::history::{History, Seen};
pub use self::manager::{Manager, Tool};
pub use self::note::Note;
pub use self::past::{Above, Past};
pub use self::size::{Sizing, size, size_all};
pub use self::workload::{Constraints, Container, Policy, Quota, Range, Workload};
