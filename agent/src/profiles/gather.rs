//! Turns what is new about one pod into parts of its workload's profile.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use podmonitor_analysis::kernel::{Digest, Digester, Trend};
use podmonitor_api::profile::{ContainerProfile, Day};
use podmonitor_collector::pod::Pod;
use podmonitor_recording::event::Role;
use podmonitor_recording::kernel::{RunEnd, RunId};

use crate::store::{Failure, PodEntry, Run};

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
        let mut parts: Vec<_> = entry.take_failures().into_iter().map(of_failure).collect();
        self.0.retain(|id, _| entry.has_run(*id));
        for (pod, run, name) in runs(entry) {
            let progress = self.0.entry(run.id).or_default();
            if progress.last_reading.is_none() {
                let readings: Vec<_> = run.ring.after(progress.digester.needs_after()).collect();
                let has_leftover = pod.leaves_files_to(name);
                let digest =
                    progress.digester.take(&readings, run.has_start, has_leftover, pod.memory_limit(name));
                parts.extend(digest.map(|digest| of_digest(name, &digest, run.has_start)));
                progress.last_reading = readings.last().and_then(|last| last.end);
            }
            let is_whole = run.has_start && progress.last_reading == Some(RunEnd::Read);
            if let Some(time) = completion(pod, run.id).filter(|_| is_whole && !progress.is_counted) {
                progress.is_counted = true;
                parts.push(part(name, time, Day { runs: 1, ..Day::default() }));
            }
        }
        parts
    }
}

/// A part for each run whose memory is growing. This reads each run's whole life, so it is done only before a write.
pub fn trends(entry: &PodEntry, now: Timestamp) -> impl Iterator<Item = ContainerProfile> {
    runs(entry).filter(|(_, run, _)| run.ended_at.is_none()).filter_map(move |(pod, run, name)| {
        let leak = match Trend::of(&run.whole_life(), pod.memory_limit(name)) {
            Trend::Level => return None,
            Trend::Growing => None,
            Trend::Leaking { per_hour } => Some(per_hour.0),
        };
        Some(ContainerProfile { last_growing: Some(now), ..part(name, now, Day { leak, ..Day::default() }) })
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
    let mut ends =
        pod.statuses().flat_map(|it| [&it.state, &it.last_state]).filter_map(|it| it.terminated.as_ref());
    let end = ends.find(|end| end.container_id.as_deref().and_then(RunId::parse) == Some(run))?;
    let was_stopped = pod.metadata.deletion_timestamp.is_some() && !pod.has_ended();
    end.finished_at.filter(|_| end.exit_code == 0 && !was_stopped)
}

fn of_digest(name: &str, digest: &Digest, has_start: bool) -> ContainerProfile {
    let Digest { peak, mark, mapped, throttling, .. } = *digest;
    let [periods, throttled] =
        [throttling.periods, throttling.throttled_periods].map(Option::unwrap_or_default);
    let hours = 1 << Offset::UTC.to_datetime(digest.to).hour();
    let mut day = Day { hours, periods, throttled, peak, mark, mapped, ..Day::default() };
    day.missed_start = (!has_start && mark.is_none()).then_some(true);
    for (nanocores, seconds) in &digest.means {
        day.cpu.add(*nanocores, *seconds);
        day.seconds += seconds;
    }
    ContainerProfile { first_seen: whole_second(digest.from), ..part(name, digest.to, day) }
}

fn of_failure(failure: Failure) -> ContainerProfile {
    let mut day = Day { leak: failure.leak_per_hour.map(|rate| rate.0), ..Day::default() };
    if failure.cause.is_oom_kill() {
        day.kills.insert(failure.cause.to_string(), failure.own_limit.map_or(0, |limit| limit.0));
    } else {
        day.failed = Some(true);
    }
    ContainerProfile { name: failure.container, ..part("", failure.time, day) }
}

fn part(name: &str, time: Timestamp, day: Day) -> ContainerProfile {
    let (time, days) = (whole_second(time), vec![Day { date: Offset::UTC.to_datetime(time).date(), ..day }]);
    ContainerProfile { name: name.to_owned(), first_seen: time, last_seen: time, last_growing: None, days }
}

pub fn whole_second(time: Timestamp) -> Timestamp {
    podmonitor_api::conditions::whole_seconds(time).0
}
