//! Waits for the evidence about a death, and has it judged: the pod's status, the kubelet's Events and the readings.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_analysis::Ending;
use podmonitor_analysis::cause::{Cause, Outcome};
use podmonitor_analysis::kernel::{PodRuns, Run, has_files};
use podmonitor_client::pod::{ClusterEvents, Pod, Witness, describe};
use podmonitor_recording::event::Termination;
use podmonitor_recording::kernel::KernelReading;
use tokio::time::{Instant, sleep, timeout_at};

use super::death::Death;
use super::timeline::{self, Timeline};
use crate::agent::Agent;
use crate::store::{PodEntry, SharedStore};

/// The last reading, the pod's final status and the kubelet's Events have usually come by then.
const AFTER_END: Duration = Duration::from_millis(1500);
/// By then it shows whether the container has outlived a kill.
const AFTER_KILL: Duration = Duration::from_millis(4500);
/// How long further evidence is waited for. An incident is due within 10 s of the death.
const PATIENCE: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(1);

/// `None` if it was no failure.
pub async fn death(Agent { client, store, .. }: &Agent, death: &Death) -> Option<(Ending, Timeline)> {
    if death.kill.is_some() {
        sleep(AFTER_KILL).await;
        return judge(store, death, None);
    }
    sleep(AFTER_END).await;
    let (mut found, deadline) = (judge(store, death, None), Instant::now() + PATIENCE);
    if !needs_events(death, &found.as_ref()?.0) {
        return None;
    }
    loop {
        let pod = store.read(|store| store.pods.get(&death.cgroup_uid)?.pod.clone());
        let pod = pod.unwrap_or_else(|| death.pod.clone());
        let list = async {
            let mut events = ClusterEvents::of_pod(client, &pod).await.ok()?;
            // Where the kernel's counters do not say whose limit was hit, the node's Event may.
            if found.as_ref().is_some_and(|(ending, _)| ending.oom_killed) {
                let _ = events.add_system_ooms(client).await;
            }
            Some(events)
        };
        let events = timeout_at(deadline, list).await.ok().flatten();
        if let Some(events) = &events {
            found = judge(store, death, Some(events));
        }
        let diagnosis = found.as_ref().and_then(|(ending, _)| ending.diagnosis.as_ref());
        let is_settled = diagnosis.is_none_or(|it| it.certain || it.cause.is_oom_kill());
        if (is_settled && events.is_some_and(|it| !it.awaits_job(&pod))) || Instant::now() + RETRY >= deadline
        {
            return found.filter(|(ending, _)| ending.cause().is_some_and(|cause| cause != Cause::Stopped));
        }
        sleep(RETRY).await;
    }
}

/// Most ends are rollouts and Jobs that complete, and those must cost the API server nothing.
fn needs_events(death: &Death, ending: &Ending) -> bool {
    match ending.cause() {
        // A Job also deletes its pods at its deadline.
        Some(Cause::Stopped) => death.pod.controller().is_some_and(|owner| owner.kind == "Job"),
        Some(_) => true,
        // A program that handles SIGTERM exits with 0 when it is killed for a probe, a hook or an eviction.
        None => death.pod.may_kill(&death.container),
    }
}

/// `None` if a kill ended the container, which is then a death of its own.
fn judge(store: &SharedStore, death: &Death, events: Option<&ClusterEvents>) -> Option<(Ending, Timeline)> {
    let (latest, readings, processes) = store.read(|store| {
        let entry = store.pods.get(&death.cgroup_uid);
        let processes = entry.and_then(|entry| Some(entry.run(death.run?)?.processes.clone()));
        (
            entry.and_then(|it| it.pod.clone()),
            entry.map(|it| readings(it, death)).unwrap_or_default(),
            processes,
        )
    });
    // It may only now say why the pod failed.
    let pod = latest.as_ref().unwrap_or(&death.pod);
    let mut runs = PodRuns::new();
    for (name, has_start, all) in &readings {
        let counts_leftover = pod.leaves_files_to(name)
            || readings.iter().any(|(other, _, all)| other == name && has_files(all));
        runs.entry(name).or_default().push(Run { readings: all, counts_leftover, has_start: *has_start });
    }
    let (outcome, termination) = outcome(death, pod)?;
    let witness = Witness {
        pod,
        events,
        recording: None,
        runs: &runs,
        processes: processes.as_ref(),
        now: Timestamp::now(),
    };
    Some((witness.judge(&death.container, death.time, outcome, &termination)?, timeline::of(&runs, death)))
}

fn outcome(death: &Death, latest: &Pod) -> Option<(Outcome, Termination)> {
    let (name, status) = (&death.container, death.pod.status_of(&death.container));
    let limit = death.pod.memory_limit(name);
    if death.kill.is_none() {
        let (end, count) = status?.ends().find(|(end, _)| end.run() == death.run)?;
        let termination = describe::termination(death.pod.container(name)?.0, end, count, limit);
        return Some((Outcome::Ended, termination));
    }
    let end = latest.status_of(name)?.ends().map(|(end, _)| end).find(|end| end.run() == death.run);
    let started_at = end.map_or_else(|| status?.state.running.as_ref()?.started_at, |end| end.started_at);
    let run = Termination { started_at, memory_limit_bytes: limit, ..Termination::default() };
    Some((Outcome::ProcessKilled { run_ended: end.and_then(|end| end.finished_at) }, run))
}

/// Each run's container, whether it was read from its start, and its readings: the whole life of the one that died, and
/// the last minutes of the others.
fn readings(entry: &PodEntry, death: &Death) -> Vec<(String, bool, Vec<KernelReading>)> {
    let since = death.time.as_millisecond() - (timeline::RECENT_SECONDS + 10) * 1000;
    let all = entry.named_runs().map(|(name, run)| {
        let is_own = Some(run.id) == death.run;
        let readings = if is_own { run.whole_life() } else { run.ring.after(since).collect() };
        (name.to_owned(), is_own && run.has_start, readings)
    });
    all.filter(|(.., readings)| !readings.is_empty()).collect()
}
