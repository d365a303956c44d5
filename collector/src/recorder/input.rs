//! What a recorder is given: at its start, and at each step.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::PodMonitorStatus;
use podmonitor_api::settings::Settings;
use podmonitor_client::pod::Pod;
use podmonitor_client::watch::Seen;
use podmonitor_recording::{Event, GapReason, Summary, Target};

use crate::metrics::PollResult;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// In whole seconds.
    pub wall: Timestamp,
    /// Since the first collector of this process started. Only this clock measures how long something took.
    pub mono: Duration,
}

#[derive(Debug)]
pub enum Input {
    Settings(Box<Settings>),
    Pod(Box<Seen<Pod>>),
    /// A pod with a name like the missing one's.
    Suggestion(Option<String>),
    /// The result of the poll that was sent at that monotonic time.
    Polled(Duration, PollResult),
    /// What was found outside the recorder: in the cluster's Events, or in the kernel's readings.
    Events(Vec<Event>),
    ScheduleFired,
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum FinishReason {
    PodSucceeded,
    PodFailed,
    DurationReached,
}

/// What a recorder starts from.
#[derive(Debug)]
pub struct Start {
    pub target: Target,
    pub settings: Settings,
    /// Of the recording on the volume.
    pub summary: Summary,
    /// What the monitor's status still says of the recording, even if the volume was lost.
    pub earlier: PodMonitorStatus,
    /// For a new recording, if there is none to go on with.
    pub new_id: String,
    /// Why nothing was recorded since the last sample.
    pub absence: GapReason,
}
