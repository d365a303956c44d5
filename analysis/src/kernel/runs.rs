//! Cuts a container's readings into its runs, and matches those with the starts and ends in the events.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use podmonitor_recording::event::Termination;
use podmonitor_recording::kernel::{Field, KernelReading, RunEnd, RunId};

use super::need::Run;

/// The times in a pod's status are whole seconds, and a cgroup is made before the start and removed after the end.
const SLACK_MILLIS: i64 = 3000;

/// A kill this close to a container's end is what ended it. After an earlier one it lived on.
pub const FATAL_MILLIS: i64 = 3000;

/// The runs of each container of one pod, by the container's name. They are oldest first, and each has a reading.
pub type PodRuns<'a> = BTreeMap<&'a str, Vec<Run<'a>>>;

/// Orders readings by time, except that those of one run stay together. A repeat is dropped.
pub fn sort_by_run(readings: &mut Vec<KernelReading>) {
    readings.sort_unstable();
    readings.dedup();
    let mut starts = HashMap::new();
    readings.sort_by_cached_key(|it| it.run.map_or(it.millis, |run| *starts.entry(run).or_insert(it.millis)));
}

/// `starts` are the times at which the container is known to have started.
pub fn runs<'a>(readings: &'a [KernelReading], starts: &[Timestamp], counts_leftover: bool) -> Vec<Run<'a>> {
    let run = |readings: &'a [KernelReading]| {
        let first = &readings[0];
        // A slow runtime makes the cgroup long before the start, but the agent cannot have come upon it after that.
        let latest = readings[readings.len() - 1].millis + SLACK_MILLIS;
        let is_own = |start: &Timestamp| {
            (first.start_millis() - SLACK_MILLIS..=latest).contains(&start.as_millisecond())
        };
        Run { readings, counts_leftover, has_start: first.window().is_some() && starts.iter().any(is_own) }
    };
    readings.chunk_by(|a, b| is_same_run(a, b, starts)).map(run).collect()
}

pub fn is_same_run(a: &KernelReading, b: &KernelReading, starts: &[Timestamp]) -> bool {
    // If the column `run` was removed from the file, a mark that falls or a start within a hole shows a new run.
    let is_restart = || {
        let has_hole = b.start_millis() > a.millis + 1000;
        a.get(Field::Peak).zip(b.get(Field::Peak)).is_some_and(|(before, after)| after < before)
            || (has_hole
                && starts.iter().any(|start| (a.millis..=b.millis).contains(&start.as_millisecond())))
    };
    a.run == b.run && a.end.is_none() && (a.run.is_some() || !is_restart())
}

impl<'a> Run<'a> {
    pub(crate) fn last(&self) -> &'a KernelReading {
        &self.readings[self.readings.len() - 1]
    }

    /// Whether it is the run that ended at `time`.
    pub(crate) fn ended_with(&self, termination: &Termination, time: Timestamp) -> bool {
        if let Some((own, id)) =
            self.last().run.zip(termination.container_id.as_deref().and_then(RunId::parse))
        {
            return own == id;
        }
        let start = termination.started_at.unwrap_or(time).as_millisecond();
        (start..=time.as_millisecond() + SLACK_MILLIS).contains(&self.last().millis)
    }

    /// Whether it was going at `time`, or had only just ended.
    pub fn was_going_at(&self, time: Timestamp) -> bool {
        let millis = time.as_millisecond();
        self.readings[0].start_millis() <= millis + 1000 && self.last().millis + FATAL_MILLIS >= millis
    }

    /// Whether the readings reach the run's end at `time`.
    pub(crate) fn reaches(&self, time: Timestamp) -> bool {
        self.last().end == Some(RunEnd::Read) || self.last().millis + SLACK_MILLIS >= time.as_millisecond()
    }
}
