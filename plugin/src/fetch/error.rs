//! The failures to fetch that a command handles differently from others.

/// There is no recording at the source, as opposed to one that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(pub String);

/// The recording was lost with its collector's emptyDir.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lost(pub String);
