//! Names the cause of a death. [`diagnose`] has the order in which the causes are tried.

use jiff::Timestamp;
use podmonitor_recording::event::Termination;
use podmonitor_recording::kernel::{Field, KernelReading};
use podmonitor_recording::text::printable;

use super::ending::Ending;
use super::evidence::{Evidence, Outcome, SIGKILL_EXIT};
use super::types::{Cause, Diagnosis};
use super::{exit, heap, kernel, kubelet, memory, probe, shared_memory};
use crate::kernel::{FATAL_MILLIS, Run};
use crate::readings::{Point, Span};

/// How many readings before a child's kill are looked at.
const BEFORE_CHILD_KILL: usize = 900;

/// `None` if it is no death of its own: a kill that ended its container, or a run that simply goes on.
pub fn judge(evidence: Evidence<'_>) -> Option<Ending> {
    let (held, plain_end);
    let mut it = evidence;
    let (time, termination, runs) = (it.time, it.termination, it.container.runs);
    let mut is_undecided = false;
    let own = match it.outcome {
        Outcome::Ended => runs
            .iter()
            .rfind(|run| run.ended_with(termination, time))
            .filter(|run| run.reaches(time))
            .copied(),
        Outcome::ProcessKilled { run_ended } => {
            let (run, index) =
                runs.iter().find_map(|run| Some((run, outlived_kill(run, time, run_ended)?)))?;
            is_undecided = run_ended.is_none() && time.as_millisecond() + FATAL_MILLIS >= run.last().millis;
            Some(Run { readings: &run.readings[index.saturating_sub(BEFORE_CHILD_KILL)..=index], ..*run })
        }
        Outcome::NoEndSeen => None,
    };
    held = own.map(Run::held_points);
    let samples =
        Span { since: termination.started_at, until: None }.cut(it.container.readings, |point| point.time);
    it.container.readings = held.as_deref().unwrap_or(&samples[..Point::count_until(samples, time)]);
    it.container.kernel = own.unwrap_or_default();
    for other in &mut it.neighbours {
        other.kernel = other.runs.iter().rfind(|run| run.was_going_at(time)).copied().unwrap_or_default();
        other.readings = &other.readings[..other.readings.partition_point(|point| point.time <= time)];
    }
    settle_limit(&mut it);
    let limit_in_force = it.lowest_limit();
    let by_spec = it.container.description.and_then(|it| it.program.as_ref());
    it.program =
        it.processes.map_or_else(|| by_spec.cloned(), |all| all.program_that_counts(by_spec, limit_in_force));
    if tells_of_counted_child(&it) {
        let reason = if termination.exit_code == 0 { "Completed" } else { "Error" }.to_owned();
        plain_end = Termination { reason, ..termination.clone() };
        it.termination = &plain_end;
    }

    let diagnosis = match it.outcome {
        Outcome::Ended => diagnose(&it).map(|diagnosis| with_processes(diagnosis, &it)),
        Outcome::ProcessKilled { .. } => Some(kernel::child_killed(&it, is_undecided)),
        Outcome::NoEndSeen => {
            let (asked, deletion) = it.pod.deletion?;
            it.time = deletion.node_silent_since.unwrap_or(asked).max(termination.started_at?);
            Some(kubelet::lost_with_node(asked, deletion)?)
        }
    };
    let is_child = diagnosis.as_ref().is_some_and(|it| it.cause == Cause::ChildKilled);
    Some(Ending {
        time: it.time,
        started_at: termination.started_at,
        exit_code: (it.outcome == Outcome::Ended).then_some(termination.exit_code),
        reason: printable(&termination.reason),
        oom_killed: is_child || kernel::fatal_kill(&it).is_some() || it.termination.is_oom_kill(),
        memory_limit_bytes: limit_in_force.filter(|_| it.outcome != Outcome::NoEndSeen),
        last_sample: it.container.readings.last().copied(),
        certain: diagnosis.as_ref().map_or(it.pod.description.is_some(), |it| it.certain),
        diagnosis,
    })
}

