//! The causes, and one with its evidence and its remedy. `judge.rs` decides which it is.

use podmonitor_recording::Bytes;
use serde::Serialize;
use strum::{Display, EnumString};

use crate::readings::Growth;

/// In the order in which they are listed: the worst first.
///
/// Incidents, profiles and JSON hold these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, Serialize)]
pub enum Cause {
    SizedAboveLimit,
    Leak,
    Tmpfs,
    PodLimit,
    NodeMemory,
    Spike,
    TooSmallAtStart,
    OutOfMemory,
    ChildKilled,
    HeapExhausted,
    SharedMemoryFull,
    Evicted,
    NodeLost,
    StartError,
    HookFailed,
    ProbeFailed,
    Crashed,
    DeadlineExceeded,
    Unknown,
    Stopped,
}

impl Cause {
    /// The one that explains most comes first.
    const OOM_KILLS: [Self; 9] = [
        Self::SizedAboveLimit,
        Self::Leak,
        Self::Tmpfs,
        Self::PodLimit,
        Self::NodeMemory,
        Self::Spike,
        Self::TooSmallAtStart,
        Self::OutOfMemory,
        Self::ChildKilled,
    ];

    pub fn is_oom_kill(self) -> bool {
        Self::OOM_KILLS.contains(&self)
    }

    /// Whether other requests or limits could have prevented it.
    pub fn may_be_of_resources(self) -> bool {
        !matches!(self, Self::NodeLost | Self::Stopped)
    }

    /// The program ended itself, so its log says why.
    pub fn is_crash(self) -> bool {
        matches!(self, Self::Crashed | Self::HeapExhausted)
    }

    /// Of two accounts of one OOM kill.
    pub fn explains_more_than(self, other: Self) -> bool {
        Self::OOM_KILLS.iter().take_while(|it| **it != other).any(|it| *it == self)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub cause: Cause,
    /// False for an inference.
    pub certain: bool,
    /// Sentences with figures.
    pub evidence: Vec<String>,
    pub remedy: String,
    /// Present if it was, or may have been, killed for memory, whatever the cause.
    #[serde(skip)]
    pub(crate) memory_kill: Option<MemoryKill>,
}

/// What the advice and the budgets need to know of a kill for memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MemoryKill {
    /// The runtime reported it, or the kernel counted it. Otherwise it is inferred from a SIGKILL close to the limit.
    pub is_reported: bool,
    /// The container's own limit, if that is probably what it hit.
    pub limit_hit: Option<Bytes>,
    /// The kernel's counters show whose limit it was.
    pub is_limit_known: bool,
    /// The highest reading of the run.
    pub peak: Option<Bytes>,
    /// Steady growth that went on to the last reading.
    pub growth: Option<Growth>,
    /// A large rise over the run, steady or not.
    pub rise: Option<Growth>,
}

impl Diagnosis {
    pub fn new(cause: Cause, certain: bool, evidence: Vec<String>, remedy: impl Into<String>) -> Self {
        Self { cause, certain, evidence, remedy: remedy.into(), memory_kill: None }
    }

    pub(super) fn certain(cause: Cause, evidence: Vec<String>, remedy: impl Into<String>) -> Self {
        Self::new(cause, true, evidence, remedy)
    }

    pub(super) fn probable(cause: Cause, evidence: Vec<String>, remedy: impl Into<String>) -> Self {
        Self::new(cause, false, evidence, remedy)
    }

    pub(super) fn with_kill(self, kill: MemoryKill) -> Self {
        Self { memory_kill: Some(kill), ..self }
    }

    /// What happened, in words that follow the container's name.
    pub fn summary(&self) -> String {
        let probably = if self.certain { "" } else { "probably " };
        match self.cause {
            Cause::SizedAboveLimit => format!("ran out of memory, {probably}as it is sized above its limit"),
            Cause::HeapExhausted => format!("{probably}ran out of its own heap"),
            Cause::SharedMemoryFull => format!("crashed, {probably}as its /dev/shm was full"),
            Cause::Leak => format!("ran out of memory, {probably}from a leak"),
            Cause::Tmpfs => format!("ran out of memory, {probably}as files in memory filled its limit"),
            Cause::ChildKilled => format!("had a process OOM killed, and {probably}lived on"),
            Cause::PodLimit => format!("was OOM killed, {probably}at the limit of the whole pod"),
            Cause::NodeMemory => format!("was OOM killed, {probably}because the node ran out of memory"),
            Cause::Spike => format!("ran out of memory, {probably}in a sudden allocation"),
            Cause::TooSmallAtStart => {
                format!("ran out of memory, {probably}as its limit is too small to start")
            }
            Cause::OutOfMemory => format!("was {probably}OOM killed"),
            Cause::Evicted => format!("was {probably}evicted by the kubelet"),
            Cause::NodeLost => format!("was {probably}lost with its node"),
            Cause::StartError => format!("{probably}could not be started"),
            Cause::HookFailed => format!("was {probably}killed because its postStart hook failed"),
            Cause::ProbeFailed => format!("was {probably}killed because a probe failed"),
            Cause::Crashed => format!("{probably}crashed"),
            Cause::DeadlineExceeded => format!("was {probably}stopped at its deadline"),
            Cause::Unknown => "ended for an unknown reason".to_owned(),
            Cause::Stopped => format!("was {probably}stopped on purpose"),
        }
    }
}
