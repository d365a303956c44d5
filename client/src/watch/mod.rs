//! Watches that outlast the API server's failures.

mod follow;
mod news;
mod persistent;

pub use self::follow::follow;
pub use self::news::{Seen, WatchFailure};
pub use self::persistent::persistent;
