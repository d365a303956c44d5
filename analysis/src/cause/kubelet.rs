//! Ends that the kubelet caused: evictions, deadlines, failed hooks and probes, and stops on purpose.

use std::time::Duration;

use podmonitor_recording::event::Role;
use podmonitor_recording::evidence::KubernetesEvent;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::diagnosis::{Cause, Diagnosis};
use super::evidence::{Evidence, SIGKILL_EXIT, quoted};
use super::exit::STATUS_UNKNOWN;
use super::memory::{close_to_limit, probable_oom_kill};
use crate::wording::{duration, time};

/// How long the kubelet may take to act on a change and to report it.
const LAG: Duration = Duration::from_secs(10);
const NO_FAILURE: &str = "Nothing: this is no failure.";
const HOOK_REMEDY: &str = "Run the hook's command by hand in the image. The kubelet's log has its output.";
const PROBE_REMEDY: &str = "Find out why the probe failed. If the container was only slow, raise the probe's \
    timeoutSeconds or failureThreshold, or give it a startup probe.";

pub fn known_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    failed_hook(it)
        .or_else(|| failed_probe(it))
        .or_else(|| pod_failure(it))
        .or_else(|| deletion(it))
        .or_else(|| restart_or_sidecar(it))
}

/// The kubelet's Event for a kill of this run, whose message holds `words`.
fn killing<'a>(it: &Evidence<'a>, words: &str) -> Option<&'a KubernetesEvent> {
    it.events("Killing").find(|event| event.message.contains(words) && it.is_during_run(event))
}

fn failed_hook(it: &Evidence<'_>) -> Option<Diagnosis> {
    // A hook fails within moments of the start, so an Event in that same second counts.
    let is_now =
        |event: &&KubernetesEvent| it.is_during_run(event) || Some(event.last) == it.termination.started_at;
    let event = hook_failures(it).find(is_now)?;
    let evidence = vec![format!("The kubelet said: {}.", quoted(&event.message)), how_it_ended(it)];
    Some(Diagnosis::certain(Cause::HookFailed, evidence, HOOK_REMEDY))
}

/// As for a probe, an Event about an earlier run has to stand in for one that the kubelet dropped.
pub fn probable_hook_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let is_early = it.lifetime().is_some_and(|lifetime| lifetime <= it.grace_period().saturating_add(LAG));
    let event =
        hook_failures(it).max_by_key(|event| event.last).filter(|_| is_early && it.was_signalled())?;
    let sign =
        format!("No Event is about this very kill, but its postStart hook failed at {}.", time(event.last));
    Some(Diagnosis::probable(Cause::HookFailed, vec![sign, how_it_ended(it)], HOOK_REMEDY))
}

fn hook_failures<'a>(it: &Evidence<'a>) -> impl Iterator<Item = &'a KubernetesEvent> {
    const REASON: &str = "FailedPostStartHook";
    it.events(REASON).chain(it.events("Killing").filter(|event| event.message.contains(REASON)))
}

fn failed_probe(it: &Evidence<'_>) -> Option<Diagnosis> {
    let event = killing(it, " probe, will be restarted")?;
    let mut evidence = vec![format!("The kubelet said: {}.", quoted(&event.message))];
    evidence.extend(probe_details(it));
    Some(Diagnosis::certain(Cause::ProbeFailed, evidence, PROBE_REMEDY))
}

/// The kubelet drops Events in a long crash loop, so the probe's other Events have to stand in for the missing one.
pub fn probable_probe_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let probes = it.probes()?;
    let other_kill = it.events("Killing").find(|event| event.message.contains(" probe, will be restarted"));
    let sign = other_kill.or_else(|| probe_failures(it).find(|event| it.is_during_run(event)))?;
    // A program that handles SIGTERM exits with a code of its own choice, so that takes more evidence.
    let is_service = it.container.role != Some(Role::Init)
        && it.pod.description.is_some_and(|pod| pod.restart_policy == "Always");
    let was_failing =
        probe_failures(it).any(|event| it.is_during_run(event) && elapsed(event.last, it.time) <= LAG);
    if !(it.was_signalled() || (other_kill.is_some() && (was_failing || (is_service && it.exit_code() == 0))))
    {
        return None;
    }
    let mut evidence = vec![format!(
        "It has a {probes} probe. No Event is about this very kill, but at {} the kubelet said: {}.",
        time(sign.last),
        quoted(&sign.message)
    )];
    evidence.extend(probe_details(it).into_iter().filter(|detail| !detail.contains(&quoted(&sign.message))));
    Some(Diagnosis::probable(Cause::ProbeFailed, evidence, PROBE_REMEDY))
}

