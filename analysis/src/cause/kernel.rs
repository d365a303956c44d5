//! Kills for memory that the node agent's readings show. The kernel's counters say that there was a kill and whose
//! limit it was for, so most of these causes are certain.

use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::kernel::{Field, KernelReading, LimitHit, RunEnd};
use podmonitor_recording::time::elapsed;

use super::evidence::{ContainerEvidence, Evidence, SIGKILL_EXIT, STARTUP, peak, quoted};
use super::exit::is_start_error;
use super::heap::sized_above_limit;
use super::memory::{self, exceeds};
use super::shared_memory::DEV_SHM;
use super::types::{Cause, Diagnosis, MemoryKill};
use crate::kernel::{FATAL_MILLIS, Run};
use crate::readings::{Growth, Point};
use crate::wording::duration;

/// A rise to the limit within this time is a sudden one.
const SUDDEN: Duration = Duration::from_secs(5);
const RAISE_POD_LIMIT: &str = "Raise the pod's limit.";

/// Whose limit a kill was for, by the pod's spec.
#[derive(Clone, Copy)]
enum Scope {
    Own(Bytes),
    Pod(Bytes),
    Above,
}

/// The reading of the kill that ended the run, if the kernel counted one.
pub fn fatal_kill<'a>(it: &Evidence<'a>) -> Option<&'a KernelReading> {
    let last = it.container.kernel.readings.iter().rfind(|reading| reading.has_kill())?;
    (last.end.is_some() || last.millis + FATAL_MILLIS >= it.time.as_millisecond()).then_some(last)
}

/// cgroup v1 may not have counted the kill yet, but the last reading still shows a limit that was only just hit.
pub fn shows_fatal_kill(it: &Evidence<'_>) -> bool {
    let hit =
        it.container.kernel.readings.last().filter(|last| last.end.is_some()).and_then(|last| last.limit_hit);
    fatal_kill(it).is_some()
        || (it.termination.is_oom_kill() && matches!(hit, Some(LimitHit::Container | LimitHit::Pod)))
}

/// The files in memory at a kill, and whether that figure is known. The kernel counts shared anonymous memory with them,
/// such as a database's buffers, but only files outlive the container's processes.
fn files(it: &Evidence<'_>) -> (Bytes, bool) {
    let run = it.container.kernel;
    if let Some(last) =
        run.readings.last().filter(|last| last.end.is_some() && last.get(Field::Shmem).is_some())
    {
        return (Bytes(run.files(last)), true);
    }
    let may_have_volume = it.pod.description.is_none()
        || it.container.description.is_some_and(|it| !it.memory_volumes.is_empty());
    let unmapped =
        |reading| run.files(reading).saturating_sub(KernelReading::get(reading, Field::Mapped).unwrap_or(0));
    // A killed process unmaps its shared memory before that is freed, so the lowest of the last readings counts.
    let known = run.readings.iter().rev().filter(|reading| reading.get(Field::Shmem).is_some());
    let files = known.take(3).map(unmapped).min().unwrap_or(0);
    (Bytes(if may_have_volume || files <= DEV_SHM.0 { files } else { 0 }), false)
}

/// `None` if there was no kill, or the readings do not show whose limit it was for.
pub fn oom_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let (run, counted) = (it.container.kernel, fatal_kill(it));
    let last = counted.or(run.readings.last())?;
    let (files, are_files_known) = files(it);
    let words = it.termination.message.as_deref().filter(|_| is_start_error(it));
    let own = it.container.memory_limit;
    // The runtime has many ways to fail when files in memory leave it no room.
    let is_full = own.filter(|limit| exceeds(files, *limit, 85));
    let is_killed = shows_fatal_kill(it)
        || (it.termination.is_oom_kill() && it.exit_code() == SIGKILL_EXIT)
        || words.is_some_and(|it| it.contains("OOM-killed"));
    if !is_killed && words.and(is_full).is_none() {
        return None;
    }
    let scope = is_full.map(Scope::Own).or_else(|| scope(it, last));
    let mut diagnosis = match scope {
        Some(Scope::Own(limit)) if exceeds(files, limit, 50) => {
            Diagnosis { certain: are_files_known, ..tmpfs(it, files, limit) }
        }
        Some(Scope::Own(limit)) => sized_above_limit(it, limit).unwrap_or_else(|| at_own_limit(it, limit)),
        Some(Scope::Pod(limit)) => at_pod_limit(it, limit),
        Some(Scope::Above) => above_the_pod(it, last),
        // The runtime missed this kill, so the inference from the readings would not run.
        None => counted.map(|_| memory::infer_oom_cause(it))?,
    };
    let report = match words {
        Some(words) => format!("It could not start. The runtime said: {}.", quoted(words)),
        None => format!("The kernel killed it for memory{}.", it.after_start()),
    };
    diagnosis.evidence.insert(0, report);
    diagnosis.certain &= is_killed;
    Some(as_counted(diagnosis, it, scope))
}

