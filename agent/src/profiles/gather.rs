//! Turns what is new about one pod into parts of its workload's profile.

use jiff::Timestamp;
use podmonitor_analysis::Ending;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::kernel::{Circumstances, Trend};
use podmonitor_analysis::readings::Values;
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::profile::{ContainerProfile, Day};
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::Role;
use podmonitor_recording::kernel::{RunEnd, RunId};
use podmonitor_recording::profile::{BusiestRun, Version};

use crate::clock::{MINUTE, Now};
use crate::store::{PodEntry, Run};

/// A younger run's profile is still written often.
const CALM_AFTER: u64 = 10 * MINUTE;

/// Whether all that is new about it are the readings of containers that have run for long.
pub fn is_calm(entry: &PodEntry, now: Now) -> bool {
    entry.rose_at.is_none()
        && entry.failures.is_empty()
        && entry.rescues.is_empty()
        && entry.runs.iter().all(|run| run.ended_at.is_none() && now.mono >= run.found_at + CALM_AFTER)
}

pub fn news(entry: &mut PodEntry, now: Now) -> Vec<ContainerProfile> {
    let Some(pod) = &entry.pod else { return Vec::new() };
    let failures = std::mem::take(&mut entry.failures).into_iter();
    let mut parts: Vec<_> =
        failures.map(|((name, cause), ending)| of_failure(pod, &name, cause, &ending)).collect();
    for (name, rescue) in entry.rescues.iter_mut().filter(|(_, it)| it.raises > it.profiled_raises) {
        let rescues = Some(rescue.raises - std::mem::replace(&mut rescue.profiled_raises, rescue.raises));
        parts.push(ContainerProfile::part(
            name,
            Timestamp::now(),
            Day { rescues, rescued_from: rescue.raised_from(), ..Day::default() },
        ));
    }
    for run in &mut entry.runs {
        let Some(name) = run.container.as_ref().filter(|name| is_profiled(pod, name)) else { continue };
        let name = &name.clone();
        if let Some((since, _)) =
            run.progress.settling.take_if(|(_, due)| *due <= now.mono && run.ended_at.is_none())
        {
            let part = trend(pod, name, run).filter(|part| part.last_level.is_some());
            run.progress.settling = part.is_none().then_some((since, now.mono + (now.mono - since) / 2));
            parts.extend(part);
        }
        let program = run.program(pod);
        let digester = &mut run.progress.digester;
        if digester.end.is_none() {
            let readings: Vec<_> = run.ring.after(digester.needs_after()).collect();
            let circumstances = Circumstances {
                has_start: run.has_start,
                has_leftover: pod.leaves_files_to(name),
                is_service: pod.keeps_running(name),
                memory_limit: pod.memory_limit(name),
            };
            let digest = digester.take(&readings, circumstances);
            let program_seen = digest.as_ref().filter(|_| program.is_some()).map(|part| part.last_seen);
            let digest =
                digest.map(|part| ContainerProfile { name: name.clone(), program, program_seen, ..part });
            parts.extend(digest.map(|part| with_spec(pod, part)));
        }
        let is_whole = run.has_start && digester.end == Some(RunEnd::Read);
        if let Some(time) = completion(pod, run.id).filter(|_| is_whole && !run.progress.is_counted) {
            run.progress.is_counted = true;
            parts.push(with_spec(pod, ContainerProfile::part(name, time, Day { runs: 1, ..Day::default() })));
        }
    }
    parts
}

/// The parts that take each running container's whole life to make, so they are made only before a write.
pub fn summaries(entry: &PodEntry) -> impl Iterator<Item = ContainerProfile> {
    let running = entry.named_runs().filter(|(_, run)| run.ended_at.is_none());
    let profiled = running
        .filter_map(|(name, run)| Some((entry.pod.as_ref().filter(|it| is_profiled(it, name))?, name, run)));
    profiled.flat_map(|(pod, name, run)| trend(pod, name, run).into_iter().chain(as_busiest(name, run)))
}

