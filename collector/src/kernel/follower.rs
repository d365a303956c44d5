//! Keeps a stream open to the agent for the pod that is being recorded, and drains it when that pod is over or the
//! monitor stops.

use std::future::pending;
use std::path::PathBuf;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use kube::Client;
use podmonitor_api::agent::PORT;
use podmonitor_client::{Backoff, LogOnce};
use podmonitor_recording::event::PodIdentity;
use podmonitor_recording::volume::Volume;
use podmonitor_recording::{Event, Summary, Target};
use tokio::time::{Instant, sleep, timeout_at};

use super::connection::{Batch, Connection, Endpoint, KernelState, KernelStatus};
use super::log::{KernelLog, LEAST_SHARE, is_stopped};

/// How long the status waits for the first readings, so that a report right after `kubectl pm record` has them.
const LONGEST_START: Duration = Duration::from_secs(4);
/// `kubectl pm record --wait` gives the collector 10 s after a pod's deletion.
const LONGEST_DRAIN: Duration = Duration::from_secs(8);
const RETRY_CEILING: Duration = Duration::from_secs(15);
/// On a node that has had no agent, the waits are this many times as long. The agent's ring covers even those.
const NO_AGENT_SLOWDOWN: u32 = 16;

pub enum Update {
    Batch(Connection, Batch),
    /// An open stream has ended, as each does after ten minutes.
    Closed,
    Failed(KernelStatus),
    /// The wait for the first or the last readings is over.
    TimedOut,
}

pub struct AgentFollower {
    /// Without a pod.
    pub(super) endpoint: Endpoint,
    pub log: KernelLog,
    stream: Option<PodStream>,
    status: Option<KernelStatus>,
    has_room: bool,
    warning: LogOnce,
}

struct PodStream {
    endpoint: Endpoint,
    phase: Phase,
    /// Gives the next update. It lives here so that another input does not cancel it.
    task: BoxFuture<'static, Update>,
    backoff: Backoff,
    has_streamed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting { until: Instant },
    Following,
    Draining { until: Instant },
    Drained,
}

impl AgentFollower {
    pub fn new(client: Client, token_file: PathBuf, target: Target) -> Self {
        let log = KernelLog::new(target.clone());
        let endpoint = Endpoint { client, token_file, port: PORT, target, pod: PodIdentity::default() };
        Self { endpoint, log, stream: None, status: None, has_room: true, warning: LogOnce::default() }
    }

    /// It is `None` until there is a pod, since only then is its node known.
    pub fn status(&self) -> Option<KernelStatus> {
        let (state, mut message) = self.status.clone()?;
        if !self.has_room {
            message += "; the ephemeral-storage limit leaves no room for kernel.log, so raise it";
        }
        Some((state, message))
    }

    /// Writes the readings that have arrived.
    pub fn write(&mut self, volume: &impl Volume, share: u64) {
        self.has_room = share >= LEAST_SHARE;
        let error = self.log.write(volume, share).err();
        self.warning.update(error.map(|it| format!("cannot write kernel.log, and will keep trying: {it}")));
    }

