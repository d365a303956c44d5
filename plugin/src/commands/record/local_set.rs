//! Records many pods from this machine: a collector for each, in a folder named after it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use podmonitor_api::State;
use podmonitor_api::set::Scope;
use podmonitor_api::settings::Settings;
use podmonitor_collector::{Collector, Progress};
use podmonitor_recording::Target;
use podmonitor_recording::layout::Series;
use tokio::sync::{Notify, watch};

use super::display::LiveOutput;
use super::local;
use super::pods::{self, Pods};
use super::run::{Run, job_name};
use super::wait_end::WaitEnd;
use crate::cluster::Cluster;
use crate::fetch::members::Members;

pub fn record(
    cluster: &Cluster,
    scope: &Scope,
    folder: &Path,
    settings: &Settings,
    run: &mut Run,
) -> Result<WaitEnd> {
    let place = folder.display();
    let holds_one = Series::ALL.iter().any(|series| folder.join(series.open_name()).exists());
    ensure!(!holds_one, "{place} holds the recording of one pod; name a new folder");
    ensure!(
        job_name(scope).is_none() || Members::in_folder(folder).is_none(),
        "{place} holds an earlier run, which would be judged with this one; name a new folder, or add --replace"
    );
    local::prepare(cluster, folder)?;
    let (client, namespace, live, sampled) =
        (cluster.client()?, cluster.namespace()?, LiveOutput::new(), Notify::new());
    let mut updates = pods::follow(cluster, scope, &live)?;
    let outcome = cluster.wait(async {
        // A StatefulSet's pod comes back under its name. Its new collector starts once the old one has released the folder.
        let (mut pods, mut started, mut busy) = (None::<Pods>, Pods::new(), BTreeMap::new());
        let mut collectors = FuturesUnordered::new();
        loop {
            tokio::select! {
                end = run.step(&live) => if let Some(end) = end? { return Ok(end) },
                Some(now) = updates.next() => {
                    let now = now?;
                    if pods.is_none() {
                        let end = if job_name(scope).is_some() { "the Job ends or " } else { "" };
                        live.line(format!("The recording of {scope} into {place} is armed, until {end}Ctrl-C"));
                    }
                    run.note_pods(pods.insert(now));
                }
                Some(ended) = collectors.next() => {
                    let pod: String = ended?;
                    busy.remove(&pod);
                }
                () = sampled.notified() => run.note_sample(),
            }
            for (pod, uid) in pods.iter().flatten() {
                if started.get(pod) != Some(uid) && !busy.contains_key(pod) {
                    let (set_gone, gone) = watch::channel(false);
                    busy.insert(pod.clone(), set_gone);
                    started.insert(pod.clone(), uid.clone());
                    let target = Target { namespace: namespace.clone(), pod: pod.clone() };
                    let (collector, progress) =
                        local::collector(client.clone(), target, folder.join(pod), settings.clone(), &live);
                    collectors.push(collect(collector, progress, gone, &sampled, &live));
                }
            }
            for (pod, gone) in &busy {
                gone.send_replace(pods.as_ref().and_then(|pods| pods.get(pod)) != started.get(pod));
            }
            if pods.is_some() && run.has_job_ended() && busy.is_empty() {
                return Ok(WaitEnd::Finished);
            }
        }
    });
    WaitEnd::of(outcome)
}

/// Records until the pod has ended or is gone, and returns its name.
async fn collect(
    collector: Collector,
    updates: watch::Receiver<Option<Progress>>,
    gone: watch::Receiver<bool>,
    sampled: &Notify,
    live: &LiveOutput,
) -> Result<String> {
    let (pod, folder) = (collector.target.pod.clone(), collector.data_dir.clone());
    fs::create_dir_all(&folder).with_context(|| local::unusable(&folder))?;
    let mut outcome = Ok(());
    let stop = async { outcome = ended(updates, gone, &pod, sampled, live).await };
    collector.run(None, stop).await.with_context(|| local::unusable(&folder))?;
    outcome.map(|()| pod)
}

async fn ended(
    mut updates: watch::Receiver<Option<Progress>>,
    mut gone: watch::Receiver<bool>,
    pod: &str,
    sampled: &Notify,
    live: &LiveOutput,
) -> Result<()> {
    let mut shown = State::Starting;
    loop {
        tokio::select! {
            changed = updates.changed() => changed?,
            changed = gone.changed() => changed?,
        }
        let Some(Progress { standing, finish, .. }) = updates.borrow().clone() else { continue };
        let message = standing.message;
        local::fail_if_blocked(standing.state, &message)?;
        match standing.state {
            State::Starting => continue,
            State::Recording => sampled.notify_one(),
            _ => {}
        }
        if std::mem::replace(&mut shown, standing.state) != shown {
            live.line(format!("{pod}  {shown}: {message}"));
        }
        // The state is WaitingForPod both for a pending pod and for a deleted one, so `gone` tells them apart.
        let is_gone = *gone.borrow() && shown == State::WaitingForPod;
        if finish.is_some() || is_gone {
            return Ok(());
        }
    }
}
