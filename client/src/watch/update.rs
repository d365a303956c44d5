//! The items of a watch: changes to an object, and failures.

use std::time::Duration;

use kube::runtime::watcher;

use crate::failure::{explain, status_code};

/// The longest wait between two attempts to watch.
pub const CEILING: Duration = Duration::from_secs(10);
/// A watch that has not failed for this long starts its backoff afresh.
pub const RECOVERED_AFTER: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchFailure {
    pub code: Option<u16>,
    pub message: String,
}

impl WatchFailure {
    pub fn is_forbidden(&self) -> bool {
        matches!(self.code, Some(401 | 403))
    }

    /// The server no longer has the history to resume from. That is routine, and a new list fixes it.
    pub fn is_expiry(&self) -> bool {
        self.code == Some(410)
    }
}

impl From<&watcher::Error> for WatchFailure {
    fn from(error: &watcher::Error) -> Self {
        use watcher::Error::{
            InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
        };
        let code = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => status_code(error),
            WatchError(status) => Some(status.code),
            NoResourceVersion => None,
        };
        Self { code, message: explain(error) }
    }
}

/// What the watch of one object has just seen.
#[derive(Debug)]
pub enum Seen<K> {
    Present(K),
    /// With its last state.
    Deleted(K),
    Absent,
    Failed(WatchFailure),
}
