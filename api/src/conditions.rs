//! The conditions of a monitor, and the states that are their reasons.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

pub const READY: &str = "Ready";
pub const UP_TO_DATE: &str = "UpToDate";
pub const PERSISTENT: &str = "Persistent";
pub const RECORDING: &str = "Recording";
pub const FINISHED: &str = "Finished";
pub const BACKED_UP: &str = "BackedUp";
pub const KERNEL_READINGS: &str = "KernelReadings";

/// The STATE column: the reason of `Ready`, and of `Recording` for the states that a collector reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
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
        use State::{Finished, Recording, Suspended, WaitingForMetrics, WaitingForPod};
        matches!(self, WaitingForPod | WaitingForMetrics | Recording | Suspended | Finished)
    }
}

/// It has no transition time until [`date`] gives it one.
pub fn condition(
    kind: &str,
    holds: bool,
    reason: impl fmt::Display,
    message: impl Into<String>,
) -> Condition {
    Condition {
        type_: kind.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.to_string(),
        message: message.into(),
        last_transition_time: Time(Timestamp::UNIX_EPOCH),
        observed_generation: None,
    }
}

/// Keeps the transition times of `previous` unless the status differs, so that an unchanged state gives
/// an equal condition and needs no write.
pub fn date(conditions: &mut [Condition], previous: &[Condition], generation: Option<i64>, now: Timestamp) {
    for new in conditions {
        let unchanged = previous.iter().find(|old| old.type_ == new.type_ && old.status == new.status);
        new.last_transition_time =
            unchanged.map_or(whole_seconds(now), |old| old.last_transition_time.clone());
        new.observed_generation = generation;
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
        let dated = |state: State, previous: &[Condition], second| {
            let mut new = [condition(READY, state.is_ready(), state, "")];
            date(&mut new, previous, None, Timestamp::from_second(second).unwrap());
            new
        };
        let first = dated(State::WaitingForPod, &[], 1);
        let later = [dated(State::Recording, &first, 2), dated(State::Forbidden, &first, 3)];
        assert_eq!(later.map(|[it]| it.last_transition_time.0.as_second()), [1, 3]);
    }

    #[test]
    fn a_reason_names_its_state() {
        assert_eq!(State::StorageFailed.to_string().parse(), Ok(State::StorageFailed));
        assert!("Bogus".parse::<State>().is_err());
    }
}
