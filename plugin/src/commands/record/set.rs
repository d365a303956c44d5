//! Records many pods through the operator: makes a set, and follows its monitors.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::StreamExt;
use futures::stream::{self, SelectAll};
use k8s_openapi::api::batch::v1::Job;
use kube::core::Selector;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, ResourceExt};
use podmonitor_api::conditions::FINISHED;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, Scope, StoredSet};
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::watch::{follow, persistent};
use tokio::time::Instant;

use super::arming::{self, Armable, Readiness, fail_if_forbidden, present};
use super::display::LiveOutput;
use super::monitor::{log, mismatch};
use super::pods::{self, Pods};
use super::run::{Run, job_name};
use super::wait_end::WaitEnd;
use crate::cluster::Cluster;
use crate::fetch::members::{belongs, is_own, monitors};
use crate::job::ending;

impl Armable for StoredSet {
    const NOUN: &str = "set";
    const SHORT_NAME: &str = "pms";
    const REPORT_PREFIX: &str = "pms/";
    const DELETED: &str = "someone deleted the set, and its recordings with it";

    fn readiness(&self) -> Option<Readiness<'_>> {
        let ready = self.status.ready()?;
        Some(if ready.status == "True" {
            Readiness::Armed
        } else {
            Readiness::Refused(&ready.reason, &ready.message)
        })
    }
}

/// Returns once the operator follows the set's pods. `wait` says that this run will be judged.
pub fn arm(
    cluster: &Cluster,
    set: &PodMonitorSet,
    scope: &Scope,
    wait: bool,
    deadline: Option<Instant>,
) -> Result<StoredSet> {
    let conflict = |existing: &StoredSet| match (conflict(existing, &set.spec), job_name(scope)) {
        (None, Some(job)) => earlier_run(cluster, existing, job),
        (None, None) if wait => {
            let has_finished = |monitor: &StoredMonitor| {
                is_own(monitor, existing)
                    && monitor.status.condition(FINISHED).is_some_and(|it| it.reason == "DurationReached")
            };
            Ok(monitors(cluster)?
                .iter()
                .any(has_finished)
                .then(|| "holds an earlier run, whose --for is over".to_owned()))
        }
        (conflict, _) => Ok(conflict),
    };
    arming::arm(cluster, set, conflict, deadline)
}

/// Why an existing set cannot be reused for `wanted`.
fn conflict(existing: &StoredSet, wanted: &PodMonitorSetSpec) -> Option<String> {
    let template = |spec: &PodMonitorSetSpec| spec.template.clone().unwrap_or_default();
    match &existing.spec {
        _ if existing.metadata.deletion_timestamp.is_some() => Some("is being deleted".to_owned()),
        Err(invalid) => Some(format!("is not valid ({invalid})")),
        Ok(spec) if (&spec.selector, &spec.target_ref) != (&wanted.selector, &wanted.target_ref) => {
            Some(format!("records {}", existing.status.target.as_deref().unwrap_or("other pods")))
        }
        Ok(spec) if wanted.max_monitors.is_some() && spec.max_monitors != wanted.max_monitors => {
            Some("has another maxMonitors".to_owned())
        }
        Ok(spec) => mismatch(&template(spec), &template(wanted)),
    }
}

/// Waiting for such a set would judge the last run with, or in place of, the next.
fn earlier_run(cluster: &Cluster, set: &StoredSet, job: &str) -> Result<Option<String>> {
    let running = cluster.request(format!("read job {job}"), cluster.api::<Job>()?.get_opt(job))?;
    let start = running.filter(|job| ending(job).is_none()).and_then(|job| job.creation_timestamp());
    let is_earlier = |monitor: &StoredMonitor| match &start {
        Some(_) => is_own(monitor, set) && monitor.creation_timestamp() < start,
        None => belongs(monitor, set),
    };
    Ok(monitors(cluster)?.iter().any(is_earlier).then(|| format!("holds an earlier run of Job {job}")))
}

