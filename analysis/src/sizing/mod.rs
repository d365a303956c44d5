//! Turns each container's advice into changes to its workload that are safe to apply.
//!
//! [`Workload`] says how things are and what they must stay within. [`Sizing::of`] takes each container's advice
//! through the rules for one [`container`], and then those for the whole [`pod`].

mod container;
mod note;
mod pod;
mod result;
#[cfg(test)]
mod tests;
mod workload;

pub use self::note::Note;
pub use self::result::{Freed, Risk, Row, Sizing};
pub use self::workload::{Container, Range, Seen, Values, Workload};
