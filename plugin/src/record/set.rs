//! Records many pods through the operator: makes a set, and follows its monitors.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use futures::stream::{self, SelectAll};
use k8s_openapi::api::batch::v1::Job;
use kube::api::PostParams;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource, ResourceExt};
use podmonitor_api::condition::{FINISHED, READY};
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, Scope, StoredSet};
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::watch::{Seen, follow, persistent};
use tokio::time::{Instant, timeout_at};

use super::monitor::{LONGEST_ARMING, log, mismatch, standing};
use super::pods::{self, Pods};
use super::run::{Run, ending, job_name};
use super::{End, Live};
use crate::cluster::Cluster;
use crate::doctor::{INSTALL, serves};
use crate::source::members::{belongs, is_own, monitors};

/// Makes the set, or takes up the one that is there, and returns once the operator follows its pods.
pub fn arm(
    cluster: &Cluster,
    name: &str,
    spec: PodMonitorSetSpec,
    scope: &Scope,
    deadline: Option<Instant>,
) -> Result<StoredSet> {
    let (client, sets) = (cluster.client()?, cluster.api::<StoredSet>()?);
    let (api_version, plural) = (PodMonitorSet::api_version(&()), PodMonitorSet::plural(&()));
    let is_installed = cluster.ask("look for the CRD", serves(&client, &api_version, &plural))?;
    ensure!(is_installed, "this cluster has no CRD podmonitorsets.lsalab.nthu; {INSTALL}");
    if let Some(existing) = cluster.ask(format!("read set {name}"), sets.get_opt(name))? {
        let objection = match (objection(&existing, &spec), job_name(scope)) {
            (None, Some(job)) => earlier_run(cluster, &existing, job)?,
            (objection, _) => objection,
        };
        if let Some(objection) = objection {
            let flags = cluster.flags();
            bail!(
                "set {name} exists, and {objection}. Read it with `kubectl pm report pms/{name}{flags}`. To record \
                 anew, choose another --name, or first run `kubectl delete pms {name}{flags}`"
            );
        }
    } else {
        let (set, params) = (PodMonitorSet::new(name, spec), PostParams::default());
        cluster.ask(format!("create set {name}"), cluster.api::<PodMonitorSet>()?.create(&params, &set))?;
    }
    let deadline = deadline.unwrap_or_else(|| Instant::now() + LONGEST_ARMING);
    cluster.wait(armed(sets, name, deadline)).with_context(|| format!("set {name} exists, but is not armed"))
}

/// Why a set that is there cannot serve for `wanted`.
fn objection(existing: &StoredSet, wanted: &PodMonitorSetSpec) -> Option<String> {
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
    let running = cluster.ask(format!("read job {job}"), cluster.api::<Job>()?.get_opt(job))?;
    let start = running.filter(|job| ending(job).is_none()).and_then(|job| job.creation_timestamp());
    let is_earlier = |monitor: &StoredMonitor| match &start {
        Some(_) => is_own(monitor, set) && monitor.creation_timestamp() < start,
        None => belongs(monitor, set),
    };
    Ok(monitors(cluster)?.iter().any(is_earlier).then(|| format!("holds an earlier run of Job {job}")))
}

async fn armed(sets: Api<StoredSet>, name: &str, deadline: Instant) -> Result<StoredSet> {
    let (mut news, live) = (follow(sets, name), Live::new());
    while let Ok(Some(seen)) = timeout_at(deadline, news.next()).await {
        let Some(set) = present(seen, &live)? else { continue };
        if let Some(obstacle) = obstacle(&set) {
            bail!(obstacle);
        }
        if set.status.conditions.iter().any(|condition| condition.type_ == READY) {
            return Ok(set);
        }
    }
    Err(anyhow!("no operator has answered; `kubectl pm doctor` shows why"))
}

fn obstacle(set: &StoredSet) -> Option<String> {
    let ready = set.status.conditions.iter().find(|condition| condition.type_ == READY)?;
    (ready.status != "True").then(|| format!("{}: {}", ready.reason, ready.message))
}