/// `it` is the evidence up to a kill that the container outlived, which its last reading counts.
pub fn child_killed(it: &Evidence<'_>, is_undecided: bool) -> Diagnosis {
    let scope = it.container.kernel.readings.last().and_then(|kill| scope(it, kill));
    let (whose, remedy) = match scope {
        Some(Scope::Own(limit)) => (
            format!("The container had reached its limit of {limit}."),
            "Raise its limit, or make that process use less.",
        ),
        Some(Scope::Pod(limit)) => (pod_limit_reached(limit), RAISE_POD_LIMIT),
        Some(Scope::Above) => {
            (format!("It was below its limits, so {}.", memory::ABOVE_THE_POD), memory::NODE_REMEDY)
        }
        None => ("Nothing shows whose limit was hit.".to_owned(), memory::WHOSE_LIMIT),
    };
    let fact = "The kernel killed one of its processes for memory. The container kept running, so the pod's status \
                shows nothing.";
    let filled = if let Some(Scope::Own(limit)) = scope { what_filled(it, limit) } else { None };
    let remedy = filled.as_ref().map_or(remedy, |it| &it.remedy);
    let limit = it.lowest_limit();
    let victim = it.processes.and_then(|all| all.account_of_kill(it.time, limit));
    let unnamed = if victim.is_some() { "" } else { " The node's kernel log names the process." };
    let remedy = format!("{remedy}{unnamed} Check what work was lost with it.");
    let victim = victim.map(|(account, process)| format!("{process} ended at that moment. {account}"));
    let on_processes = victim.or_else(|| it.processes?.account(limit));
    let evidence = [fact.to_owned(), whose].into_iter().chain(on_processes);
    let evidence = evidence.chain(filled.into_iter().flat_map(|it| it.evidence));
    let doubt = "The readings end right after this kill, so it may yet have ended the container.";
    let evidence = evidence.chain(is_undecided.then(|| doubt.to_owned()));
    as_counted(Diagnosis::new(Cause::ChildKilled, !is_undecided, evidence.collect(), remedy), it, scope)
}

/// Adds what the advice needs to know of a kill that the readings show.
fn as_counted(diagnosis: Diagnosis, it: &Evidence<'_>, scope: Option<Scope>) -> Diagnosis {
    let kill = diagnosis.memory_kill.unwrap_or_default();
    let limit_hit = if let Some(Scope::Own(limit)) = scope { Some(limit) } else { kill.limit_hit };
    let peak = peak(before_the_end(it));
    diagnosis.with_kill(MemoryKill {
        is_reported: true,
        limit_hit,
        is_limit_known: scope.is_some(),
        peak,
        ..kill
    })
}

/// Files in memory, a declared size or a leak, each of which has a remedy of its own.
fn what_filled(it: &Evidence<'_>, limit: Bytes) -> Option<Diagnosis> {
    let (files, _) = files(it);
    if exceeds(files, limit, 50) {
        return Some(tmpfs(it, files, limit));
    }
    sized_above_limit(it, limit).or_else(|| Some(memory::leak(it, memory::fatal_growth(it, limit)?, limit)))
}

fn scope(it: &Evidence<'_>, kill: &KernelReading) -> Option<Scope> {
    let (own, shared) = (it.container.memory_limit, it.pod.memory_limit);
    // Where the agent could not tell, a mark at the limit that cache did not make is evidence enough.
    let shows_own_limit = |limit: Bytes| {
        let readings = it.container.kernel.readings;
        let is_low =
            |reading: &KernelReading| !exceeds(Bytes(reading.get(Field::Cache).unwrap_or(0)), limit, 10);
        kill.get(Field::Peak).is_some_and(|peak| exceeds(Bytes(peak), limit, 98))
            && readings.iter().all(is_low)
    };
    let was_far_below = |limit: Bytes| {
        let peak = kill.get(Field::Peak).filter(|_| kill.end != Some(RunEnd::Missed));
        peak.is_some_and(|peak| {
            !exceeds(Bytes(peak.saturating_add(kill.get(Field::Leftover).unwrap_or(0))), limit, 50)
        })
    };
    match kill.limit_hit.or(own.is_some_and(shows_own_limit).then_some(LimitHit::Container))? {
        // That contradicts the mark, so neither is believed.
        LimitHit::Neither if own.into_iter().chain(shared).any(shows_own_limit) => None,
        LimitHit::Neither => Some(Scope::Above),
        LimitHit::Container if own.is_some_and(|own| shared.is_none_or(|shared| own < shared)) => {
            own.map(Scope::Own)
        }
        // The pod's cgroup then has a lower limit than its spec shows.
        LimitHit::Pod if shared.is_none() && own.is_some_and(was_far_below) => None,
        // Without one in the spec, the pod's limit is only the sum of its containers', and counts as this one's own.
        LimitHit::Container | LimitHit::Pod => shared.map(Scope::Pod).or(own.map(Scope::Own)),
    }
}

/// The run's readings, without those of a sudden rise at its end.
fn before_the_end<'a>(it: &Evidence<'a>) -> &'a [Point] {
    let readings = it.container.readings;
    &readings[..readings.partition_point(|point| elapsed(point.time, it.time) >= SUDDEN)]
}