fn as_busiest(name: &str, run: &Run) -> Option<ContainerProfile> {
    let cpu = Some(&run.progress.digester.cpu).filter(|cpu| cpu.seconds() > 0)?.clone();
    let part = ContainerProfile::part(name, Timestamp::now(), Day::default());
    let busiest =
        BusiestRun { id: run.id.to_string(), last_seen: part.last_seen, cpu, ..BusiestRun::default() };
    Some(ContainerProfile { busiest: Some(busiest), ..part })
}

/// Adds the version that the container runs, and the resources that it has.
fn with_spec(pod: &Pod, mut part: ContainerProfile) -> ContainerProfile {
    let (Day { seconds, runs, .. }, first_seen, last_seen) = (part.total(), part.first_seen, part.last_seen);
    let version = |id| Version { id, first_seen, last_seen, seconds, runs, ..Version::default() };
    part.versions.extend(pod.container(&part.name).map(|(it, _)| version(it.version())));
    // Those of a pod that was resized are not its template's.
    let resources = pod.resources_of(&part.name).filter(|_| pod.resized_by().is_none());
    part.resources.extend(resources.map(|it| Values::declared(it).in_force(first_seen, last_seen)));
    part
}

/// `None` unless its memory is growing, or has levelled off.
fn trend(pod: &Pod, name: &str, run: &Run) -> Option<ContainerProfile> {
    let now = whole_seconds(Timestamp::now()).0;
    let trend = Trend::of(&run.whole_life(), pod.memory_limit(name), run.likely_program(pod).as_ref());
    let day = Day {
        leak: trend.leak_per_hour.map(|rate| rate.0),
        level: trend.level.map(|it| it.0),
        ..Day::default()
    };
    let (last_growing, last_level) = (trend.is_growing.then_some(now), trend.level.map(|_| now));
    last_growing.or(last_level)?;
    Some(ContainerProfile { last_growing, last_level, ..ContainerProfile::part(name, now, day) })
}

/// One that is for debugging is not.
fn is_profiled(pod: &Pod, container: &str) -> bool {
    pod.container(container).is_some_and(|(_, role)| role != Some(Role::Ephemeral))
}

/// When the run finished by itself with exit code 0.
fn completion(pod: &Pod, run: RunId) -> Option<Timestamp> {
    let (_, end) = pod.ends().find(|(_, end)| end.run() == Some(run))?;
    let was_stopped = pod.metadata.deletion_timestamp.is_some() && !pod.has_ended();
    end.finished_at.filter(|_| end.exit_code == 0 && !was_stopped)
}

fn of_failure(pod: &Pod, container: &str, cause: Cause, ending: &Ending) -> ContainerProfile {
    let mut day = Day { leak: ending.leak_per_hour().map(|rate| rate.0), ..Day::default() };
    if cause.is_oom_kill() {
        day.kills.insert(cause.to_string(), ending.own_limit_hit().map_or(0, |limit| limit.0));
    } else {
        day.failed = Some(true);
    }
    let mut part = with_spec(pod, ContainerProfile::part(container, ending.time, day));
    for resources in part.resources.iter_mut().filter(|_| cause.may_be_of_resources()) {
        (resources.died, resources.cause) = (Some(resources.last_seen), Some(cause.to_string()));
    }
    part
}

#[cfg(test)]
mod tests {
    use podmonitor_recording::kernel::{Field, KernelReading};

    use super::*;

    #[test]
    fn a_pod_is_calm_only_while_its_runs_are_old_and_none_has_risen_or_ended() {
        let (at, id) = (|minutes| Now { mono: minutes * MINUTE, wall: 0 }, RunId::parse("000000000001"));
        let reading = KernelReading::new(1, id);
        let mut last = reading;
        last.end = Some(RunEnd::Read);
        for (reading, stays_calm) in
            [(reading, true), (reading.with(Field::Peak, 9 << 20), false), (last, false)]
        {
            let mut entry = PodEntry::default();
            entry.begin_run(id.unwrap(), true, at(0));
            assert_eq!([9, 10].map(|minutes| is_calm(&entry, at(minutes))), [false, true]);
            entry.add(&reading, None, at(10));
            assert_eq!(is_calm(&entry, at(10)), stays_calm);
        }
    }
}
