//! Kills for memory. The runtime reports only that there was one: whose limit was hit, and why, is inferred.

use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::evidence::{ContainerEvidence, Evidence, SIGKILL_EXIT, SIGTERM_EXIT, STARTUP, peak};
use super::heap;
use super::types::{Cause, Diagnosis, MemoryKill};
use crate::readings::{Growth, Point, float, whole};
use crate::wording::{count, duration};

/// A jump to the limit and a kill from above the pod look the same in samples. The more room a container had
/// left, the less likely is the jump. With this much room, and half of the limit, both are given.
const LARGEST_LIKELY_JUMP: u64 = 512 << 20;
/// An older sample says little about the moment of the kill.
const RECENT: Duration = Duration::from_mins(1);
/// How far the time of the node's Event may be from that of the container's end.
const SAME_MOMENT: Duration = Duration::from_secs(5);
pub const ABOVE_THE_POD: &str = "the node or a cgroup above the pod ran out of memory";
pub const NODE_REMEDY: &str =
    "A higher limit would not help. Give the node's pods memory requests that match their use.";
pub const FULL_REMEDY: &str = "It uses about all of its limit. Raise the limit, or make it use less.";
pub const WHOSE_LIMIT: &str = "See in the node's kernel log whose limit was hit.";
pub const SPIKE_REMEDY: &str = "Find the allocation, such as a large request or file. Its size is unknown, so a \
    slightly higher limit may not be enough.";

/// A runtime calls a run `OOMKilled` if any of its processes ever was. This is for a run that then ended in another way,
/// such as by the kubelet's `stop`.
pub fn outlived_kill(it: &Evidence<'_>, stop: Option<&Diagnosis>) -> Option<Diagnosis> {
    let reported = oom_kill(it, stop.is_some())?;
    let last = readings(it).last().zip(it.container.memory_limit);
    let is_far_below = last.is_some_and(|(last, limit)| !exceeds(last.memory, limit, 50));
    let is_outlived = match it.exit_code() {
        SIGKILL_EXIT => stop.is_some() && is_far_below,
        SIGTERM_EXIT => true,
        _ => stop.is_some() || is_far_below,
    };
    if !is_outlived {
        return None;
    }
    let mut evidence =
        vec!["The runtime reported that a process was OOM killed, at any time in this run.".to_owned()];
    evidence.extend(it.container.memory_limit.map(|limit| last_sample(it, limit)));
    match stop {
        Some(stop) => {
            evidence.push(format!("The container itself {}.", stop.summary()));
            evidence.extend_from_slice(&stop.evidence);
        }
        None => evidence.push(format!("{} An OOM kill of its main process gives 137.", it.how_it_ended())),
    }
    let remedy = "The node's kernel log names the process, and says whose limit was hit. Check what work was lost with it.";
    let certain = stop.is_some_and(|stop| stop.certain) && it.exit_code() != SIGKILL_EXIT;
    let memory_kill = reported.memory_kill;
    Some(Diagnosis { certain, memory_kill, ..Diagnosis::certain(Cause::ChildKilled, evidence, remedy) })
}

/// `was_stopped` says that the kubelet had begun to stop it, which may end in a SIGKILL too.
pub fn oom_kill(it: &Evidence<'_>, was_stopped: bool) -> Option<Diagnosis> {
    if !it.termination.is_oom_kill() {
        return None;
    }
    let mut diagnosis = infer_oom_cause(it);
    let report = match it.exit_code() {
        SIGKILL_EXIT => format!("The runtime reported an OOM kill{}.", it.after_start()),
        code => format!(
            "The runtime reported an OOM kill, but the container ended with exit code {code}{}. So the kernel may \
             have killed only a child process, at any time in this run.",
            it.after_start()
        ),
    };
    diagnosis.evidence.insert(0, report);
    let may_be_the_stop = was_stopped && close_to_limit(it).is_none();
    let doubt =
        "The kubelet was stopping it too, so the kill may have been that of a child process, earlier.";
    diagnosis.evidence.extend(may_be_the_stop.then(|| doubt.to_owned()));
    diagnosis.certain &= it.exit_code() == SIGKILL_EXIT && !may_be_the_stop;
    let kill = diagnosis.memory_kill.unwrap_or_default();
    Some(diagnosis.with_kill(MemoryKill { is_reported: true, peak: peak(it.container.readings), ..kill }))
}

