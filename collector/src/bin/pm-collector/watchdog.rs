//! Ends a process whose loop has stopped turning, so that the kubelet starts a new one. A liveness probe would
//! need a port or an exec every few seconds, and either would cost more than the collector does.

use std::time::Duration;
use std::{io, process, thread};

use podmonitor_collector::Progress;
use tokio::sync::watch;

const CHECKS: u32 = 3;
/// `EX_SOFTWARE`.
const EXIT_STUCK: i32 = 70;

pub fn spawn(mut progress: watch::Receiver<Option<Progress>>, limit: Duration) -> io::Result<()> {
    let watch = move || {
        // Checks are counted, not time: after the whole process was frozen, the loop gets its chance to turn.
        let mut idle = 0;
        while idle < CHECKS {
            thread::sleep(limit / CHECKS);
            let Ok(turned) = progress.has_changed() else { return };
            progress.mark_unchanged();
            idle = if turned { 0 } else { idle + 1 };
        }
        // Not through `tracing`, whose thread writes to the same volume, nor from here, as stderr may block too.
        let (printed, done) = std::sync::mpsc::channel();
        let _ = thread::Builder::new().spawn(move || {
            let message = format!("stuck for {}s, most likely on the volume; exiting", limit.as_secs());
            eprintln!("{}", podmonitor_client::logging::error_line(message));
            printed.send(())
        });
        let _ = done.recv_timeout(Duration::from_secs(1));
        process::exit(EXIT_STUCK);
    };
    thread::Builder::new().name("watchdog".to_owned()).spawn(watch).map(drop)
}
