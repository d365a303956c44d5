//! Kills by the kubelet because a container's own hook or probe failed.

use podmonitor_recording::description::KubernetesEvent;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use super::evidence::{Evidence, LAG, STOPPING, kubelet_said, quoted};
use super::memory::close_to_limit;
use super::types::{Cause, Diagnosis};
use crate::kernel::Throttling;
use crate::wording::time;

const HOOK_REMEDY: &str = "Run the hook's command by hand in the image. The kubelet's log has its output.";

pub fn failed_hook(it: &Evidence<'_>) -> Option<Diagnosis> {
    // A hook fails within moments of the start, so an Event in that same second counts.
    let is_now =
        |event: &&KubernetesEvent| it.is_during_run(event) || Some(event.last) == it.termination.started_at;
    let event = hook_failures(it).find(is_now)?;
    let evidence = vec![kubelet_said(event), it.how_it_ended()];
    Some(Diagnosis::certain(Cause::HookFailed, evidence, HOOK_REMEDY))
}

/// As for a probe, an Event about an earlier run has to stand in for one that the kubelet dropped.
pub fn probable_hook_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let is_early = it.lifetime().is_some_and(|lifetime| lifetime <= it.grace_period().saturating_add(LAG));
    let event =
        hook_failures(it).max_by_key(|event| event.last).filter(|_| is_early && it.was_signalled())?;
    let sign =
        format!("No Event is about this very kill, but its postStart hook failed at {}.", time(event.last));
    Some(Diagnosis::probable(Cause::HookFailed, vec![sign, it.how_it_ended()], HOOK_REMEDY))
}

fn hook_failures<'a>(it: &Evidence<'a>) -> impl Iterator<Item = &'a KubernetesEvent> {
    const REASON: &str = "FailedPostStartHook";
    it.events(REASON).chain(it.events("Killing").filter(|event| event.message.contains(REASON)))
}

pub fn failed_probe(it: &Evidence<'_>) -> Option<Diagnosis> {
    let event = probe_kills(it).find(|event| it.is_during_run(event))?;
    let mut evidence = vec![kubelet_said(event)];
    evidence.extend(probe_details(it));
    Some(Diagnosis::certain(Cause::ProbeFailed, evidence, probe_remedy(it)))
}

/// If the container was the last of a pod that is never restarted, the kubelet stops the whole pod, and its Event
/// for the kill does not name the probe.
pub fn failed_probe_of_last_container(it: &Evidence<'_>) -> Option<Diagnosis> {
    let probes =
        it.probes().filter(|_| it.pod.description.is_some_and(|pod| pod.restart_policy == "Never"))?;
    let kill = it.killing(STOPPING)?;
    let certain = probe_failures(it).any(|event| event.last.duration_since(kill.first).unsigned_abs() <= LAG);
    let said = format!("It has a {probes} probe, and the kubelet stopped it though the pod was not deleted.");
    let evidence = [said].into_iter().chain(probe_details(it)).collect();
    Some(Diagnosis::new(Cause::ProbeFailed, certain, evidence, probe_remedy(it)))
}

/// The kubelet drops Events in a long crash loop, so the probe's other Events have to stand in for the missing one.
pub fn probable_probe_kill(it: &Evidence<'_>) -> Option<Diagnosis> {
    let probes = it.probes()?;
    let other_kill = probe_kills(it).next();
    let sign = other_kill.or_else(|| probe_failures(it).find(|event| it.is_during_run(event)))?;
    // A program that handles SIGTERM exits with a code of its own choice, so that takes more evidence.
    let was_failing =
        probe_failures(it).any(|event| it.is_during_run(event) && elapsed(event.last, it.time) <= LAG);
    if !(it.was_signalled()
        || (other_kill.is_some() && (was_failing || (it.is_service() && it.exit_code() == 0))))
    {
        return None;
    }
    let mut evidence = vec![format!(
        "It has a {probes} probe. No Event is about this very kill, but at {} the kubelet said: {}.",
        time(sign.last),
        quoted(&sign.words())
    )];
    evidence.extend(probe_details(it).into_iter().filter(|detail| !detail.contains(&quoted(&sign.words()))));
    Some(Diagnosis::probable(Cause::ProbeFailed, evidence, probe_remedy(it)))
}

fn probe_kills<'a>(it: &Evidence<'a>) -> impl Iterator<Item = &'a KubernetesEvent> {
    let is_for_probe =
        |message: &str| message.contains("failed liveness probe") || message.contains("failed startup probe");
    it.events("Killing").filter(move |event| is_for_probe(&event.message))
}

fn probe_failures<'a>(it: &Evidence<'a>) -> impl Iterator<Item = &'a KubernetesEvent> {
    let is_fatal = |message: &str| message.contains("Liveness probe") || message.contains("Startup probe");
    it.events("Unhealthy").filter(move |event| is_fatal(&event.message))
}

fn probe_details(it: &Evidence<'_>) -> Vec<String> {
    let failure = probe_failures(it).max_by_key(|event| (it.is_during_run(event), event.last));
    let failure = failure.map(|event| format!("The probe's failure was: {}.", quoted(&event.words())));
    let memory = close_to_limit(it).map(|fact| format!("{fact} Lack of memory may be what slowed it."));
    failure.into_iter().chain(memory).chain(throttling(it)).chain([it.how_it_ended()]).collect()
}

fn last_minute(it: &Evidence<'_>) -> Throttling {
    let readings = it.container.kernel.readings;
    Throttling::of(
        &readings[readings.partition_point(|reading| elapsed(reading.time(), it.time).as_secs() > 60)..],
    )
}

fn throttling(it: &Evidence<'_>) -> Option<String> {
    let throttling = last_minute(it);
    let then = if throttling.throttled { " Its CPU limit may be what slowed it." } else { "" };
    Some(format!("In its last minute it was {}.{then}", throttling.describe()?))
}

fn probe_remedy(it: &Evidence<'_>) -> String {
    let cpu = if last_minute(it).throttled { "its CPU limit, or " } else { "" };
    let has_startup_probe =
        it.container.description.is_some_and(|it| it.probes.iter().any(|probe| probe == "startup"));
    let start = if has_startup_probe { "" } else { ", or give it a startup probe" };
    let timings = it.container.description.into_iter().flat_map(|it| &it.probe_timings);
    let present: Vec<_> =
        timings.map(|(kind, timing)| format!(" Its {} probe has {timing}.", printable(kind))).collect();
    format!(
        "Find out why the probe failed. If the container was only slow, raise {cpu}the probe's timeoutSeconds or \
         failureThreshold{start}.{}",
        present.concat()
    )
}
