//! Runs the monitor's backup schedules. Each is one task, so its runs cannot overlap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use podmonitor_api::StoredMonitor;
use podmonitor_api::backup::{SECRETS_DIR, Schedule};
use podmonitor_api::conditions::{BACKED_UP, condition, whole_seconds};
use podmonitor_api::settings::Settings;
use podmonitor_backup::{Bucket, Error, Identity, Outcome, Snapshot, back_up};
use podmonitor_client::Backoff;
use podmonitor_client::event::NewEvent;
use podmonitor_collector::{Progress, alarm};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::events::EventQueue;

const RETRY_CEILING: Duration = Duration::from_mins(5);
/// Within the grace period that the operator gives a pod with backups.
const LAST_BACKUP_TIMEOUT: Duration = Duration::from_secs(110);

type Task = (Schedule, JoinHandle<()>);

/// The last result of each schedule, by name.
pub type Results = BTreeMap<String, LastRun>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastRun {
    pub success: Option<Timestamp>,
    failure: Option<String>,
}

/// The `BackedUp` condition, if there are schedules.
pub fn backed_up(results: &Results) -> Option<Condition> {
    let failure = |(name, run): (&String, &LastRun)| Some(format!("{name}: {}", run.failure.as_ref()?));
    let failures: Vec<_> = results.iter().filter_map(failure).collect();
    let (reason, message) = match results.iter().find(|(_, run)| run.success.is_none()) {
        _ if !failures.is_empty() => ("BackupFailed", failures.join(". ")),
        Some((name, _)) => ("NotYet", format!("{name} has not run yet")),
        None => (BACKED_UP, String::new()),
    };
    (!results.is_empty()).then(|| condition(BACKED_UP, reason == BACKED_UP, reason, message))
}

pub struct Backups {
    monitor: StoredMonitor,
    data_dir: PathBuf,
    progress: watch::Receiver<Option<Progress>>,
    pub results: watch::Sender<Results>,
    events: EventQueue,
    turn: tokio::sync::Mutex<()>,
}

impl Backups {
    pub fn new(
        monitor: StoredMonitor,
        data_dir: PathBuf,
        progress: watch::Receiver<Option<Progress>>,
        events: EventQueue,
    ) -> Arc<Self> {
        let times = monitor.status.last_backup_times.iter();
        let earlier =
            times.map(|(name, time)| (name.clone(), LastRun { success: Some(time.0), failure: None }));
        let results = watch::Sender::new(earlier.collect());
        Arc::new(Self { monitor, data_dir, progress, results, events, turn: tokio::sync::Mutex::default() })
    }

    /// Starts, restarts and stops schedules as the spec changes, until the recording has `stopped`.
    pub async fn follow(
        self: Arc<Self>,
        mut settings: watch::Receiver<Settings>,
        stopped: impl Future<Output = ()>,
    ) {
        let mut running = Vec::new();
        let created = self.monitor.metadata.creation_timestamp.as_ref();
        let mut since = created.map_or_else(Timestamp::now, |time| time.0);
        let mut stopped = pin!(stopped);
        loop {
            let wanted = settings.borrow_and_update().backups.clone();
            self.align(&mut running, wanted, since);
            tokio::select! {
                Ok(()) = settings.changed() => since = Timestamp::now(),
                () = &mut stopped => break,
            }
        }
        // One last run of each schedule, in place of any that is under way, since that would lack the end.
        let last_runs = running.iter().map(|(schedule, task)| {
            task.abort();
            self.run(schedule)
        });
        if tokio::time::timeout(LAST_BACKUP_TIMEOUT, join_all(last_runs)).await.is_err() {
            tracing::warn!("the last backup did not finish in time");
        }
        if !running.is_empty() {
            self.events.flush().await;
        }
    }

    /// Starts and stops tasks to match the spec. A new schedule runs at once if it missed a firing after `since`.
    fn align(self: &Arc<Self>, running: &mut Vec<Task>, wanted: Vec<Schedule>, since: Timestamp) {
        for (_, task) in running.extract_if(.., |(schedule, _)| !wanted.contains(schedule)) {
            task.abort();
        }
        self.results.send_replace(wanted.iter().map(|it| (it.name.clone(), self.last_run(it))).collect());
        for schedule in wanted {
            if !running.iter().any(|(running, _)| *running == schedule) {
                running.push((schedule.clone(), tokio::spawn(Arc::clone(self).repeat(schedule, since))));
            }
        }
    }

