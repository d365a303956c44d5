//! Joins the stream to the files, for the collector's loop.

use std::future::pending;

use podmonitor_client::LogOnce;
use podmonitor_recording::{Event, Summary, Target};

use super::follower::{AgentFollower, Update};
use super::log::{KernelLog, LEAST_SHARE};
use super::status::KernelStatus;
use crate::writer::BufferedWriter;

pub struct KernelRecorder {
    follower: AgentFollower,
    target: Target,
    /// It is opened once the volume can be read.
    log: Option<KernelLog>,
    has_room: bool,
    warning: LogOnce,
}

impl KernelRecorder {
    pub fn new(follower: AgentFollower, target: Target) -> Self {
        Self { follower, target, log: None, has_room: true, warning: LogOnce::default() }
    }

    pub fn status(&self) -> Option<KernelStatus> {
        let mut status = self.follower.status()?;
        if !self.has_room {
            status.message += "; the ephemeral-storage limit leaves no room for kernel.log, so raise it";
        }
        Some(status)
    }

    pub fn is_catching_up(&self) -> bool {
        self.follower.is_catching_up()
    }

    /// Makes room for the samples on a full volume. Returns whether there was a file to drop.
    pub fn drop_oldest_file(&mut self, writer: &BufferedWriter) -> bool {
        self.log.as_mut().zip(writer.volume()).is_some_and(|(log, volume)| log.drop_oldest_file(volume))
    }

    /// Writes the readings that have arrived, unless the samples themselves cannot be written.
    pub fn write(&mut self, writer: &BufferedWriter, share: u64) {
        let Some(volume) = writer.volume().filter(|_| writer.failure().is_none()) else { return };
        self.has_room = share >= LEAST_SHARE;
        let outcome = match &mut self.log {
            Some(log) => log.write(volume, share),
            None => KernelLog::open(volume, self.target.clone()).map(|log| self.log = Some(log)),
        };
        self.warning.update(
            outcome.err().map(|error| format!("cannot write kernel.log, and will keep trying: {error}")),
        );
    }

    pub fn follow(&mut self, summary: &Summary) {
        if let Some(log) = &self.log {
            self.follower.follow(summary, log);
        }
    }

    /// It may be cancelled.
    pub async fn next(&mut self) -> Update {
        match &self.log {
            Some(log) => self.follower.next(log).await,
            None => pending().await,
        }
    }

    /// Returns the gaps to record. `wanted` is empty for all containers.
    pub fn handle(&mut self, update: Update, wanted: &[String], summary: &Summary) -> Vec<Event> {
        self.log.as_mut().map(|log| self.follower.handle(update, log, wanted, summary)).unwrap_or_default()
    }
}