/// Whose limit a known kill was for, and why, as far as the readings suggest.
pub fn infer_oom_cause(it: &Evidence<'_>) -> Diagnosis {
    let own = it.container.memory_limit;
    let is_at_own_limit = own.is_some_and(|limit| is_near(it, limit));
    match (own, it.pod.memory_limit) {
        _ if !is_at_own_limit && has_system_oom(it) => {
            node_memory("The node reported running out of memory at that moment (SystemOOM).")
        }
        (_, Some(shared)) if own.is_none_or(|own| own >= shared) => at_pod_limit(it, shared),
        (_, Some(shared)) if !is_at_own_limit && exceeds(pod_total(it), shared, 85) => {
            at_pod_limit(it, shared)
        }
        (Some(limit), _) => with_own_limit(it, limit),
        (None, _) if it.pod.limits_known => {
            node_memory("Neither the container nor its pod has a memory limit.")
        }
        (None, _) => Diagnosis::certain(
            Cause::OutOfMemory,
            vec!["It has no known limit.".to_owned()],
            "Compare its memory limit with what it needs. If it has none, the node ran out of memory.",
        ),
    }
}

/// Some runtimes report an OOM kill as no more than a SIGKILL.
pub fn probable_oom_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let fact = close_to_limit(it).filter(|_| it.exit_code() == SIGKILL_EXIT && !it.rules_out_oom_kill())?;
    let limit_hit = it.container.memory_limit;
    let growth = limit_hit.and_then(|limit| Growth::find(readings(it), limit));
    let after = it.after_start();
    let end = format!("It ended with exit code 137 (SIGKILL){after}, which was not reported as an OOM kill.");
    let mut evidence = vec![end, fact];
    evidence.extend(growth.map(|growth| format!("Its memory grew steadily {growth}.")));
    evidence.extend(it.probes().map(|probes| format!("Its {probes} probe could also have had it killed.")));
    let then = if growth.is_some() { "look for what grows" } else { "raise the limit" };
    let remedy = format!("Confirm it in the node's kernel log, then {then}.");
    let kill = MemoryKill { limit_hit, peak: peak(it.container.readings), growth, ..MemoryKill::default() };
    Some(Diagnosis::probable(Cause::OutOfMemory, evidence, remedy).with_kill(kill))
}

/// A sentence, if the run's last sample was above 90% of its own limit, or the pod's above 90% of the pod's.
pub fn close_to_limit(it: &Evidence<'_>) -> Option<String> {
    let last = readings(it).last()?.memory;
    match (it.container.memory_limit, it.pod.memory_limit) {
        (Some(limit), _) if exceeds(last, limit, 90) => {
            Some(format!("Its last sample was {last}, of a limit of {limit}."))
        }
        (_, Some(limit)) if exceeds(pod_total(it), limit, 90) => {
            Some(format!("The pod's last sample was {}, of the pod's limit of {limit}.", pod_total(it)))
        }
        _ => None,
    }
}

fn with_own_limit(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    let growth = Growth::find(readings(it), limit);
    let rise = Growth::overall(readings(it), limit);
    let could_reach = is_within_reach(peak(it.container.readings).unwrap_or_default(), limit);
    if let Some(mut sized) = heap::sized_above_limit(it, limit).filter(|_| could_reach) {
        sized.evidence.push(last_sample(it, limit));
        sized.certain = false;
        return sized.with_kill(MemoryKill { limit_hit: Some(limit), ..MemoryKill::default() });
    }
    let mut diagnosis = match growth {
        Some(growth) if leads_to(it, growth, limit) => leak(it, growth, limit),
        None if is_near(it, limit) => {
            Diagnosis::certain(Cause::OutOfMemory, vec![last_sample(it, limit)], FULL_REMEDY)
        }
        // Only a SIGKILL of the container itself shows when the kill was.
        _ if growth.or(rise).is_some() || !could_reach || it.exit_code() != SIGKILL_EXIT => {
            unexplained(it, limit)
        }
        _ if rules_out_growth(it, limit) => spike(it, limit),
        _ if is_starting(it) => Diagnosis::probable(
            Cause::TooSmallAtStart,
            vec![
                last_sample(it, limit),
                "A fast leak, or one large allocation, would look the same.".to_owned(),
            ],
            "Raise its limit. If it then only dies later, record it to see what grows.",
        ),
        _ => unexplained(it, limit),
    };
    if let Some(climb) = growth.or(rise).filter(|_| diagnosis.cause != Cause::Leak) {
        diagnosis.evidence.insert(1, format!("Its memory had risen {climb}."));
        if !climb.has_stopped() {
            diagnosis.remedy += " If its memory never levels off, a higher limit only delays the kill.";
        }
    }
    if let Some(suspect) = volume_suspect(&it.container) {
        diagnosis.evidence.push(suspect);
        diagnosis.remedy +=
            " First check the size of the files in that volume: only deleting the pod frees them.";
    }
    let limit_hit = (could_reach || diagnosis.cause == Cause::Leak).then_some(limit);
    let growth = growth.filter(|_| limit_hit.is_some());
    let rise = rise.filter(|it| !it.has_stopped());
    diagnosis.with_kill(MemoryKill { limit_hit, growth, rise, ..MemoryKill::default() })
}