fn at_own_limit(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    let earlier = before_the_end(it);
    let growth = memory::fatal_growth(it, limit);
    let level = earlier.last().map(|point| point.memory).filter(|level| !exceeds(*level, limit, 75));
    let has_settled = earlier.len() >= 5
        && !exceeds(earlier[earlier.len() - 1].memory, earlier[earlier.len() - 5].memory, 110);
    let rise = Growth::overall(earlier, limit);
    let ongoing_rise = rise.filter(|it| !it.has_stopped());
    let diagnosis = match (growth, level) {
        (Some(growth), _) => memory::leak(it, growth, limit),
        _ if it.lifetime().is_some_and(|lifetime| lifetime <= STARTUP) && !has_settled => Diagnosis::certain(
            Cause::TooSmallAtStart,
            vec![format!("It reached its own limit of {limit} while it was starting.")],
            "Raise its limit. If it then only dies later, look for what grows.",
        ),
        (None, Some(level)) => {
            let within = duration(SUDDEN);
            let fact = format!("It held {level}, and then reached its own limit of {limit} within {within}.");
            Diagnosis::certain(Cause::Spike, vec![fact], memory::SPIKE_REMEDY)
        }
        (None, None) => {
            let mut evidence = vec![format!("It had reached its own limit of {limit}.")];
            evidence.extend(earlier.last().map(|last| {
                format!("It already held {} {} before.", last.memory, duration(elapsed(last.time, it.time)))
            }));
            evidence.extend(rise.map(|rise| format!("Its memory had risen {rise}.")));
            let if_rising = "Raise its limit. If its memory never levels off, that only delays the kill: look for what grows.";
            Diagnosis::certain(
                Cause::OutOfMemory,
                evidence,
                ongoing_rise.map_or(memory::FULL_REMEDY, |_| if_rising),
            )
        }
    };
    diagnosis.with_kill(MemoryKill { growth, rise: ongoing_rise, ..MemoryKill::default() })
}

fn tmpfs(it: &Evidence<'_>, files: Bytes, limit: Bytes) -> Diagnosis {
    let mut evidence = vec![format!("Files in memory took {files} of its limit of {limit}.")];
    let growth = Growth::find(it.container.readings, limit);
    evidence.extend(growth.map(|growth| format!("Its memory grew steadily {growth}.")));
    let run = it.container.kernel;
    let left = run.readings.last().map(|last| Bytes(run.files(last) - last.get(Field::Shmem).unwrap_or(0)));
    evidence.extend(
        left.filter(|left| exceeds(*left, files, 10))
            .map(|left| format!("{left} of them were left by earlier runs.")),
    );
    let volumes =
        it.container.description.map(|it| it.memory_volumes.join(" and ")).filter(|names| !names.is_empty());
    let place = volumes.map_or("/dev/shm".to_owned(), |names| format!("the volume {}", quoted(&names)));
    let remedy = format!(
        "Delete the pod: the files outlive a restart. Then find what writes to {place}, or put that on disk."
    );
    Diagnosis::certain(Cause::Tmpfs, evidence, remedy)
        .with_kill(MemoryKill { growth, ..MemoryKill::default() })
}

fn at_pod_limit(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    // What a container took in the last moment shows in the reading after the kill, or only in its mark.
    let at_kill = |container: &ContainerEvidence<'_>| {
        let readings = container.kernel.readings;
        let is_near =
            |reading: &KernelReading| (reading.millis - it.time.as_millisecond()).abs() <= FATAL_MILLIS;
        Run::of(readings).needs(false).zip(readings).filter(|it| is_near(it.1)).filter_map(|it| it.0).max()
    };
    let mut evidence = vec![pod_limit_reached(limit)];
    let largest = it.containers().filter_map(|container| Some((at_kill(container)?, container.name))).max();
    let Some((most, name)) = largest else {
        return Diagnosis::certain(Cause::PodLimit, evidence, RAISE_POD_LIMIT);
    };
    evidence.push(format!("Of its containers, {name} held the most: {}.", Bytes(most)));
    Diagnosis::certain(Cause::PodLimit, evidence, memory::holder_remedy(name))
}

fn pod_limit_reached(limit: Bytes) -> String {
    format!("The pod had reached the limit of {limit} in its spec.resources.")
}

fn above_the_pod(it: &Evidence<'_>, kill: &KernelReading) -> Diagnosis {
    let most = kill.get(Field::Peak).map(Bytes).zip(it.lowest_limit());
    let is_at_limit = most.is_some_and(|(peak, limit)| exceeds(peak, limit, 98));
    let cache = if is_at_limit { ", which its cache may account for" } else { "" };
    let most =
        most.map(|(peak, limit)| format!(" Its high-water mark was {peak}, of a limit of {limit}{cache}."));
    let fact = format!(
        "The kernel's counters show no kill for the container's or the pod's limit.{}",
        most.unwrap_or_default()
    );
    Diagnosis { certain: !is_at_limit, ..memory::node_memory(&fact) }
}
