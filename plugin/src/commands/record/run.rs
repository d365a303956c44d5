//! What every way to record has: its flags, its deadline, and the line that shows its state.

use std::fmt::Display;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use podmonitor_client::watch::WatchFailure;
use podmonitor_recording::text::printable;
use tokio::time::{Instant, sleep_until};

use super::options::Options;
use crate::cluster::{Cluster, Interrupted};
use crate::terminal;

/// Without --timeout: enough to bind a volume and pull an image, or for an earlier collector's last backup.
const LONGEST_PREPARATION: Duration = Duration::from_mins(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitEnd {
    Finished,
    TimedOut,
    Interrupted,
}

pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub options: &'a Options,
    /// The samples scroll by on stderr. On a terminal, the state is under them.
    pub state: ProgressBar,
    deadline: Option<Instant>,
}

impl<'a> Run<'a> {
    pub fn new(cluster: &'a Cluster, options: &'a Options) -> Result<Self> {
        let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
        // A login may prompt, which the spinner would draw over.
        cluster.client()?;
        Ok(Self { cluster, options, state: terminal::spinner("{spinner} {elapsed}  {wide_msg}"), deadline })
    }

    /// For a step before the recording begins.
    pub fn preparation_deadline(&self) -> Instant {
        self.deadline.unwrap_or_else(|| Instant::now() + LONGEST_PREPARATION)
    }

    pub fn wait(&self, recording: impl Future<Output = Result<()>>) -> Result<WaitEnd> {
        let outcome = self.cluster.wait(async {
            tokio::select! {
                outcome = recording => outcome.map(|()| WaitEnd::Finished),
                () = sleep_until_some(self.deadline) => Ok(WaitEnd::TimedOut),
            }
        });
        outcome.unwrap_or_else(
            |error| if error.is::<Interrupted>() { Ok(WaitEnd::Interrupted) } else { Err(error) },
        )
    }

    pub fn say(&self, text: impl Display) {
        self.state.suspend(|| terminal::say(text));
    }

    /// A watch keeps trying, so only a missing right is an error.
    pub fn cannot_watch(&self, plural: &str, failure: &WatchFailure) -> Result<()> {
        ensure!(
            !failure.is_forbidden(),
            "{}; ask for the rights to list and watch {plural}",
            failure.message
        );
        if !failure.is_expiry() {
            self.show_state(format!("Cannot watch {plural}, and will keep trying"), &failure.message);
        }
        Ok(())
    }

    /// Without a terminal, it prints a line when the state changes.
    pub fn show_state(&self, state: impl Display, message: &str) {
        let text = printable(&format!("{state}: {message}"));
        if self.state.is_hidden() && self.state.message() != text {
            terminal::say(&text);
        }
        self.state.set_message(text);
    }
}

/// Never returns if there is no time.
pub async fn sleep_until_some(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