/// It is never certain: up to the kill, a cache or a heap that fills looks the same.
pub fn leak(it: &Evidence<'_>, growth: Growth, limit: Bytes) -> Diagnosis {
    let evidence = vec![format!("Its memory grew steadily {growth}, towards its limit of {limit}.")];
    let remedy = format!(
        "Look for what grows. A higher limit only delays it: twice the limit would last {} longer. \
         If it is a heap or a cache with a maximum of its own, set that maximum below the limit.",
        duration(growth.time_for(limit))
    );
    Diagnosis::probable(Cause::Leak, evidence, heap::remedy_for_growth(it, limit).unwrap_or(remedy))
}

fn spike(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    let samples = count(readings(it).len(), "sample");
    let fact =
        format!("Its {samples} rule out steady growth, so it took the rest at once, unless {ABOVE_THE_POD}.");
    Diagnosis::probable(Cause::Spike, vec![last_sample(it, limit), fact], SPIKE_REMEDY)
}

fn unexplained(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    let either = format!("Either it reached that limit unseen, or {ABOVE_THE_POD}.");
    let remedy = if readings(it).is_empty() {
        "Record it to see how its memory grows. The node's kernel log says whose limit was hit."
    } else {
        "See in the node's kernel log whose limit was hit. A higher limit helps only if it was this container's."
    };
    Diagnosis::certain(Cause::OutOfMemory, vec![last_sample(it, limit), either], remedy)
}

pub fn node_memory(fact: &str) -> Diagnosis {
    let evidence = vec![fact.to_owned(), format!("So {ABOVE_THE_POD}.")];
    Diagnosis::probable(Cause::NodeMemory, evidence, NODE_REMEDY)
}

fn at_pod_limit(it: &Evidence<'_>, limit: Bytes) -> Diagnosis {
    let mut evidence = vec![format!("The pod's containers share a limit of {limit}, in its spec.resources.")];
    let largest =
        it.containers().filter_map(|container| Some((held(it, container)?, container))).max_by_key(|it| it.0);
    let remedy = if let Some((most, holder)) = largest {
        let (name, total) = (holder.name, pod_total(it));
        evidence.push(format!("At the last sample they held {total}, and {name} held the most: {most}."));
        evidence
            .extend(Growth::find(holder.readings, limit).map(|growth| format!("It grew steadily {growth}.")));
        if exceeds(total, limit, 50) {
            holder_remedy(name)
        } else {
            "Any of its containers may have taken the rest at once. Find which, or raise the pod's limit."
                .to_owned()
        }
    } else {
        evidence.push(
            "No sample shows which of them held the most. It need not be the one that was killed.".into(),
        );
        "Record the pod to see which container fills the limit, or raise the pod's limit.".to_owned()
    };
    evidence.extend(it.containers().filter_map(volume_suspect));
    if is_within_reach(pod_total(it), limit) {
        return Diagnosis::probable(Cause::PodLimit, evidence, remedy);
    }
    evidence.push(format!("Either they reached that limit unseen, or {ABOVE_THE_POD}."));
    Diagnosis::certain(Cause::OutOfMemory, evidence, WHOSE_LIMIT)
}

pub fn holder_remedy(name: &str) -> String {
    format!(
        "Make {name} use less, or raise the pod's limit. The kernel need not kill the one that holds most."
    )
}

