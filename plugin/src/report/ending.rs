use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use crate::wording;

const SIGKILL_EXIT: i32 = 137;

/// The end of one run of a container.
#[derive(Clone, Debug, Serialize)]
pub struct Ending {
    pub time: Timestamp,
    pub started_at: Option<Timestamp>,
    pub exit_code: i32,
    pub reason: String,
    pub oom_killed: bool,
    pub memory_limit_bytes: Option<Bytes>,
}

impl Ending {
    pub fn lifetime(&self) -> Option<Duration> {
        Some(elapsed(self.started_at?, self.time))
    }

    /// Any SIGKILL gives this exit code, and some runtimes report an OOM kill as no more than that.
    pub fn is_suspect(&self) -> bool {
        self.exit_code == SIGKILL_EXIT && !self.oom_killed
    }

    pub fn describe(&self) -> String {
        let what = match self.memory_limit_bytes {
            Some(limit) if self.oom_killed => format!("OOM killed at its limit of {limit}"),
            None if self.oom_killed => "OOM killed with no known limit".to_owned(),
            _ if self.is_suspect() => "killed, possibly for memory (exit code 137)".to_owned(),
            _ if self.exit_code == 0 => "completed".to_owned(),
            _ => format!("ended with exit code {} ({})", self.exit_code, self.reason),
        };
        let after =
            self.lifetime().map(|lifetime| format!(", {} after its start", wording::duration(lifetime)));
        what + &after.unwrap_or_default()
    }
}
