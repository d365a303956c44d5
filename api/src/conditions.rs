//! The conditions of a monitor, and the states that are their reasons.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::de::IntoDeserializer;
use serde::{Deserialize, de};

pub const READY: &str = "Ready";
pub const UP_TO_DATE: &str = "UpToDate";
pub const PERSISTENT: &str = "Persistent";
pub const RECORDING: &str = "Recording";
pub const FINISHED: &str = "Finished";
pub const BACKED_UP: &str = "BackedUp";
pub const KERNEL_READINGS: &str = "KernelReadings";

/// The STATE column: the reason of `Ready`, and of `Recording` for the states that a collector reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum State {
    WaitingForPod,
    WaitingForMetrics,
    Recording,
    Suspended,
    Finished,
    Starting,
    ValidationFailed,
    CollectorRejected,
    CollectorPending,
    CollectorFailed,
    MetricsNotInstalled,
    MetricsUnavailable,
    Forbidden,
    StorageFailed,
}

impl State {
    /// Whether the monitor does all that it can, so that nobody needs to act.
    pub fn is_ready(self) -> bool {
        matches!(
            self,
            Self::WaitingForPod
                | Self::WaitingForMetrics
                | Self::Recording
                | Self::Suspended
                | Self::Finished
        )
    }

    pub fn from_reason(reason: &str) -> Option<Self> {
        let parsed: Result<Self, de::value::Error> = Self::deserialize(reason.into_deserializer());
        parsed.ok()
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What a condition should say. It gets its transition time when it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredCondition {
    pub kind: &'static str,
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

impl DesiredCondition {
    pub fn new(
        kind: &'static str,
        holds: bool,
        reason: impl fmt::Display,
        message: impl Into<String>,
    ) -> Self {
        Self { kind, holds, reason: reason.to_string(), message: message.into() }
    }

    /// Keeps the transition time of `previous` unless the status differs, so that an unchanged state gives
    /// an equal condition and needs no write.
    pub fn dated(self, previous: &[Condition], generation: Option<i64>, now: Timestamp) -> Condition {
        let status = if self.holds { "True" } else { "False" };
        let unchanged = previous.iter().find(|old| old.type_ == self.kind && old.status == status);
        Condition {
            last_transition_time: unchanged
                .map_or(whole_seconds(now), |old| old.last_transition_time.clone()),
            type_: self.kind.to_owned(),
            status: status.to_owned(),
            reason: self.reason,
            message: self.message,
            observed_generation: generation,
        }
    }
}

/// The API server keeps whole seconds, and what we write must compare equal to what comes back.
pub fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let first = [DesiredCondition::new(READY, true, State::WaitingForPod, "").dated(&[], None, at(1))];
        let same = DesiredCondition::new(READY, true, State::Recording, "").dated(&first, None, at(2));
        let flipped = DesiredCondition::new(READY, false, State::Forbidden, "").dated(&first, None, at(3));
        assert_eq!((same.last_transition_time.0, flipped.last_transition_time.0), (at(1), at(3)));
    }

    #[test]
    fn a_reason_names_its_state() {
        assert_eq!(State::from_reason(&State::StorageFailed.to_string()), Some(State::StorageFailed));
        assert_eq!(State::from_reason("Bogus"), None);
    }
}
