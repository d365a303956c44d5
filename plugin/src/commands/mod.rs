//! A module for each command, with its flags.

pub mod advise;
pub mod backups;
pub mod doctor;
pub mod export;
mod kills;
pub mod record;
pub mod report;
pub mod top;
pub mod trial;
pub mod why;
