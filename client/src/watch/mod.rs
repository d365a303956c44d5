//! Watches that outlast the API server's failures.

mod follow;
mod persistent;
mod update;

pub use self::follow::follow;
pub use self::persistent::persistent;
pub use self::update::{Seen, WatchFailure};