pub fn volume_suspect(container: &ContainerEvidence<'_>) -> Option<String> {
    let volumes = &container.description?.memory_volumes;
    (!volumes.is_empty()).then(|| {
        format!(
            "A suspect: {} mounts the memory-backed volume {}, whose files count as memory and outlive a restart.",
            container.name,
            printable(&volumes.join(" and "))
        )
    })
}

/// The run's readings, without a last one that caught the container when its memory was already freed.
fn readings<'a>(it: &Evidence<'a>) -> &'a [Point] {
    match it.container.readings {
        [.., before, last] if last.time >= it.time && last.memory.0 < before.memory.0 / 2 => {
            &it.container.readings[..it.container.readings.len() - 1]
        }
        all => all,
    }
}

fn last_sample(it: &Evidence<'_>, limit: Bytes) -> String {
    match readings(it).last() {
        Some(last) => format!(
            "Its limit was {limit}, and its last sample, {} before its end, was {}.",
            duration(elapsed(last.time, it.time)),
            last.memory
        ),
        None => format!("Its limit was {limit}. There is no sample of this run."),
    }
}

/// What `container` used at the killed one's last sample. It is `None` if that container had ended by then.
fn held(it: &Evidence<'_>, container: &ContainerEvidence<'_>) -> Option<Bytes> {
    let moment = readings(it).last().map_or(it.time, |last| last.time);
    let last = container.readings.iter().rfind(|point| point.time <= moment)?;
    (elapsed(last.time, moment) <= RECENT).then_some(last.memory)
}

fn pod_total(it: &Evidence<'_>) -> Bytes {
    let each = it.containers().filter_map(|container| held(it, container));
    Bytes(each.fold(0, |sum: u64, memory| sum.saturating_add(memory.0)))
}

pub fn exceeds(used: Bytes, limit: Bytes, percent: u128) -> bool {
    u128::from(used.0) * 100 > u128::from(limit.0) * percent
}

fn is_near(it: &Evidence<'_>, limit: Bytes) -> bool {
    readings(it).last().is_some_and(|last| exceeds(last.memory, limit, 85))
}

fn is_within_reach(used: Bytes, limit: Bytes) -> bool {
    limit.0.saturating_sub(used.0) < LARGEST_LIKELY_JUMP || exceeds(used, limit, 50)
}

fn is_starting(it: &Evidence<'_>) -> bool {
    // A restart that finds its memory-backed volume full also dies at once, whatever its limit.
    let may_be_files = it.termination.restart_count > 0 && volume_suspect(&it.container).is_some();
    let had_settled = matches!(readings(it), [.., before, last] if !exceeds(last.memory, before.memory, 110));
    it.lifetime().is_some_and(|lifetime| lifetime <= STARTUP) && !may_be_files && !had_settled
}

pub fn fatal_growth(it: &Evidence<'_>, limit: Bytes) -> Option<Growth> {
    Growth::find(it.container.readings, limit).filter(|growth| leads_to(it, *growth, limit))
}

/// Whether the growth, carried on from the top of the last readings, comes close to the limit by the kill.
fn leads_to(it: &Evidence<'_>, growth: Growth, limit: Bytes) -> bool {
    let readings = readings(it);
    let latest = &readings[readings.len() - readings.len().div_ceil(8)..];
    let reached = |point: &Point| point.memory.0.saturating_add(growth.gain(elapsed(point.time, it.time)).0);
    latest.iter().any(|point| exceeds(Bytes(reached(point)), limit, 80))
}

/// Whether it was well below the limit just before the kill, and would have stayed there at its latest pace.
fn rules_out_growth(it: &Evidence<'_>, limit: Bytes) -> bool {
    let [first, .., before, last] = readings(it) else { return false };
    let unseen = elapsed(last.time, it.time);
    let step = elapsed(before.time, last.time).max(Duration::from_millis(1));
    // The pace may have picked up in the middle of the last step, so it counts double.
    let gain = 2.0 * float(last.memory.0.saturating_sub(before.memory.0)) * unseen.div_duration_f64(step);
    unseen <= RECENT
        && unseen <= elapsed(first.time, last.time)
        && !exceeds(Bytes(last.memory.0.saturating_add(whole(gain))), limit, 75)
}

fn has_system_oom(it: &Evidence<'_>) -> bool {
    let mut times = it.events("SystemOOM").flat_map(|event| [event.first, event.last]);
    times.any(|time| time.duration_since(it.time).unsigned_abs() <= SAME_MOMENT)
}