fn probe_failures<'a>(it: &Evidence<'a>) -> impl Iterator<Item = &'a KubernetesEvent> {
    let is_fatal = |message: &str| message.contains("Liveness probe") || message.contains("Startup probe");
    it.events("Unhealthy").filter(move |event| is_fatal(&event.message))
}

fn probe_details(it: &Evidence<'_>) -> Vec<String> {
    let failure = probe_failures(it).max_by_key(|event| (it.is_during_run(event), event.last));
    let failure = failure.map(|event| format!("The probe's failure was: {}.", quoted(&event.message)));
    let memory = close_to_limit(it).map(|fact| format!("{fact} Lack of memory may be what slowed it."));
    failure.into_iter().chain(memory).chain([how_it_ended(it)]).collect()
}

fn how_it_ended(it: &Evidence<'_>) -> String {
    match it.termination.reason.as_str() {
        STATUS_UNKNOWN => "The kubelet removed the container before it read its exit code.".to_owned(),
        _ => format!("It ended with exit code {}{}.", it.exit_code(), it.after_start()),
    }
}

/// The kubelet failed the whole pod, and this run was still going then.
fn pod_failure(it: &Evidence<'_>) -> Option<Diagnosis> {
    let (ended, end) = it.pod.end.filter(|_| it.is_last_run)?;
    let reason = end.reason.as_deref()?;
    let was_over = it.events(reason).any(|event| event.kind == "Pod" && event.first > it.time);
    let was_stopped = killing(it, "Stopping container").is_some()
        || (it.was_signalled() && elapsed(it.time, ended) <= it.grace_period().saturating_add(LAG))
        || (it.time >= ended && it.container.role != Some(Role::Init));
    if was_over || !was_stopped {
        return None;
    }
    let words = format!("The pod's status says: {}.", quoted(end.message.as_deref().unwrap_or(reason)));
    let evidence = vec![words, how_it_ended(it)];
    match reason {
        "Evicted" => {
            let remedy = "Give it enough of the resource that the kubelet names: a higher request if the node \
                was short of it, or a higher limit if the pod passed its own.";
            Some(Diagnosis::certain(Cause::Evicted, evidence, remedy))
        }
        "DeadlineExceeded" => Some(past_deadline("pod", evidence)),
        // A node's shutdown, or room for a critical pod.
        "Terminated" | "Shutdown" | "NodeShutdown" | "Preempting" | "TerminationByKubelet" => {
            Some(Diagnosis::certain(Cause::Stopped, evidence, NO_FAILURE))
        }
        _ => None,
    }
}

fn past_deadline(kind: &str, evidence: Vec<String>) -> Diagnosis {
    let remedy = format!("Find out why it took so long, or raise the {kind}'s activeDeadlineSeconds.");
    Diagnosis::certain(Cause::DeadlineExceeded, evidence, remedy)
}

fn deletion(it: &Evidence<'_>) -> Option<Diagnosis> {
    let (asked, deletion) = it.pod.deletion.filter(|_| it.is_last_run)?;
    // Times are whole seconds, from two clocks. A Job also deletes a pod in the second in which it crashes.
    let was_running = asked < it.time
        || (asked == it.time && (it.was_signalled() || it.exit_code() == 0))
        || killing(it, "Stopping container").is_some();
    if !was_running {
        return None;
    }
    if let Some(event) = it.events("DeadlineExceeded").find(|event| event.kind == "Job") {
        let evidence = vec![format!("Its Job said: {}.", quoted(&event.message)), how_it_ended(it)];
        return Some(past_deadline("Job", evidence));
    }
    let why = disruption(deletion.reason.as_deref(), deletion.message.as_deref()).or_else(|| by_owner(it));
    Some(stopped(it, format!("The pod was deleted at {}{}.", time(asked), why.unwrap_or_default())))
}

