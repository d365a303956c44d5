//! What the runtime's report of an exit shows by itself.

use podmonitor_recording::event::{START_ERRORS, STATUS_UNKNOWN};
use podmonitor_recording::text::printable;

use super::evidence::{Evidence, SIGBUS_EXIT, SIGKILL_EXIT, SIGTERM_EXIT, quoted};
use super::memory::{exceeds, volume_suspect};
use super::types::{Cause, Diagnosis, MemoryKill};
use crate::readings::Growth;

const FIND_THE_ERROR: &str =
    "`kubectl pm why` shows the error that it logged, for as long as the kubelet keeps that log.";

pub fn is_start_error(it: &Evidence<'_>) -> bool {
    START_ERRORS.contains(&it.termination.reason.as_str())
}

pub fn start_error(it: &Evidence<'_>) -> Option<Diagnosis> {
    if !is_start_error(it) {
        return None;
    }
    let words = it.termination.message.as_deref().unwrap_or_default();
    let mut evidence = vec![match words {
        "" => format!("The runtime gave exit code {}, and no message.", it.exit_code()),
        _ => format!("The runtime said: {}.", quoted(words)),
    }];
    if !words.contains("OOM-killed") {
        let remedy = "Check the container's command, image, user and mounts against the runtime's words.";
        return Some(Diagnosis::certain(Cause::StartError, evidence, remedy));
    }
    let remedy = match volume_suspect(&it.container).filter(|_| it.termination.restart_count > 0) {
        Some(suspect) => {
            evidence.push(suspect);
            "Files that an earlier run left in memory may fill the limit. Delete the pod to free them."
        }
        None => "Its memory limit leaves no room for the runtime to start it. Raise the limit.",
    };
    let kill =
        MemoryKill { is_reported: true, limit_hit: it.container.memory_limit, ..MemoryKill::default() };
    Some(Diagnosis::certain(Cause::StartError, evidence, remedy).with_kill(kill))
}

/// For an end that neither the kernel nor the kubelet is known to have caused.
pub fn by_exit_code(it: &Evidence<'_>) -> Option<Diagnosis> {
    match (it.termination.reason.as_str(), it.exit_code()) {
        (STATUS_UNKNOWN | "Unknown", _) => Some(lost(it)),
        (_, 0) => clean_exit(it),
        (_, SIGKILL_EXIT) => Some(killed(it)),
        _ => Some(crashed(it)),
    }
}

/// A service has no reason to finish, and one that handles SIGTERM exits with 0 when it is killed for a probe.
fn clean_exit(it: &Evidence<'_>) -> Option<Diagnosis> {
    let doubt = doubt(it).filter(|_| it.is_service() && it.probes().is_some())?;
    let remedy = "See whether the probe failed, in `kubectl describe pod` or the kubelet's log.";
    Some(Diagnosis::probable(Cause::Unknown, vec![it.how_it_ended(), doubt], remedy))
}

fn lost(it: &Evidence<'_>) -> Diagnosis {
    let mut evidence = vec![format!(
        "The kubelet lost track of the container ({}), so exit code {} is not the program's own.",
        it.termination.reason,
        it.exit_code()
    )];
    evidence.extend(it.own_message().map(|words| format!("It said: {}.", quoted(words))));
    let remedy = "See whether the node or its container runtime restarted at that time.";
    Diagnosis::probable(Cause::Unknown, evidence, remedy)
}

fn killed(it: &Evidence<'_>) -> Diagnosis {
    let mut evidence = vec![format!(
        "It ended with exit code 137 (SIGKILL){}. Nothing shows who sent the signal.",
        it.after_start()
    )];
    evidence.push(match (it.container.readings.last(), it.container.memory_limit) {
        _ if it.rules_out_oom_kill() => "The kernel counted no OOM kill.".to_owned(),
        (Some(last), Some(limit)) => {
            format!(
                "No OOM kill was reported, and its last sample was {} of a limit of {limit}.",
                last.memory
            )
        }
        _ => "No OOM kill was reported, though a runtime sometimes misses one.".to_owned(),
    });
    evidence.extend(doubt(it));
    let remedy = if it.rules_out_oom_kill() {
        "Look for a kill in the kubelet's log, and for what else on the node sends signals."
    } else {
        "Look for an OOM kill in the node's kernel log, and for a kill of its own in the kubelet's log."
    };
    Diagnosis::probable(Cause::Unknown, evidence, remedy)
}

