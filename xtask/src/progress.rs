//! Runs steps, in turn or side by side. It says what is going on, on stderr, so that stdout holds only results.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

const HEARTBEAT: Duration = Duration::from_secs(30);
const WORTH_TIMING: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(500);

static FIRST_STEP: LazyLock<Instant> = LazyLock::new(Instant::now);
/// When each long step began, how long it took, and its title.
static DURATIONS: Mutex<Vec<(Duration, Duration, String)>> = Mutex::new(Vec::new());

/// Announces `work`, and shows that it is alive while it lasts.
pub fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {title}");
    let began = FIRST_STEP.elapsed();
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
    let took = start.elapsed();
    if took >= WORTH_TIMING {
        eprintln!(
            "    {title}: {} {}s",
            if result.is_ok() { "took" } else { "failed after" },
            took.as_secs()
        );
        DURATIONS.lock().unwrap_or_else(PoisonError::into_inner).push((began, took, title.to_owned()));
    }
    result
}

pub fn print_durations() {
    let clock = |time: Duration| format!("{:>3}:{:02}", time.as_secs() / 60, time.as_secs() % 60);
    let mut steps = DURATIONS.lock().unwrap_or_else(PoisonError::into_inner);
    steps.sort();
    eprintln!("\n Began    Took  Step");
    for (began, took, title) in &*steps {
        eprintln!("{}  {}  {title}", clock(*began), clock(*took));
    }
    eprintln!("        {}  In all", clock(FIRST_STEP.elapsed()));
}

/// Does both at once, each to its end. If both fail, one error is printed and the other returned.
pub fn beside(
    background: impl FnOnce() -> Result<()> + Send,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let background = scope.spawn(background);
        let outcome = work();
        let other = background.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if let (Err(_), Err(error)) = (&outcome, &other) {
            eprintln!("error: {error:#}");
        }
        outcome.and(other)
    })
}

/// Whether it came to hold in time.
pub fn wait_until(timeout: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<bool> {
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        if holds()? {
            return Ok(true);
        }
        thread::sleep(POLL);
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn two_steps_run_at_once_and_either_one_fails_both() {
        let (sender, receiver) = mpsc::channel();
        beside(move || Ok(receiver.recv_timeout(HEARTBEAT)?), || Ok(sender.send(())?)).unwrap();
        assert!(beside(|| bail!("no"), || Ok(())).is_err() && beside(|| Ok(()), || bail!("no")).is_err());
    }
}
