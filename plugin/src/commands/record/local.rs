//! Records from this machine, with the collector's own loop and the user's own rights.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::api::core::v1::Pod;
use podmonitor_api::set::Scope;
use podmonitor_api::{PodMonitorStatus, State};
use podmonitor_client::serves_metrics;
use podmonitor_collector::{Collector, Progress};
use podmonitor_recording::layout::Series;
use podmonitor_recording::{Record, Target};
use tokio::sync::{Notify, watch};

use super::pods::{Pods, job_name};
use super::run::{Run, WaitEnd};
use super::workload::Workload;
use crate::fetch::members::Members;
use crate::folder::{remove_pod_recordings, remove_recording};
use crate::run_facts::RunFacts;
use crate::terminal;

/// Records until the pod ends. Also returns the UID of the pod, if there was one.
pub fn record_pod(run: &Run<'_>, pod: &str, folder: &Path) -> Result<(WaitEnd, Option<String>)> {
    let place = folder.display();
    // A collector would retry if it may not read the pod, but someone at a prompt wants the error at once.
    run.cluster.get::<Pod>(pod)?;
    prepare(run, folder, remove_recording)?;
    if folder.join(Series::Events.open_name()).exists() {
        run.say(format!("{place} already holds a recording, which is continued"));
    }
    let (mut uid, mut is_armed) = (None, false);
    let is_over = |Progress { standing, finish, summary, .. }| {
        if standing.state.is_ready() && !std::mem::replace(&mut is_armed, true) {
            run.say(format!("The recording into {place} is armed, until the pod ends or Ctrl-C"));
        }
        // Until the collector has looked, the summary's pod may be that of an earlier run.
        let present = summary.pod.filter(|pod| is_armed && !pod.deleted).map(|pod| pod.identity.uid);
        if uid.is_none() {
            uid.clone_from(&present);
        }
        // The message of an end speaks of a monitor, and there is none.
        let has_ended = finish.is_some() || uid != present;
        if !has_ended {
            run.show_state(standing.state, &standing.message);
        }
        has_ended
    };
    let end = run.wait(collect(run, pod, folder, &Notify::new(), is_over))?;
    Ok((end, uid))
}

/// Runs a collector for each pod, in a folder named after it.
pub fn record_workload(run: &Run<'_>, scope: &Scope, folder: &Path, facts: &mut RunFacts) -> Result<WaitEnd> {
    let place = folder.display();
    prepare(run, folder, remove_pod_recordings)?;
    let holds_one = Series::ALL.iter().any(|series| folder.join(series.open_name()).exists());
    ensure!(!holds_one, "{place} holds the recording of one pod; name a new folder");
    ensure!(
        job_name(scope).is_none() || Members::in_folder(folder).is_none(),
        "{place} holds an earlier run, which would be judged with this one; name a new folder, or add --replace"
    );
    let end = run.wait(collect_each(run, scope, folder, Workload::follow(run, scope, facts)?))?;
    ensure!(
        Members::in_folder(folder).is_some() || facts.failure.is_some(),
        "no pod of {scope} was seen, so nothing was recorded; check the name and the namespace"
    );
    Ok(end)
}

/// Fails at once for the problems that a collector in the cluster would retry.
fn prepare(run: &Run<'_>, folder: &Path, remove_earlier_run: fn(&Path) -> Result<bool>) -> Result<()> {
    let has_metrics = run.cluster.request("reach the metrics API", serves_metrics(&run.cluster.client()?))?;
    ensure!(has_metrics, "this cluster has no metrics API; install metrics-server");
    if run.options.replace && remove_earlier_run(folder)? {
        run.say(format!("Removed the earlier run from {}", folder.display()));
    }
    fs::create_dir_all(folder).with_context(|| unusable(folder))
}

fn unusable(folder: &Path) -> String {
    format!("cannot record into {}", folder.display())
}