    /// Whether readings are about to arrive that a reader of the status would expect to find in the files.
    pub fn is_catching_up(&self) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.deadline().is_some())
    }

    /// Starts, drains or stops the stream to match the recording.
    pub fn follow(&mut self, summary: &Summary) {
        let log = &self.log;
        let Some(pod) = summary.pod.as_ref().filter(|_| log.is_open()) else { return };
        let is_outdated = |old: &PodStream| old.endpoint.pod != pod.identity || summary.pacing.suspend;
        self.stream.take_if(|old| old.phase == Phase::Drained && is_outdated(old));
        if is_stopped(summary) && self.stream.is_none() {
            return drop(self.status.take_if(|_| summary.pacing.suspend));
        }
        // A duration that was extended starts the stream again.
        let has_ended = pod.finished || pod.deleted || is_stopped(summary);
        self.stream.take_if(|old| old.phase == Phase::Drained && !has_ended);
        let stream = self.stream.get_or_insert_with(|| {
            let endpoint = Endpoint { pod: pod.identity.clone(), ..self.endpoint.clone() };
            let task = connect(&endpoint, log, Duration::ZERO);
            let phase = Phase::Starting { until: Instant::now() + LONGEST_START };
            PodStream { endpoint, phase, task, backoff: Backoff::default(), has_streamed: false }
        });
        let is_over = has_ended || stream.endpoint.pod != pod.identity;
        if is_over && matches!(stream.phase, Phase::Starting { .. } | Phase::Following) {
            stream.phase = Phase::Draining { until: Instant::now() + LONGEST_DRAIN };
            stream.task = connect(&stream.endpoint, log, Duration::ZERO);
        } else if !is_over && matches!(stream.phase, Phase::Draining { .. }) {
            stream.phase = Phase::Following;
        }
    }

    /// It may be cancelled. While the log has lines that it could not write, only a time limit ends it.
    pub async fn next(&mut self) -> Update {
        let Some(stream) = self.stream.as_mut().filter(|it| it.phase != Phase::Drained) else {
            return pending().await;
        };
        let deadline = stream.deadline();
        let update =
            async { if self.log.has_pending() { pending().await } else { (&mut stream.task).await } };
        match deadline {
            Some(deadline) => timeout_at(deadline, update).await.unwrap_or(Update::TimedOut),
            None => update.await,
        }
    }

    /// Returns the gaps to record. `wanted` is empty for all containers.
    pub fn handle(&mut self, update: Update, wanted: &[String], summary: &Summary) -> Vec<Event> {
        let Some(stream) = &mut self.stream else { return Vec::new() };
        let log = &mut self.log;
        let mut gaps = Vec::new();
        let (is_caught_up, is_drained) = match update {
            Update::Batch(connection, batch) => {
                gaps = log.add(batch.readings, wanted, summary);
                let node = &stream.endpoint.pod.node;
                let message = format!("reading the kernel's figures from the agent on node {node}");
                self.status = Some((KernelState::Streaming, message));
                stream.has_streamed = true;
                if batch.is_last {
                    // The agent may see the pod's end first, or may not know a new pod yet.
                    stream.retry(log, 1);
                } else {
                    stream.backoff.reset();
                    stream.task = read(connection).boxed();
                }
                (batch.is_caught_up, batch.is_last || (batch.is_caught_up && is_stopped(summary)))
            }
            Update::Closed => {
                stream.retry(log, 1);
                (false, false)
            }
            Update::Failed((state, message)) => {
                let is_lasting = state != KernelState::AgentUnreachable && !stream.has_streamed;
                stream.retry(log, if is_lasting { NO_AGENT_SLOWDOWN } else { 1 });
                self.status = Some((state, message));
                (true, !log.cursors.has_open_runs())
            }
            Update::TimedOut => (true, true),
        };
        match stream.phase {
            Phase::Starting { .. } if is_caught_up => stream.phase = Phase::Following,
            Phase::Draining { .. } if is_drained => {
                (stream.phase, stream.task) = (Phase::Drained, pending().boxed());
                if !is_stopped(summary) {
                    gaps.extend(log.close(Timestamp::now(), wanted, summary));
                }
            }
            _ => {}
        }
        gaps
    }
}

impl PodStream {
    fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Starting { until } | Phase::Draining { until } => Some(until),
            Phase::Following | Phase::Drained => None,
        }
    }

    fn retry(&mut self, log: &KernelLog, slowdown: u32) {
        self.task = connect(&self.endpoint, log, self.backoff.next_wait(RETRY_CEILING) * slowdown);
    }
}

fn connect(endpoint: &Endpoint, log: &KernelLog, wait: Duration) -> BoxFuture<'static, Update> {
    let (endpoint, after) = (endpoint.clone(), log.cursors.to_query());
    let first_batch = async move {
        sleep(wait).await;
        let silent = endpoint.unreachable("its stream ends without any reading");
        match endpoint.connect(after).await {
            Ok(connection) => match read(connection).await {
                Update::Closed => Update::Failed(silent),
                batch => batch,
            },
            Err(status) => Update::Failed(status),
        }
    };
    first_batch.boxed()
}

async fn read(mut connection: Connection) -> Update {
    connection.next_batch().await.map_or(Update::Closed, |batch| Update::Batch(connection, batch))
}
