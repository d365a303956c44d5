//! Names the cause of a death. It makes the recording that a collector would have made, and has that analysed like a
//! report, so the agent, `why` and `report` cannot disagree.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::{Ending, Key, Recording, Report, Span};
use podmonitor_collector::cluster_events::ClusterEvents;
use podmonitor_collector::recorder::unrecorded_events;
use podmonitor_recording::kernel::RunId;
use podmonitor_recording::{EventKind, Summary, Target};
use tokio::time::{Instant, sleep, timeout_at};

use super::death::Death;
use super::timeline::{self, Timeline};
use crate::store::{PodEntry, SharedStore};

/// The last reading, the pod's final status and the kubelet's Events have usually come by then.
const AFTER_END: Duration = Duration::from_millis(1500);
/// By then it shows whether the container has outlived a kill.
pub const AFTER_KILL: Duration = Duration::from_millis(4500);
/// How long further evidence is waited for. An incident is due within 10 s of the death.
const PATIENCE: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(1);

pub struct Examined {
    pub ending: Ending,
    pub timeline: Timeline,
}

/// `None` if it was no failure.
pub async fn end(client: &Client, store: &SharedStore, death: &Death) -> Option<Examined> {
    sleep(AFTER_END).await;
    let (mut found, deadline) = (with_events(store, death, None), Instant::now() + PATIENCE);
    if !needs_events(death, found.as_ref()) {
        return None;
    }
    loop {
        let pod = store.read(|store| Some(store.get(&death.cgroup_uid)?.names.as_ref()?.pod.clone()));
        let pod = pod.unwrap_or_else(|| death.pod.clone());
        let list = async {
            let mut events = ClusterEvents::of_pod(client, &pod).await.ok()?;
            // Where the kernel's counters do not say whose limit was hit, the node's Event may.
            if found.as_ref().is_some_and(|it| it.ending.oom_killed) {
                let _ = events.add_system_ooms(client).await;
            }
            Some(events)
        };
        let events = timeout_at(deadline, list).await.ok().flatten();
        if let Some(events) = &events {
            found = with_events(store, death, Some(events));
        }
        let diagnosis = found.as_ref().and_then(|it| it.ending.diagnosis.as_ref());
        let is_settled = diagnosis.is_none_or(|it| it.certain || it.cause.is_oom_kill());
        if (is_settled && events.is_some_and(|it| !it.awaits_job(&pod))) || Instant::now() + RETRY >= deadline
        {
            return found.filter(|it| it.ending.cause().is_some_and(|cause| cause != Cause::Stopped));
        }
        sleep(RETRY).await;
    }
}

/// Most ends are rollouts and Jobs that complete, and those must cost the API server nothing.
fn needs_events(death: &Death, found: Option<&Examined>) -> bool {
    let Some(Examined { ending, .. }) = found else { return false };
    match ending.cause() {
        // A Job also deletes its pods at its deadline.
        Some(Cause::Stopped) => death.pod.controller().is_some_and(|owner| owner.kind == "Job"),
        Some(_) => true,
        // A program that handles SIGTERM exits with 0 when it is killed for a probe, a hook or an eviction.
        None => death.pod.may_kill(&death.container),
    }
}

/// `None` if the kill ended the container, or if its status shows no such end.
pub fn with_events(store: &SharedStore, death: &Death, listed: Option<&ClusterEvents>) -> Option<Examined> {
    let (mut recording, has_start) = store.read(|store| {
        let entry = store.get(&death.cgroup_uid);
        let has_start =
            entry.zip(death.run).and_then(|(it, run)| it.run(run)).is_some_and(|run| run.has_start);
        (recording(death, entry, listed), has_start)
    });
    let is_wanted = |id: Option<&str>| id.and_then(RunId::parse) == death.run;
    let end = recording.events.iter().rev().find_map(|event| match &event.kind {
        EventKind::ContainerTerminated(end)
            if event.container.as_ref() == Some(&death.container)
                && is_wanted(end.container_id.as_deref()) =>
        {
            Some((event.time, end.started_at))
        }
        _ => None,
    });
    recording.events.sort_by_key(|event| event.time);
    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let container = report.containers.iter().find(|it| it.key.container == death.container)?;
    let ending = match death.kill {
        Some(kill) => container.child_kills.iter().find(|it| it.time.as_millisecond() == kill.millis),
        None => container.terminations.iter().rfind(|it| Some((it.time, it.started_at)) == end),
    }?;
    Some(Examined { ending: ending.clone(), timeline: timeline::of(&report, death, has_start) })
}

fn recording(death: &Death, entry: Option<&PodEntry>, listed: Option<&ClusterEvents>) -> Recording {
    // The status may have dropped this end since, and may only now say why the pod failed.
    let (mut events, now) =
        (unrecorded_events(&death.pod, Summary::default(), death.written), Timestamp::now());
    let latest = entry.and_then(|entry| entry.names.as_ref()).map_or(&death.pod, |names| &names.pod);
    let mut summary = Summary::default();
    for event in &events {
        summary.add_event(event);
    }
    events.extend(unrecorded_events(latest, summary, now));
    let of_ends: Vec<_> = events.iter().filter_map(|end| listed?.listed_for(end, latest, now)).collect();
    events.extend(of_ends);

    let target = Target { namespace: death.namespace().to_owned(), pod: death.pod_name().to_owned() };
    let (mut recording, runs) =
        (Recording { events, ..Recording::default() }, entry.map_or(&[][..], |it| &it.runs));
    let own = runs
        .iter()
        .rfind(|run| Some(run.id) == death.run)
        .map(crate::store::Run::whole_life)
        .unwrap_or_default();
    let since =
        own.last().map_or(now.as_millisecond(), |last| last.millis) - (timeline::RECENT_SECONDS + 10) * 1000;
    for (run, container) in runs.iter().filter_map(|run| Some((run, run.container()?))) {
        let readings = recording.kernel.entry(Key::new(&target, container)).or_default();
        if Some(run.id) == death.run {
            readings.extend(&own);
        } else {
            readings.extend(run.ring.after(since));
        }
    }
    recording
}
