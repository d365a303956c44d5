//! Records many pods through the operator: makes a set, and follows its monitors.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event, watcher};
use podmonitor_analysis::wording::count;
use podmonitor_api::conditions::FINISHED;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, Scope, StoredSet};
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::watch::{follow, persistent};

use super::arming::{Armable, arm, mismatch, present, remove};
use super::logs::Logs;
use super::pods::{Pods, job_name};
use super::run::{Run, WaitEnd};
use super::workload::Workload;
use crate::fetch::members::{belongs, is_own};
use crate::job::ending;
use crate::run_facts::RunFacts;

impl Armable for StoredSet {
    const NOUN: &str = "set";
    const REPORT_PREFIX: &str = "pms/";
    const DELETED: &str = "someone deleted the set, and its recordings with it";

    fn ready(&self) -> Option<&Condition> {
        self.status.ready()
    }

    fn is_worth_waiting_for(&self) -> bool {
        false
    }

    fn announcement(&self) -> String {
        let target = self.status.target.as_deref().unwrap_or("it");
        let pods = count(self.status.matched.unwrap_or(0), "pod");
        format!("Set {} is armed ({target} has {pods})", self.name_any())
    }
}

pub fn record(run: &Run<'_>, scope: &Scope, facts: &mut RunFacts) -> Result<WaitEnd> {
    let name = run.options.object_name()?;
    let new = PodMonitorSet::new(&name, run.options.set_spec());
    if run.options.replace
        && let Some(set) = run.cluster.get::<StoredSet>(&name)?
    {
        ensure!(
            set.spec.as_ref().is_ok_and(|spec| has_same_pods(spec, &new.spec)),
            "set {name} records other pods, so it was not replaced; choose another --name"
        );
        remove(run, &set)?;
    }
    let set = arm(run, &new, |existing| match conflict(existing, &new.spec) {
        None => earlier_run(run, existing, scope),
        conflict => Ok(conflict),
    })?;
    if run.options.wait {
        wait(run, set, Workload::follow(run, scope, facts)?)
    } else {
        Ok(WaitEnd::Finished)
    }
}

fn has_same_pods(one: &PodMonitorSetSpec, other: &PodMonitorSetSpec) -> bool {
    one.selector == other.selector && one.target_ref == other.target_ref
}

/// Why an existing set cannot be reused for `wanted`.
fn conflict(existing: &StoredSet, wanted: &PodMonitorSetSpec) -> Option<String> {
    let template = |spec: &PodMonitorSetSpec| spec.template.clone().unwrap_or_default();
    match &existing.spec {
        _ if existing.metadata.deletion_timestamp.is_some() => Some("is being deleted".to_owned()),
        Err(invalid) => Some(format!("is not valid ({invalid})")),
        Ok(spec) if !has_same_pods(spec, wanted) => {
            Some(format!("records {}", existing.status.target.as_deref().unwrap_or("other pods")))
        }
        Ok(spec) if wanted.max_monitors.is_some() && spec.max_monitors != wanted.max_monitors => {
            Some("has another maxMonitors".to_owned())
        }
        Ok(spec) => mismatch(&template(spec), &template(wanted)),
    }
}

/// Waiting for a set that holds an earlier run would judge that with, or in place of, the next.
fn earlier_run(run: &Run<'_>, set: &StoredSet, scope: &Scope) -> Result<Option<String>> {
    let monitors = || run.cluster.list::<StoredMonitor>(&ListParams::default());
    let Some(job) = job_name(scope) else {
        let is_over = |monitor: &StoredMonitor| {
            is_own(monitor, set)
                && monitor.status.condition(FINISHED).is_some_and(|it| it.reason == "DurationReached")
        };
        let holds_one = run.options.wait && monitors()?.iter().any(is_over);
        return Ok(holds_one.then(|| "holds an earlier run, whose --for is over".to_owned()));
    };
    let running = run.cluster.get::<Job>(job)?.filter(|job| ending(job).is_none());
    let start = running.and_then(|job| job.creation_timestamp());
    let is_earlier = |monitor: &StoredMonitor| match &start {
        Some(_) => is_own(monitor, set) && monitor.creation_timestamp() < start,
        None => belongs(monitor, set),
    };
    Ok(monitors()?.iter().any(is_earlier).then(|| format!("holds an earlier run of Job {job}")))
}

/// Shows the collectors' logs until the run is over and they have recorded its end.
fn wait(run: &Run<'_>, mut set: StoredSet, mut workload: Workload<'_>) -> Result<WaitEnd> {
    let (monitors, collectors) = (run.cluster.api::<StoredMonitor>()?, run.cluster.api()?);
    let mut set_updates = follow(run.cluster.api()?, &set.name_any());
    let mut monitor_updates = persistent(move || watcher(monitors.clone(), watcher::Config::default()));
    let (mut all, mut is_listed) = (BTreeMap::new(), false);
    let (mut logs, mut shown) = (Logs::default(), BTreeMap::new());
    run.wait(async {
        loop {
            tokio::select! {
                is_over = workload.step() => if is_over? { return Ok(()) },
                Some(seen) = set_updates.next() => {
                    set = present(run, seen)?.unwrap_or(set);
                    if let Some(ready) = set.ready().filter(|ready| ready.status != "True") {
                        run.show_state("The set is not ready", &format!("{}: {}", ready.reason, ready.message));
                    }
                }
                Some(event) = monitor_updates.next() => match event {
                    Ok(Event::Init) => (all, is_listed) = (BTreeMap::new(), false),
                    Ok(Event::InitApply(it) | Event::Apply(it)) => drop(all.insert(it.name_any(), it)),
                    Ok(Event::Delete(it)) => drop(all.remove(it.name())),
                    Ok(Event::InitDone) => is_listed = true,
                    Err(failure) => run.cannot_watch("podmonitors", &failure)?,
                },
                Some(line) = logs.lines.next() => {
                    run.say(line);
                    continue;
                }
            }
            let members: Vec<_> = all.values().filter(|monitor| belongs(monitor, &set)).collect();
            for monitor in &members {
                let Some((state, message)) = monitor.status.state_and_message() else { continue };
                if shown.insert(monitor.name_any(), state) != Some(state) {
                    run.say(format!("pm/{}  {state}: {message}", monitor.name()));
                }
                if matches!(state, State::Recording | State::Finished) {
                    workload.note_sample();
                }
                logs.follow(&collectors, monitor);
            }
            if is_listed && workload.pods_of_ended_job().is_some_and(|pods| is_settled(&set, &members, pods)) {
                return Ok(());
            }
        }
    })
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