fn crashed(it: &Evidence<'_>) -> Diagnosis {
    let code = it.exit_code();
    let meaning = meaning(code).map(|meaning| format!(" ({meaning})")).unwrap_or_default();
    let mut evidence = vec![format!("It ended with exit code {code}{meaning}{}.", it.after_start())];
    if !["", "Error"].contains(&it.termination.reason.as_str()) {
        evidence.push(format!("The runtime's reason is {}.", printable(&it.termination.reason)));
    }
    evidence.extend(it.own_message().map(|words| format!("Its termination message is {}.", quoted(words))));
    // A runtime such as the JVM or Node.js ends itself when its heap is full.
    let growth = it.container.memory_limit.and_then(|limit| {
        let growth = Growth::find(it.container.readings, limit)?;
        exceeds(it.container.readings.last()?.memory, limit, 50)
            .then(|| format!("Its memory had grown steadily {growth}, of a limit of {limit}."))
    });
    evidence.extend(growth);
    // Only the program's own faults raise these signals.
    let is_fault = matches!(code, 132..=136 | 139);
    let doubt = doubt(it).filter(|_| !is_fault);
    let certain = doubt.is_none() && code != SIGTERM_EXIT;
    evidence.extend(doubt);
    Diagnosis::new(Cause::Crashed, certain, evidence, crash_remedy(code, FIND_THE_ERROR))
}

/// `on_log` is a sentence on what its log shows.
pub fn crash_remedy(exit_code: i32, on_log: &str) -> String {
    let lead = match exit_code {
        126 | 127 => "Check that the command exists in the image and can be executed. ",
        SIGBUS_EXIT => "See whether /dev/shm, or another volume whose files it maps, was full. ",
        SIGTERM_EXIT => "Find who told it to stop. A process inside it can also send SIGTERM. ",
        _ => "",
    };
    format!("{lead}{on_log}")
}

/// Why the kubelet may have ended it after all.
fn doubt(it: &Evidence<'_>) -> Option<String> {
    if it.pod.description.is_none() {
        return Some("The recording holds no probes or Events, so the kubelet may have ended it.".to_owned());
    }
    let has_hook = it.container.description.is_some_and(|container| container.post_start);
    match (it.probes(), &it.events) {
        (Some(probes), None) => Some(format!(
            "It has a {probes} probe, and the Events that would show a kill for it are not known."
        )),
        (Some(probes), Some(_)) if it.was_signalled() => Some(format!(
            "It has a {probes} probe. No Event shows a kill for it, but the kubelet drops Events in a long crash loop."
        )),
        (None, None) if has_hook => Some(
            "It has a postStart hook, and the Events that would show its failure are not known.".to_owned(),
        ),
        _ => None,
    }
}

/// By the shell's convention, 128 plus a signal's number. The numbers are those of Linux.
fn meaning(exit_code: i32) -> Option<&'static str> {
    Some(match exit_code {
        126 => "usually a command that cannot be executed",
        127 => "usually a command that was not found",
        129 => "SIGHUP",
        130 => "SIGINT",
        131 => "SIGQUIT",
        132 => "SIGILL, an illegal instruction",
        133 => "SIGTRAP",
        134 => "SIGABRT, an abort",
        135 => "SIGBUS, a bus error",
        136 => "SIGFPE, an arithmetic error",
        138 => "SIGUSR1",
        139 => "SIGSEGV, a segmentation fault",
        140 => "SIGUSR2",
        141 => "SIGPIPE",
        142 => "SIGALRM",
        SIGTERM_EXIT => "SIGTERM",
        152 => "SIGXCPU",
        153 => "SIGXFSZ",
        159 => "SIGSYS, a forbidden system call",
        _ => return None,
    })
}
