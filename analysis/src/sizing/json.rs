//! The advice as JSON.

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use podmonitor_recording::program::Runtime;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::advice::{Advice, Risk};
use super::freed::Freed;
use super::memory::is_lower_bound;
use super::past::Above;
use crate::readings::Values;

impl Serialize for Advice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in ["cpu_request", "memory_request", "memory_limit"].iter().zip(self.quantities()) {
            map.serialize_entry(key, &value)?;
        }
        let is_lower_bound = self.need.memory.is_ok() && is_lower_bound(&self.container);
        map.serialize_entry("memory_is_lower_bound", &is_lower_bound)?;
        map.serialize_entry("cpu_basis", &self.cpu_basis())?;
        map.serialize_entry("memory_basis", &self.memory_basis())?;
        map.serialize_entry("cautions", &self.remarks())?;
        map.serialize_entry("source", &self.container.history.seen.source)?;
        map.end()
    }
}

/// Each with what it was made from.
pub fn as_rows<S: Serializer>(all: &[Advice], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Row<'a> {
        container: &'a str,
        role: Option<Role>,
        #[serde(skip_serializing_if = "Option::is_none")]
        runtime: Option<Runtime>,
        seconds_seen: u64,
        runs: u64,
        peak_bytes: Option<Bytes>,
        current: Values,
        provisional: bool,
        risk: Option<Risk>,
        advice: &'a Advice,
        freed: Freed,
        go_back_to: Option<Values>,
        hours_seen: usize,
        above_current: Above,
        above_advice: Above,
    }
    serializer.collect_seq(all.iter().map(|advice @ Advice { container, .. }| Row {
        container: &container.name,
        role: container.role,
        runtime: container.history.program.as_ref().map(|it| it.runtime),
        seconds_seen: container.history.seen.seconds,
        runs: container.history.seen.completed_runs,
        peak_bytes: container.history.memory.peak,
        current: container.present,
        provisional: advice.values != advice.safe,
        risk: advice.risk,
        advice,
        freed: advice.freed,
        go_back_to: advice.go_back_to(),
        hours_seen: container.history.past.hourly_peaks().len(),
        above_current: container.history.past.above(container.present),
        above_advice: container.history.past.above(advice.values),
    }))
}