/// From the pod's condition `DisruptionTarget`.
fn disruption(reason: Option<&str>, message: Option<&str>) -> Option<String> {
    Some(match reason? {
        "EvictionByEvictionAPI" => ", through the eviction API, as when a node is drained".to_owned(),
        "PreemptionByScheduler" => ", to make room for a pod of higher priority".to_owned(),
        "DeletionByTaintManager" => ", because it does not tolerate a taint of its node".to_owned(),
        other => format!(": {}", quoted(message.unwrap_or(other))),
    })
}

fn by_owner(it: &Evidence<'_>) -> Option<String> {
    let kind = &it.events("SuccessfulDelete").next()?.kind;
    let occasion = match kind.as_str() {
        "Job" if it.events("BackoffLimitExceeded").next().is_some() => "after too many failures",
        "Job" => "as when it is suspended, complete, or past its deadline",
        _ => "as in a rollout or a scale-down",
    };
    Some(format!(" by its {}, {occasion}", printable(kind)))
}

fn restart_or_sidecar(it: &Evidence<'_>) -> Option<Diagnosis> {
    let is_after_main = it.container.role == Some(Role::Sidecar)
        && it.is_last_run
        && it.pod.main_containers_ended.is_some_and(|ended| ended <= it.time);
    if is_after_main {
        return Some(stopped(it, "It is a sidecar, and the pod's main containers had ended.".to_owned()));
    }
    // The message tells of a new image, a resize, or a new sandbox.
    let event = killing(it, "")?;
    let sandbox = it.events("SandboxChanged").find(|event| it.is_during_run(event));
    Some(stopped(it, format!("The kubelet said: {}.", quoted(&sandbox.unwrap_or(event).message))))
}

fn stopped(it: &Evidence<'_>, why: String) -> Diagnosis {
    if it.exit_code() != SIGKILL_EXIT || it.termination.reason == STATUS_UNKNOWN {
        return Diagnosis::certain(Cause::Stopped, vec![why, how_it_ended(it)], NO_FAILURE);
    }
    let grace =
        it.pod.description.map(|_| format!(" of {}", duration(it.grace_period()))).unwrap_or_default();
    let killed =
        format!("It did not exit on SIGTERM, and was killed after the grace period{grace} (exit code 137).");
    let remedy = "This is no failure. For a clean stop, have the program exit on SIGTERM, or raise \
        terminationGracePeriodSeconds.";
    Diagnosis::certain(Cause::Stopped, vec![why, killed], remedy)
}

/// An older recording holds only when the pod was gone, and not when its deletion began.
pub fn probable_stop(it: &Evidence<'_>) -> Option<Diagnosis> {
    let gone = it.pod.gone.filter(|_| it.is_last_run && it.pod.description.is_none())?;
    // A program that exits cleanly on SIGTERM cannot be told from one that finished, which needs no cause.
    let wait = elapsed(it.time, gone);
    if !it.was_signalled() || wait > it.grace_period().saturating_add(LAG) {
        return None;
    }
    let why = it.pod.end.and_then(|(_, end)| disruption(end.reason.as_deref(), end.message.as_deref()));
    let why = format!(
        "The pod was deleted{}, and was gone {} after this end. The recording does not hold when the deletion began.",
        why.unwrap_or_default(),
        duration(wait)
    );
    // It may as well have been OOM killed and then deleted, which a budget must not overlook.
    let memory_kill = probable_oom_kill(it).and_then(|diagnosis| diagnosis.memory_kill);
    let mut diagnosis = Diagnosis { certain: false, memory_kill, ..stopped(it, why) };
    let doubt = close_to_limit(it).filter(|_| memory_kill.is_some());
    diagnosis.evidence.extend(doubt.map(|fact| format!("{fact} So an OOM kill is possible too.")));
    Some(diagnosis)
}
