//! The arguments that several commands share.

pub mod budget;
pub mod moment;
pub mod overrides;
pub mod policy;
pub mod source;
pub mod subject;
pub mod variables;
