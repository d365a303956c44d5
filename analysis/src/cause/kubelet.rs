//! Ends that the kubelet caused for reasons outside the container: evictions, deadlines, and stops on purpose.

use jiff::Timestamp;
use podmonitor_recording::description::Deletion;
use podmonitor_recording::event::{RESTARTING_ALL, Role, STATUS_UNKNOWN};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::evidence::{Evidence, LAG, SIGKILL_EXIT, STOPPING, kubelet_said, quoted};
use super::memory::{close_to_limit, probable_oom_kill};
use super::types::{Cause, Diagnosis};
use crate::wording::{duration, time};

const NO_FAILURE: &str = "Nothing: this is no failure.";

pub fn known_stop(it: &Evidence<'_>) -> Option<Diagnosis> {
    pod_failure(it)
        .or_else(|| pod_failure_under_way(it))
        .or_else(|| deletion(it))
        .or_else(|| restart_or_sidecar(it))
}

pub fn restart_of_all(it: &Evidence<'_>) -> Option<Diagnosis> {
    let fact = "The kubelet removed it to restart all of the pod's containers, so exit code 137 is not the program's own.";
    let remedy = "One of the pod's containers ended with an exit code in its restartPolicyRules. Find out which, and why.";
    (it.termination.reason == RESTARTING_ALL)
        .then(|| Diagnosis::certain(Cause::Stopped, vec![fact.to_owned()], remedy))
}

/// The kubelet failed the whole pod, and this run was still going then.
fn pod_failure(it: &Evidence<'_>) -> Option<Diagnosis> {
    let (ended, end) = it.pod.end.filter(|_| it.is_last_run)?;
    let reason = end.reason.as_deref()?;
    let was_over = it.events(reason).any(|event| event.kind == "Pod" && event.first > it.time);
    let was_stopped = it.killing(STOPPING).is_some()
        || (it.was_signalled() && elapsed(it.time, ended) <= it.grace_period().saturating_add(LAG))
        || (it.time >= ended && it.container.role != Some(Role::Init));
    if was_over || !was_stopped {
        return None;
    }
    let words = format!("The pod's status says: {}.", quoted(end.message.as_deref().unwrap_or(reason)));
    by_pod_reason(reason, vec![words, it.how_it_ended()])
}

/// The pod's status has no reason until its last container has ended, but the kubelet's Event comes first.
fn pod_failure_under_way(it: &Evidence<'_>) -> Option<Diagnosis> {
    it.killing(STOPPING).filter(|_| it.is_last_run)?;
    let mut events = it.events("Evicted").chain(it.events("DeadlineExceeded"));
    let event = events.find(|event| event.kind == "Pod" && event.first <= it.time)?;
    by_pod_reason(&event.reason, vec![kubelet_said(event), it.how_it_ended()])
}

fn by_pod_reason(reason: &str, evidence: Vec<String>) -> Option<Diagnosis> {
    match reason {
        "Evicted" => {
            let remedy = "Give it enough of the resource that the kubelet names: a higher request if the node \
                was short of it, or a higher limit or emptyDir sizeLimit if the pod passed its own.";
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
    // A node that comes back finds the container gone.
    if [STATUS_UNKNOWN, "Unknown"].contains(&it.termination.reason.as_str())
        && let Some(lost) = lost_with_node(asked, deletion)
    {
        return Some(lost);
    }
    // Times are whole seconds, from two clocks. A Job also deletes a pod in the second in which it crashes.
    let was_running = asked < it.time
        || (asked == it.time && (it.was_signalled() || it.exit_code() == 0))
        || it.killing(STOPPING).is_some();
    if !was_running {
        return None;
    }
    if let Some(event) = it.events("DeadlineExceeded").find(|event| event.kind == "Job") {
        let evidence = vec![format!("Its Job said: {}.", quoted(&event.message)), it.how_it_ended()];
        return Some(past_deadline("Job", evidence));
    }
    let why = disruption(deletion.reason.as_deref(), deletion.message.as_deref()).or_else(|| by_owner(it));
    Some(stopped(it, format!("The pod was deleted at {}{}.", time(asked), why.unwrap_or_default())))
}

/// For a run whose end no kubelet saw, in a pod whose deletion was `asked` for at that time. A node that is only cut
/// off may still run it, so this is certain only once the node has been removed.
pub fn lost_with_node(asked: Timestamp, deletion: &Deletion) -> Option<Diagnosis> {
    let is_removed = deletion.reason.as_deref() == Some("DeletionByPodGC");
    let silence = deletion
        .node_silent_since
        .map(|since| format!("At {} the control plane found that its node does not respond.", time(since)));
    if silence.is_none() && !is_removed {
        return None;
    }
    let why = disruption(deletion.reason.as_deref(), deletion.message.as_deref()).unwrap_or_default();
    let deleted = format!("The pod was deleted at {}{why}. No kubelet saw the container end.", time(asked));
    let remedy = "Look at the node: `kubectl describe node`, and its machine's or its cloud's log. Nothing shows a fault of the container.";
    let evidence = silence.into_iter().chain([deleted]).collect();
    Some(Diagnosis::new(Cause::NodeLost, is_removed, evidence, remedy))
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
        && have_main_containers_ended(it)
        && (it.was_signalled() || it.exit_code() == 0 || it.killing(STOPPING).is_some());
    if is_after_main {
        return Some(stopped(it, "It is a sidecar, and the pod's main containers had ended.".to_owned()));
    }
    // The message tells of a new image, a resize, or a new sandbox.
    let kill = it.killing("")?;
    let sandbox = it.events("SandboxChanged").find(|event| it.is_during_run(event));
    let event = sandbox.or(Some(kill).filter(|kill| !kill.message.contains(STOPPING)))?;
    Some(stopped(it, kubelet_said(event)))
}

/// Whether all had ended for good by the time of this end.
fn have_main_containers_ended(it: &Evidence<'_>) -> bool {
    let policy = it.pod.description.map_or("", |pod| &pod.restart_policy);
    let is_over =
        it.pod.end.is_some_and(|(_, end)| matches!(end.phase.as_deref(), Some("Succeeded" | "Failed")));
    let is_final = |code| is_over || policy == "Never" || (policy == "OnFailure" && code == 0);
    let main = || it.neighbours.iter().filter(|other| other.role.is_none());
    main().count() > 0
        && main().all(|other| other.last_end.is_some_and(|(time, code)| time <= it.time && is_final(code)))
}

/// The kubelet stopped it, and nothing shows why.
pub fn unexplained_stop(it: &Evidence<'_>) -> Option<Diagnosis> {
    let event = it.killing(STOPPING)?;
    let said = kubelet_said(event) + " No deletion or Event shows why.";
    Some(Diagnosis::probable(Cause::Stopped, vec![said, it.how_it_ended()], "The kubelet's log says why."))
}

fn stopped(it: &Evidence<'_>, why: String) -> Diagnosis {
    if it.exit_code() != SIGKILL_EXIT || it.termination.reason == STATUS_UNKNOWN {
        return Diagnosis::certain(Cause::Stopped, vec![why, it.how_it_ended()], NO_FAILURE);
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
