//! All that is known about the end of one run of a container, or of a process in it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podmonitor_recording::Bytes;
use podmonitor_recording::description::{ContainerDescription, Deletion, KubernetesEvent, PodDescription};
use podmonitor_recording::event::{PodEnd, Role, STATUS_UNKNOWN, Termination};
use podmonitor_recording::kernel::Field;
use podmonitor_recording::program::Program;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::{elapsed, shifted};

use crate::kernel::Run;
use crate::program::Processes;
use crate::readings::Point;
use crate::wording::duration;

pub(super) const SIGBUS_EXIT: i32 = 135;
pub(super) const SIGKILL_EXIT: i32 = 137;
pub(super) const SIGTERM_EXIT: i32 = 143;
/// How the kubelet's Event for a kill begins when it gives no reason.
pub(super) const STOPPING: &str = "Stopping container";
/// How long the kubelet may take to act on a change and to report it.
pub(super) const LAG: Duration = Duration::from_secs(10);
/// A program that is younger than this is still starting.
pub(super) const STARTUP: Duration = Duration::from_secs(20);
const DEFAULT_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ended,
    /// The kernel counted a kill, which the container may have outlived.
    ProcessKilled {
        run_ended: Option<Timestamp>,
    },
    /// It still runs, unless it is lost with its node.
    NoEndSeen,
}

#[derive(Clone, Debug)]
pub struct Evidence<'a> {
    /// When the run ended, or the time of the reading that counts the kill.
    pub time: Timestamp,
    pub outcome: Outcome,
    /// Unless the outcome is an end, it has only the run's start.
    pub termination: &'a Termination,
    /// No run of this container followed in this pod.
    pub is_last_run: bool,
    pub container: ContainerEvidence<'a>,
    /// Of that run. Only the agent has them.
    pub processes: Option<&'a Processes>,
    /// The judge fills in what held the memory, from those or else from the container's description.
    pub program: Option<Program>,
    /// The pod's other containers.
    pub neighbours: Vec<ContainerEvidence<'a>>,
    pub pod: PodEvidence<'a>,
    /// The Events about the container, its pod, the pod's owner and its node. `None` if they could not be read.
    pub events: Option<Vec<&'a KubernetesEvent>>,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerEvidence<'a> {
    pub name: &'a str,
    pub role: Option<Role>,
    /// Its own, not the pod's.
    pub memory_limit: Option<Bytes>,
    pub description: Option<&'a ContainerDescription>,
    /// At any spacing. The judge keeps those of the run, up to its end.
    pub readings: &'a [Point],
    /// When its last run ended, and with which exit code, unless another has begun.
    pub last_end: Option<(Timestamp, i32)>,
    /// The node agent's readings, oldest first.
    pub runs: &'a [Run<'a>],
    /// The judge fills in those of that run, if they reach its end.
    pub kernel: Run<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct PodEvidence<'a> {
    /// `None` in an older recording, which holds neither probes nor the start of a deletion.
    pub description: Option<&'a PodDescription>,
    /// Whether a missing limit means that there was none.
    pub limits_known: bool,
    /// The one in the pod's `spec.resources`.
    pub memory_limit: Option<Bytes>,
    /// When its deletion was asked for.
    pub deletion: Option<(Timestamp, &'a Deletion)>,
    /// When it ended, and what its status said.
    pub end: Option<(Timestamp, &'a PodEnd)>,
    /// When it was seen to be gone.
    pub gone: Option<Timestamp>,
}

impl<'a> Evidence<'a> {
    pub(super) fn containers(&self) -> impl Iterator<Item = &ContainerEvidence<'a>> {
        self.neighbours.iter().chain([&self.container])
    }

    /// The lower of the container's and the pod's.
    pub(super) fn lowest_limit(&self) -> Option<Bytes> {
        self.container.memory_limit.into_iter().chain(self.pod.memory_limit).min()
    }

    pub(super) fn exit_code(&self) -> i32 {
        self.termination.exit_code
    }

    /// Whether the exit code is that of one of the two signals that the kubelet sends.
    pub(super) fn was_signalled(&self) -> bool {
        [SIGKILL_EXIT, SIGTERM_EXIT].contains(&self.exit_code())
    }

    /// Whether the kernel's counter was read at the run's end, and shows no kill then.
    pub(super) fn rules_out_oom_kill(&self) -> bool {
        let last = self.container.kernel.readings.last();
        last.is_some_and(|last| last.end.is_some() && last.get(Field::OomKills) == Some(0))
    }

    /// The termination message, if it cannot be the end of the log.
    pub(super) fn own_message(&self) -> Option<&'a str> {
        let end = self.termination;
        end.message.as_deref().filter(|_| end.own_message || end.reason == STATUS_UNKNOWN)
    }

    /// Whether it is restarted even after exit code 0.
    pub(super) fn is_service(&self) -> bool {
        self.container.role != Some(Role::Init)
            && self.pod.description.is_some_and(|pod| pod.restart_policy == "Always")
    }

    pub(super) fn lifetime(&self) -> Option<Duration> {
        Some(elapsed(self.termination.started_at?, self.time))
    }

    /// Such as `, 3m after its start`, or nothing.
    pub(super) fn after_start(&self) -> String {
        self.lifetime().map(|time| format!(", {} after its start", duration(time))).unwrap_or_default()
    }

    pub(super) fn how_it_ended(&self) -> String {
        match self.termination.reason.as_str() {
            STATUS_UNKNOWN => "The kubelet removed the container before it read its exit code.".to_owned(),
            _ => format!("It ended with exit code {}{}.", self.exit_code(), self.after_start()),
        }
    }

    pub(super) fn grace_period(&self) -> Duration {
        self.pod.description.map_or(DEFAULT_GRACE, |pod| Duration::from_secs(pod.grace_seconds))
    }

    /// Such as `liveness and startup`. Only these two kill a container.
    pub(super) fn probes(&self) -> Option<String> {
        let probes = &self.container.description?.probes;
        (!probes.is_empty()).then(|| printable(&probes.join(" and ")))
    }

    /// The Events with this reason, whenever they happened.
    pub(super) fn events(&self, reason: &'a str) -> impl Iterator<Item = &'a KubernetesEvent> {
        self.events.iter().flatten().copied().filter(move |event| event.reason == reason)
    }

    /// The kubelet's Event for a kill of this run, whose message holds `words`.
    pub(super) fn killing(&self, words: &str) -> Option<&'a KubernetesEvent> {
        self.events("Killing").find(|event| event.message.contains(words) && self.is_during_run(event))
    }

    /// Whether an Event is known to have happened during this run. A repeated Event keeps only its first and
    /// its last time. One in the second of the start is about the run before, which may have ended in that second.
    pub(super) fn is_during_run(&self, event: &KubernetesEvent) -> bool {
        let start = self.termination.started_at.unwrap_or(shifted(self.time, SignedDuration::from_mins(-1)));
        let is_first_run = self.termination.restart_count == 0;
        [event.first, event.last]
            .into_iter()
            .any(|time| time <= self.time && (time > start || (time == start && is_first_run)))
    }
}

pub(super) fn peak(readings: &[Point]) -> Option<Bytes> {
    readings.iter().map(|point| point.memory).max()
}

pub(super) fn kubelet_said(event: &KubernetesEvent) -> String {
    format!("The kubelet said: {}.", quoted(&event.message))
}

/// Words from the cluster, in quotes.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text.trim().trim_end_matches('.')))
}
