//! Everything that the plan for one set depends on.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use podmonitor_api::StoredMonitor;
use podmonitor_api::set::{SetSettings, StoredSet};
use podmonitor_api::settings::Invalid;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    Yes,
    No,
    /// One of the pod's owners is of this resource, which the operator may not read.
    Unknown(String),
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

pub struct ObservedPod {
    pub matches: Match,
    pub created: Timestamp,
    pub is_terminating: bool,
    pub has_ended: bool,
}

pub struct Observed<'a> {
    pub set: &'a StoredSet,
    pub settings: Result<SetSettings, Invalid>,
    pub pods: BTreeMap<String, ObservedPod>,
    pub monitors: Vec<Arc<StoredMonitor>>,
    pub now: Timestamp,
}