    async fn repeat(self: Arc<Self>, schedule: Schedule, since: Timestamp) {
        let (last, mut progress) = (self.last_run(&schedule), self.progress.clone());
        let is_finished =
            |progress: &Option<Progress>| progress.as_ref().is_some_and(|now| now.finish.is_some());
        // A missed firing is in the past, so it runs at once. So does a schedule that was changed after it failed.
        let mut next =
            last.failure.map(|_| since).or(schedule.cron.next_after(last.success.unwrap_or(since)));
        let (mut was_finished, mut backoff) = (false, Backoff::default());
        if progress.wait_for(Option::is_some).await.is_err() {
            return;
        }
        loop {
            tokio::select! {
                () = alarm::until(next.unwrap_or_default()), if next.is_some() => {}
                // The end of the recording is backed up without waiting for a firing.
                true = async { progress.wait_for(|now| is_finished(now) != was_finished).await.is_ok() } => {}
                else => return,
            }
            was_finished = is_finished(&progress.borrow());
            let succeeded = self.run(&schedule).await;
            let now = Timestamp::now();
            next = schedule.cron.next_after(now);
            if succeeded {
                backoff.reset();
            } else {
                next = next.into_iter().chain(now.checked_add(backoff.next_wait(RETRY_CEILING)).ok()).min();
            }
        }
    }

    fn last_run(&self, schedule: &Schedule) -> LastRun {
        self.results.borrow().get(&schedule.name).cloned().unwrap_or_default()
    }

    async fn run(&self, schedule: &Schedule) -> bool {
        let (name, before, now) =
            (&schedule.name, self.last_run(schedule), whole_seconds(Timestamp::now()).0);
        let warn = |message: String| {
            tracing::warn!("{message}");
            self.events.publish(NewEvent::warning("BackupFailed", message, format!("{:?}", before.success)));
        };
        let after = match self.attempt(schedule, now).await {
            Ok((url, outcome)) => {
                if let Some(damage) = outcome.damage {
                    warn(format!("Backup {name} is made again, because {damage}"));
                }
                if outcome.is_new {
                    let message = format!("Backup {name} holds {} rows at {url}", outcome.manifest.rows());
                    tracing::info!("{message}");
                    self.events.publish(NewEvent::normal("BackupSucceeded", message, ""));
                }
                let failure = outcome
                    .unpruned
                    .map(|error| format!("it is stored, but older ones cannot be removed: {error}"));
                LastRun { success: Some(now), failure }
            }
            Err(error) => LastRun { success: before.success, failure: Some(error.to_string()) },
        };
        if let Some(failure) = after.failure.as_ref().filter(|_| after.failure != before.failure) {
            warn(format!("Backup {name}: {failure}"));
        }
        let succeeded = after.failure.is_none();
        self.results.send_modify(|all| drop(all.insert(name.clone(), after)));
        succeeded
    }

    async fn attempt(&self, schedule: &Schedule, now: Timestamp) -> Result<(String, Outcome), Error> {
        // While the volume cannot be read, the status keeps an ID that the files may not have. Under that ID an
        // empty backup would prune the good ones.
        let on_disk = |now: &Progress| {
            now.recording_id.clone().filter(|_| now.recording_id == now.summary.recording_id)
        };
        let recording_id = self.progress.borrow().as_ref().and_then(on_disk);
        let recording_id =
            recording_id.ok_or_else(|| std::io::Error::other("the volume holds no recording"))?;
        let mount = Path::new(SECRETS_DIR).join(&schedule.secret);
        if !mount.exists() {
            let problem = format!("this pod does not mount the Secret {}", schedule.secret);
            return Err(Error::Access(problem + "; see the condition UpToDate"));
        }
        let bucket = Bucket::with_secret(&schedule.url.bucket, &mount, &schedule.secret)?;
        let (namespace, monitor) = (self.monitor.namespace().to_owned(), self.monitor.name().to_owned());
        let identity = Identity { namespace, monitor, recording_id, schedule: schedule.name.clone() };
        // One at a time, so that sixteen schedules need no more memory than one.
        let _turn = self.turn.lock().await;
        let snapshot = Snapshot::take(&self.data_dir)?;
        let outcome =
            back_up(&bucket, &schedule.url.prefix, &identity, snapshot, schedule.retention, now).await?;
        Ok((bucket.url(&outcome.backup.folder), outcome))
    }
}
