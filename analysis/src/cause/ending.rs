//! The end of one run of a container, or of a process that the kernel killed in it, with its cause.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::Bytes;
use podmonitor_recording::event::STATUS_UNKNOWN;
use podmonitor_recording::time::elapsed;
use serde::{Serialize, Serializer};

use super::types::{Cause, Diagnosis, MemoryKill};
use crate::readings::Point;
use crate::wording;

#[derive(Clone, Debug, Serialize)]
pub struct Ending {
    pub time: Timestamp,
    pub started_at: Option<Timestamp>,
    /// `None` if the container lived on or was lost with its node, or no status told of the end.
    pub exit_code: Option<i32>,
    pub reason: String,
    pub oom_killed: bool,
    pub memory_limit_bytes: Option<Bytes>,
    /// `None` if it finished by itself with exit code 0.
    #[serde(flatten, serialize_with = "diagnosis_keys")]
    pub diagnosis: Option<Diagnosis>,
    /// False also for a clean exit in a recording that does not hold the kubelet's kills.
    pub(crate) certain: bool,
    /// Of this run.
    #[serde(skip)]
    pub last_sample: Option<Point>,
}

/// Tells the same end of one container, whichever source saw it.
#[derive(Clone, Copy, Debug)]
pub struct EndId {
    exit_code: Option<i32>,
    second: Option<i64>,
    /// Only the kernel's readings showed it.
    is_rough: bool,
}

impl EndId {
    pub(crate) fn new(
        time: Timestamp,
        started_at: Option<Timestamp>,
        exit_code: Option<i32>,
        cause: Option<Cause>,
    ) -> Self {
        // An end that the kubelet made up has neither a start nor a time of its own.
        let is_made_up = started_at.is_none() && exit_code == Some(137);
        let is_rough =
            exit_code.is_none() && cause.is_some_and(|it| it.is_oom_kill() && it != Cause::ChildKilled);
        Self { exit_code, second: (!is_made_up).then(|| time.as_second()), is_rough }
    }

    pub fn matches(self, other: Self) -> bool {
        let is_near = self.second.zip(other.second).is_some_and(|(a, b)| a.abs_diff(b) <= 3);
        (self.exit_code, self.second) == (other.exit_code, other.second)
            || (is_near && (self.is_rough || other.is_rough) && self.exit_code.or(other.exit_code).is_some())
    }
}

impl Ending {
    /// For an OOM kill at the container's own limit, that limit.
    pub fn own_limit_hit(&self) -> Option<Bytes> {
        self.memory_kill()?.limit_hit
    }

    /// For an OOM kill after steady growth, how much that was in an hour.
    pub fn leak_per_hour(&self) -> Option<Bytes> {
        Some(self.memory_kill()?.growth?.gain(Duration::from_hours(1)))
    }

    pub fn id(&self) -> EndId {
        EndId::new(self.time, self.started_at, self.exit_code, self.cause())
    }

    pub(crate) fn lifetime(&self) -> Option<Duration> {
        Some(elapsed(self.started_at?, self.time))
    }

    pub fn cause(&self) -> Option<Cause> {
        Some(self.diagnosis.as_ref()?.cause)
    }

    pub(crate) fn memory_kill(&self) -> Option<MemoryKill> {
        self.diagnosis.as_ref()?.memory_kill
    }

    /// No kubelet saw it end, so it may have been OOM killed.
    pub(crate) fn is_lost(&self) -> bool {
        self.cause() == Some(Cause::NodeLost)
            || self.cause() == Some(Cause::Unknown)
                && [STATUS_UNKNOWN, "Unknown"].contains(&self.reason.as_str())
    }

    /// In one line.
    pub fn describe(&self) -> String {
        let after = self.lifetime().map(|time| format!(", {} after its start", wording::duration(time)));
        let after = after.unwrap_or_default();
        match (self.diagnosis.as_ref().map(Diagnosis::summary), self.exit_code) {
            (Some(summary), Some(code)) => {
                format!("{} (exit code {code}{after})", summary.trim_start_matches("was "))
            }
            (Some(summary), None) => summary + &after,
            (None, _) => format!("completed{after}"),
        }
    }
}

/// The keys are there for every end, so that a script need not test for them.
#[expect(clippy::ref_option, reason = "serde passes the field by reference")]
fn diagnosis_keys<S: Serializer>(diagnosis: &Option<Diagnosis>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Keys<'a> {
        cause: Option<Cause>,
        evidence: &'a [String],
        remedy: Option<&'a str>,
    }
    match diagnosis {
        Some(it) => Keys { cause: Some(it.cause), evidence: &it.evidence, remedy: Some(&it.remedy) },
        None => Keys { cause: None, evidence: &[], remedy: None },
    }
    .serialize(serializer)
}