fn present(seen: Seen<StoredSet>, live: &Live) -> Result<Option<StoredSet>> {
    match seen {
        Seen::Present(set) => Ok(Some(set)),
        Seen::Deleted(_) | Seen::Absent => bail!("someone deleted the set, and its recordings with it"),
        Seen::Failed(failure) if failure.is_forbidden() => {
            bail!("{}; `kubectl pm doctor` shows what is missing", failure.message)
        }
        Seen::Failed(failure) => {
            live.state("Cannot watch the set, and will keep trying", &failure.message);
            Ok(None)
        }
    }
}

/// Shows the collectors' logs until the run is over and they have written its end down.
pub fn see_through(cluster: &Cluster, mut set: StoredSet, scope: &Scope, run: &mut Run) -> Result<End> {
    let (sets, api, collectors) =
        (cluster.api::<StoredSet>()?, cluster.api::<StoredMonitor>()?, cluster.api()?);
    let live = Live::new();
    let mut pod_news = match job_name(scope) {
        Some(_) => pods::follow(cluster, scope, &live)?,
        None => stream::empty().boxed_local(),
    };
    let outcome = cluster.wait(async {
        let mut set_news = follow(sets, &set.name_any());
        let mut monitor_news = persistent(move || watcher(api.clone(), watcher::Config::default()));
        let (mut all, mut pods, mut is_listed) = (BTreeMap::new(), None, false);
        let (mut logs, mut followed, mut told) = (SelectAll::new(), BTreeSet::new(), BTreeMap::new());
        loop {
            tokio::select! {
                end = run.step(&live) => if let Some(end) = end? { return Ok(end) },
                Some(seen) = set_news.next() => {
                    set = present(seen, &live)?.unwrap_or(set);
                    obstacle(&set).inspect(|obstacle| live.state("The set is not ready", obstacle));
                }
                Some(now) = pod_news.next() => run.note_pods(pods.insert(now?)),
                Some(event) = monitor_news.next() => match event {
                    Ok(Event::Init) => (all, is_listed) = (BTreeMap::new(), false),
                    Ok(Event::InitApply(it) | Event::Apply(it)) => drop(all.insert(it.name_any(), it)),
                    Ok(Event::Delete(it)) => drop(all.remove(it.name())),
                    Ok(Event::InitDone) => is_listed = true,
                    Err(failure) if failure.is_forbidden() => {
                        bail!("{}; `kubectl pm doctor` shows what is missing", failure.message)
                    }
                    // The set's watch tells of the same trouble.
                    Err(_) => {}
                },
                Some(entry) = logs.next() => {
                    live.line(entry);
                    continue;
                }
            }
            let members: Vec<_> = all.values().filter(|monitor| belongs(monitor, &set)).collect();
            for monitor in &members {
                let Some((state, message)) = standing(monitor) else { continue };
                if told.insert(monitor.name_any(), state) != Some(state) {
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
                return Ok(End::Finished);
            }
        }
    });
    End::of(outcome)
}

/// Whether each of the pods has the monitor that it will get, and each monitor has seen its pod's end.
fn is_settled(set: &StoredSet, members: &[&StoredMonitor], pods: &Pods) -> bool {
    let pod_of = |monitor: &StoredMonitor| Some(monitor.spec.as_ref().ok()?.pod_name.clone());
    let covered: BTreeSet<_> = members.iter().filter_map(|monitor| pod_of(monitor)).collect();
    let uncovered = pods.keys().filter(|pod| !covered.contains(*pod)).count();
    let is_done = |monitor: &&StoredMonitor| {
        let is_idle = matches!(standing(monitor), Some((State::WaitingForPod | State::Suspended, _)));
        monitor.status.is(FINISHED) || (is_idle && pod_of(monitor).is_none_or(|pod| !pods.contains_key(&pod)))
    };
    uncovered <= usize::try_from(set.status.skipped.unwrap_or(0)).unwrap_or(0) && members.iter().all(is_done)
}