/// Shows the collectors' logs until the run is over and they have recorded its end.
pub fn wait(cluster: &Cluster, mut set: StoredSet, scope: &Scope, run: &mut Run) -> Result<WaitEnd> {
    let (sets, api, collectors) =
        (cluster.api::<StoredSet>()?, cluster.api::<StoredMonitor>()?, cluster.api()?);
    let live = LiveOutput::new();
    // Only a Job's pods are counted. For the rest it is enough to know which pods exist during the run.
    let every_pod = Scope::Selector(Selector::default());
    let mut pod_updates = pods::follow(cluster, job_name(scope).map_or(&every_pod, |_| scope), &live)?;
    let outcome = cluster.wait(async {
        let mut set_updates = follow(sets, &set.name_any());
        let mut monitor_updates = persistent(move || watcher(api.clone(), watcher::Config::default()));
        let (mut all, mut pods, mut is_listed) = (BTreeMap::new(), None, false);
        let (mut logs, mut followed, mut shown) = (SelectAll::new(), BTreeSet::new(), BTreeMap::new());
        loop {
            tokio::select! {
                end = run.step(&live) => if let Some(end) = end? { return Ok(end) },
                Some(seen) = set_updates.next() => {
                    set = present(seen, &live)?.unwrap_or(set);
                    if let Some(Readiness::Refused(reason, message)) = set.readiness() {
                        live.state("The set is not ready", &format!("{reason}: {message}"));
                    }
                }
                Some(now) = pod_updates.next() => match now {
                    Err(error) if job_name(scope).is_none() => {
                        live.line(format!("{error}. Without them, pods that ended before this run count too"));
                        (pod_updates, run.facts.uids) = (stream::empty().boxed_local(), None);
                    }
                    now => run.note_pods(pods.insert(now?)),
                },
                Some(event) = monitor_updates.next() => match event {
                    Ok(Event::Init) => (all, is_listed) = (BTreeMap::new(), false),
                    Ok(Event::InitApply(it) | Event::Apply(it)) => drop(all.insert(it.name_any(), it)),
                    Ok(Event::Delete(it)) => drop(all.remove(it.name())),
                    Ok(Event::InitDone) => is_listed = true,
                    // The set's watch reports any other problem.
                    Err(failure) => fail_if_forbidden(&failure)?,
                },
                Some(entry) = logs.next() => {
                    live.line(entry);
                    continue;
                }
            }
            let members: Vec<_> = all.values().filter(|monitor| belongs(monitor, &set)).collect();
            for monitor in &members {
                let Some((state, message)) = monitor.status.state_and_message() else { continue };
                if shown.insert(monitor.name_any(), state) != Some(state) {
                    live.line(format!("pm/{}  {state}: {message}", monitor.name()));
                }
                if matches!(state, State::Recording | State::Finished) {
                    run.note_sample();
                }
                let collector = monitor.status.collector_pod.clone().filter(|_| state.is_ready());
                if let Some(collector) = collector.filter(|collector| followed.insert(collector.clone())) {
                    logs.push(log(Api::clone(&collectors), collector));
                }
            }
            let is_over = |pods| is_listed && run.has_job_ended() && is_settled(&set, &members, pods);
            if pods.as_ref().is_some_and(is_over) {
                return Ok(WaitEnd::Finished);
            }
        }
    });
    WaitEnd::of(outcome)
}

/// Whether each of the pods has the monitor that it will get, and each monitor has seen its pod's end.
fn is_settled(set: &StoredSet, members: &[&StoredMonitor], pods: &Pods) -> bool {
    let pod_of = |monitor: &StoredMonitor| Some(monitor.spec.as_ref().ok()?.pod_name.clone());
    let covered: BTreeSet<_> = members.iter().filter_map(|monitor| pod_of(monitor)).collect();
    let uncovered = pods.keys().filter(|pod| !covered.contains(*pod)).count();
    let is_done = |monitor: &&StoredMonitor| {
        let is_idle = matches!(monitor.status.state(), Some(State::WaitingForPod | State::Suspended));
        monitor.status.is(FINISHED) || (is_idle && pod_of(monitor).is_none_or(|pod| !pods.contains_key(&pod)))
    };
    uncovered <= usize::try_from(set.status.skipped.unwrap_or(0)).unwrap_or(0) && members.iter().all(is_done)
}