/// `None` for a container that finished by itself with exit code 0.
///
/// An OOM kill outranks every other cause, and what is known outranks what is inferred.
fn diagnose(it: &Evidence<'_>) -> Option<Diagnosis> {
    let stop = kubelet::restart_of_all(it)
        .or_else(|| probe::failed_hook(it))
        .or_else(|| probe::failed_probe(it))
        .or_else(|| kubelet::known_stop(it));
    let outlived = memory::outlived_kill(it, stop.as_ref()).filter(|_| !kernel::shows_fatal_kill(it));
    outlived
        .or_else(|| kernel::oom_kill(it))
        .or_else(|| memory::oom_kill(it, stop.is_some()))
        .or_else(|| exit::start_error(it))
        .or(stop)
        .or_else(|| probe::failed_probe_of_last_container(it))
        .or_else(|| kubelet::unexplained_stop(it))
        .or_else(|| kubelet::probable_stop(it))
        .or_else(|| memory::probable_oom_kill(it))
        .or_else(|| probe::probable_hook_kill(it))
        .or_else(|| probe::probable_probe_kill(it))
        .or_else(|| shared_memory::full(it))
        .or_else(|| heap::probable_exhaustion(it))
        .or_else(|| exit::by_exit_code(it))
}

fn with_processes(mut diagnosis: Diagnosis, it: &Evidence<'_>) -> Diagnosis {
    let cause = diagnosis.cause;
    if cause == Cause::HeapExhausted
        || (cause.is_oom_kill() && !matches!(cause, Cause::Tmpfs | Cause::ChildKilled))
    {
        diagnosis.evidence.extend(it.processes.and_then(|all| all.account(it.lowest_limit())));
    }
    diagnosis
}

/// Gives the container the memory limit that was in force.
fn settle_limit(it: &mut Evidence<'_>) {
    let (container, recorded) = (&mut it.container, it.termination.memory_limit_bytes);
    container.memory_limit = recorded.filter(|_| recorded != it.pod.memory_limit).or(container.memory_limit);
    // The status of a container that no longer runs shows the limit of a pending resize. It held more than such a one.
    let leftover = container.kernel.readings.last().and_then(|last| last.get(Field::Leftover)).unwrap_or(0);
    let held = container.readings.last().map_or(0, |last| last.memory.0.saturating_sub(leftover));
    let disproved = container.memory_limit.take_if(|limit| held > limit.0.saturating_add(limit.0 / 20));
    it.pod.limits_known &= disproved.is_none();
}

/// The index of the reading at `time`, if that counts a kill which did not end the run.
fn outlived_kill(run: &Run<'_>, time: Timestamp, run_ended: Option<Timestamp>) -> Option<usize> {
    let index = run.readings.binary_search_by_key(&time.as_millisecond(), |reading| reading.millis).ok()?;
    // A kill at the very end of a recording must count too, though its outcome is not known yet.
    let last = run.readings.last().filter(|last| last.end.is_some()).map(|last| last.millis);
    let alive_until = run_ended.map(Timestamp::as_millisecond).or(last).unwrap_or(i64::MAX);
    // A slow runtime leaves the cgroup and the status long after the last process has gone.
    let emptied = run.readings[index..].iter().find(|reading| reading.get(Field::Anon) == Some(0));
    is_outlived(&run.readings[index], emptied.map_or(alive_until, |it| it.millis.min(alive_until)))
        .then_some(index)
}

fn is_outlived(reading: &KernelReading, alive_until: i64) -> bool {
    reading.has_kill() && reading.end.is_none() && reading.millis + FATAL_MILLIS < alive_until
}

/// Whether the reason `OOMKilled` is only for a child's kill, which is a death of its own.
fn tells_of_counted_child(it: &Evidence<'_>) -> bool {
    it.termination.is_oom_kill()
        && it.container.kernel.readings.iter().any(|reading| is_outlived(reading, it.time.as_millisecond()))
        && kernel::fatal_kill(it).is_none()
        && (it.exit_code() != SIGKILL_EXIT || it.rules_out_oom_kill() || it.pod.deletion.is_some())
}
