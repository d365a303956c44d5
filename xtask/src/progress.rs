//! Says what is going on, on stderr, so that stdout holds only results.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

const HEARTBEAT: Duration = Duration::from_secs(30);
const WORTH_TIMING: Duration = Duration::from_secs(5);

/// Announces `work`, and shows that it is alive while it lasts.
pub fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {title}");
    let start = Instant::now();
    let result = thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                eprintln!("    {title}: {}s so far", start.elapsed().as_secs());
            }
        });
        work()
    });
    if result.is_ok() && start.elapsed() >= WORTH_TIMING {
        eprintln!("    took {}s", start.elapsed().as_secs());
    }
    result
}
