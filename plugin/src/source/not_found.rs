//! The error that `--allow-missing-baseline` forgives.

/// There is no recording at the source, as opposed to one that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(pub String);
