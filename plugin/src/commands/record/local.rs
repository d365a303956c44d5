//! Records from this machine, with the collector's own loop and the user's own rights.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use podmonitor_api::State;
use podmonitor_api::settings::Settings;
use podmonitor_client::serves_metrics;
use podmonitor_collector::recorder::{CollectorStatus, SavedStatus};
use podmonitor_collector::{Collector, Progress};
use podmonitor_recording::layout::Series;
use podmonitor_recording::{Record, Target};
use tokio::sync::watch;
use tokio::time::Instant;

use super::display::LiveOutput;
use super::wait_end::{WaitEnd, sleep_until_deadline};
use crate::cluster::Cluster;

/// Records until the pod ends. Also returns the UID of the pod, if there was one.
pub fn record(
    cluster: &Cluster,
    pod: &str,
    folder: &Path,
    settings: Settings,
    deadline: Option<Instant>,
) -> Result<(WaitEnd, Option<String>)> {
    // A collector would retry if it may not read the pod, but someone at a prompt wants the error at once.
    cluster.request(format!("read pod {pod}"), cluster.api::<Pod>()?.get_opt(pod))?;
    prepare(cluster, folder)?;
    let live = LiveOutput::new();
    if folder.join(Series::Events.open_name()).exists() {
        live.line(format!("{} already holds a recording, which is continued", folder.display()));
    }
    let target = Target { namespace: cluster.namespace()?, pod: pod.to_owned() };
    let (collector, updates) = collector(cluster.client()?, target, folder.to_owned(), settings, &live);
    let mut uid = None;
    let outcome = cluster.wait(async {
        let mut end = Ok(WaitEnd::TimedOut);
        let stop = async {
            tokio::select! {
                outcome = ended(updates, &live, folder, &mut uid) => end = outcome,
                () = sleep_until_deadline(deadline) => {}
            }
        };
        collector.run(None, stop).await.with_context(|| unusable(folder))?;
        end
    });
    Ok((WaitEnd::of(outcome)?, uid))
}

/// Fails at once for the problems that a collector in the cluster would retry.
pub fn prepare(cluster: &Cluster, folder: &Path) -> Result<()> {
    if !cluster.request("reach the metrics API", serves_metrics(&cluster.client()?))? {
        bail!("this cluster has no metrics API; install metrics-server");
    }
    fs::create_dir_all(folder).with_context(|| unusable(folder))
}

/// Like [`prepare`], for the problems that show only once a collector runs.
pub fn fail_if_blocked(state: State, message: &str) -> Result<()> {
    match state {
        State::Forbidden => bail!("{message}. With --local, those are the rights that you need"),
        State::StorageFailed => bail!("{message}"),
        _ => Ok(()),
    }
}

pub fn unusable(folder: &Path) -> String {
    format!("cannot record into {}", folder.display())
}

/// Makes a collector that prints what it records, and returns it with the updates of its state.
pub fn collector(
    client: Client,
    target: Target,
    data_dir: PathBuf,
    settings: Settings,
    live: &LiveOutput,
) -> (Collector, watch::Receiver<Option<Progress>>) {
    let (echo, (progress, updates)) = (live.clone(), watch::channel(None));
    let collector = Collector {
        client,
        target,
        data_dir,
        space: None,
        earlier: SavedStatus::default(),
        settings: watch::channel(settings).1,
        progress,
        on_record: Box::new(move |record| match record {
            Record::Sample(sample) => sample.rows().for_each(|row| echo.line(row)),
            Record::Event(event) => echo.line(event),
        }),
        wait_for_storage: false,
    };
    (collector, updates)
}

async fn ended(
    mut updates: watch::Receiver<Option<Progress>>,
    live: &LiveOutput,
    folder: &Path,
    uid: &mut Option<String>,
) -> Result<WaitEnd> {
    let mut is_armed = false;
    loop {
        updates.changed().await?;
        let Some(Progress { standing: CollectorStatus { state, message }, finish, summary, .. }) =
            updates.borrow().clone()
        else {
            continue;
        };
        fail_if_blocked(state, &message)?;
        match state {
            State::Starting => continue,
            _ if state.is_ready() && !is_armed => {
                live.line(format!(
                    "The recording into {} is armed, until the pod ends or Ctrl-C",
                    folder.display()
                ));
                is_armed = true;
            }
            _ => {}
        }
        // Until the collector has looked, the summary's pod may be that of an earlier run.
        let present = summary.pod.filter(|pod| is_armed && !pod.deleted).map(|pod| pod.identity.uid);
        if uid.is_none() {
            uid.clone_from(&present);
        }
        if finish.is_some() || *uid != present {
            return Ok(WaitEnd::Finished);
        }
        live.state(state, &message);
    }
}
