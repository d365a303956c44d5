//! Turns what is new about one pod into parts of its workload's profile.

use std::collections::HashMap;

use jiff::Timestamp;
use podmonitor_analysis::Ending;
use podmonitor_analysis::kernel::{Digester, Trend};
use podmonitor_api::profile::{ContainerProfile, Day};
use podmonitor_client::pod::{ContainerStatus, Pod};
use podmonitor_recording::event::Role;
use podmonitor_recording::kernel::{RunEnd, RunId};

use crate::store::{PodEntry, Run};

/// How far each run of a pod has been gathered.
#[derive(Debug, Default)]
pub struct Gatherer(HashMap<RunId, Progress>);

#[derive(Debug, Default)]
struct Progress {
    digester: Digester,
    last_reading: Option<RunEnd>,
    is_counted: bool,
}

impl Gatherer {
    pub fn gather(&mut self, entry: &mut PodEntry) -> Vec<ContainerProfile> {
        let mut parts: Vec<_> = entry.take_failures().iter().map(of_failure).collect();
        self.0.retain(|id, _| entry.has_run(*id));
        for (pod, run, name) in runs(entry) {
            let progress = self.0.entry(run.id).or_default();
            if progress.last_reading.is_none() {
                let readings: Vec<_> = run.ring.after(progress.digester.needs_after()).collect();
                let has_leftover = pod.leaves_files_to(name);
                let digest =
                    progress.digester.take(&readings, run.has_start, has_leftover, pod.memory_limit(name));
                parts.extend(digest.map(|part| ContainerProfile { name: name.to_owned(), ..part }));
                progress.last_reading = readings.last().and_then(|last| last.end);
            }
            let is_whole = run.has_start && progress.last_reading == Some(RunEnd::Read);
            if let Some(time) = completion(pod, run.id).filter(|_| is_whole && !progress.is_counted) {
                progress.is_counted = true;
                parts.push(ContainerProfile::part(name, time, Day { runs: 1, ..Day::default() }));
            }
        }
        parts
    }
}

/// A part for each run whose memory is growing. This reads each run's whole life, so it is done only before a write.
pub fn trends(entry: &PodEntry, now: Timestamp) -> impl Iterator<Item = ContainerProfile> {
    runs(entry).filter(|(_, run, _)| run.ended_at.is_none()).filter_map(move |(pod, run, name)| {
        let trend = Trend::of(&run.whole_life(), pod.memory_limit(name));
        let day = Day { leak: trend.leak_per_hour().map(|rate| rate.0), ..Day::default() };
        (trend != Trend::Level)
            .then(|| ContainerProfile { last_growing: Some(now), ..ContainerProfile::part(name, now, day) })
    })
}

/// Those that have a name, and are not for debugging.
fn runs(entry: &PodEntry) -> impl Iterator<Item = (&Pod, &Run, &str)> {
    entry.runs.iter().filter_map(|run| {
        let (pod, name) = (&*entry.names.as_ref()?.pod, run.container()?);
        pod.containers()
            .any(|(it, role)| it.name == name && role != Some(Role::Ephemeral))
            .then_some((pod, run, name))
    })
}

/// When the run finished by itself with exit code 0.
fn completion(pod: &Pod, run: RunId) -> Option<Timestamp> {
    let (end, _) = pod.statuses().flat_map(ContainerStatus::ends).find(|(end, _)| end.run() == Some(run))?;
    let was_stopped = pod.metadata.deletion_timestamp.is_some() && !pod.has_ended();
    end.finished_at.filter(|_| end.exit_code == 0 && !was_stopped)
}

fn of_failure((container, ending): &(String, Ending)) -> ContainerProfile {
    let mut day = Day { leak: ending.leak_per_hour().map(|rate| rate.0), ..Day::default() };
    if let Some(cause) = ending.cause().filter(|cause| cause.is_oom_kill()) {
        day.kills.insert(cause.to_string(), ending.own_limit_hit().map_or(0, |limit| limit.0));
    } else {
        day.failed = Some(true);
    }
    ContainerProfile::part(container, ending.time, day)
}

pub fn whole_second(time: Timestamp) -> Timestamp {
    podmonitor_api::conditions::whole_seconds(time).0
}