async fn collect_each(run: &Run<'_>, scope: &Scope, folder: &Path, mut workload: Workload<'_>) -> Result<()> {
    let pods = RefCell::new(None::<Pods>);
    let (pods_changed, sampled) = (Notify::new(), Notify::new());
    let collect_pod = async |pod: String, uid: String| {
        let mut shown = State::Starting;
        let is_over = |Progress { standing, finish, .. }| {
            if standing.state == State::Recording {
                sampled.notify_one();
            }
            if std::mem::replace(&mut shown, standing.state) != shown {
                run.say(format!("{pod}  {shown}: {}", standing.message));
            }
            // The state is WaitingForPod both for a pending pod and for a deleted one.
            let exists = pods.borrow().as_ref().is_some_and(|pods| pods.get(&pod) == Some(&uid));
            finish.is_some() || (shown == State::WaitingForPod && !exists)
        };
        collect(run, &pod, &folder.join(&pod), &pods_changed, is_over).await.map(|()| pod)
    };
    // A StatefulSet's pod comes back under its name. Its new collector starts once the old one has released the folder.
    let (mut started, mut busy) = (Pods::new(), BTreeSet::new());
    let mut collectors = FuturesUnordered::new();
    while workload.pods_of_ended_job().is_none() || !busy.is_empty() {
        tokio::select! {
            is_over = workload.step() => {
                if is_over? {
                    break;
                }
                if pods.replace(workload.pods.clone()).is_none() && workload.pods.is_some() {
                    let end = if job_name(scope).is_some() { "the Job ends or " } else { "" };
                    run.say(format!("The recording of {scope} into {} is armed, until {end}Ctrl-C", folder.display()));
                }
                pods_changed.notify_waiters();
            }
            Some(ended) = collectors.next() => {
                let pod: String = ended?;
                busy.remove(&pod);
            }
            () = sampled.notified() => workload.note_sample(),
        }
        for (pod, uid) in workload.pods.iter().flatten() {
            if started.get(pod) != Some(uid) && busy.insert(pod.clone()) {
                started.insert(pod.clone(), uid.clone());
                collectors.push(collect_pod(pod.clone(), uid.clone()));
            }
        }
    }
    Ok(())
}

/// Runs a collector that prints what it records. It asks `is_over` after each of its steps, and at each `ask_again`.
async fn collect(
    run: &Run<'_>,
    pod: &str,
    folder: &Path,
    ask_again: &Notify,
    mut is_over: impl FnMut(Progress) -> bool,
) -> Result<()> {
    let (progress, mut updates) = watch::channel(None);
    let state = run.state.clone();
    let collector = Collector {
        client: run.cluster.client()?,
        target: Target { namespace: run.cluster.namespace()?, pod: pod.to_owned() },
        data_dir: folder.to_owned(),
        space: None,
        earlier: PodMonitorStatus::default(),
        settings: watch::channel(run.options.settings()?).1,
        progress,
        on_record: Box::new(move |record| match record {
            Record::Sample(target, sample) => state.suspend(|| sample.rows(target).for_each(terminal::say)),
            Record::Event(event) => state.suspend(|| terminal::say(event)),
        }),
        wait_for_storage: false,
    };
    let ended = async {
        loop {
            tokio::select! {
                changed = updates.changed() => changed?,
                () = ask_again.notified() => {}
            }
            let Some(progress) = updates.borrow().clone() else { continue };
            let message = &progress.standing.message;
            match progress.standing.state {
                // A collector in the cluster would retry these two.
                State::Forbidden => bail!("{message}. With --local, those are the rights that you need"),
                State::StorageFailed => bail!("{message}"),
                State::Starting => continue,
                _ => {}
            }
            if is_over(progress) {
                return Ok(());
            }
        }
    };
    let mut outcome = Ok(());
    collector.run(None, async { outcome = ended.await }).await.with_context(|| unusable(folder))?;
    outcome
}
