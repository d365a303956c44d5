//! The arguments that several commands share.

pub mod budget;
pub mod factors;
pub mod moment;
pub mod source;
pub mod subject;
pub mod variables;
