//! The collector's part of its monitor's status: a change of state at once, usage at most once a minute.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, Client, Resource};
use podmonitor_api::conditions::{self, FINISHED, KERNEL_READINGS, RECORDING, condition, whole_seconds};
use podmonitor_api::{OomKill, PodMonitorStatus, State, StoredMonitor, Usage, names};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Backoff, LogOnce, apply_status, explain, jitter};
use podmonitor_collector::Progress;
use podmonitor_collector::kernel::KernelState;
use podmonitor_recording::Event;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::backups::{self, Results};
use crate::events::EventQueue;

const USAGE_EVERY: Duration = Duration::from_mins(1);
const RETRY_CEILING: Duration = Duration::from_secs(10);

pub fn spawn(
    client: &Client,
    monitor: &StoredMonitor,
    pod_uid: &str,
    mut progress: watch::Receiver<Option<Progress>>,
    mut backups: watch::Receiver<Results>,
    events: EventQueue,
) {
    let api = Api::<StoredMonitor>::default_namespaced(client.clone());
    let (about, mut written) = (monitor.object_ref(&()), monitor.status.clone());
    let instance = format!("{pod_uid}/{:08x}", fastrand::u32(..));
    tokio::spawn(async move {
        let (mut usage_due, mut backoff, mut warning) =
            (Instant::now(), Backoff::default(), LogOnce::default());
        loop {
            tokio::select! {
                Ok(()) = progress.changed() => {}
                Ok(()) = backups.changed() => {}
                else => return,
            }
            let status = match &*progress.borrow() {
                Some(now) if now.standing.state != State::Starting => {
                    of(now, &backups.borrow(), &written, &instance)
                }
                _ => continue,
            };
            if status == written || (!is_urgent(&written, &status) && Instant::now() < usage_due) {
                continue;
            }
            if let Some(lost) =
                written.recording_id.as_ref().filter(|id| status.recording_id.as_ref() != Some(id))
            {
                let message = format!(
                    "Recording {lost} is no longer on the volume, so a new one begins; only a claim outlives a collector"
                );
                events.publish(NewEvent::warning("RecordingLost", message, ""));
            }
            let error = apply_status(&api, names::COLLECTOR, &about, &status).await.err();
            warning.update(error.as_ref().map(|it| format!("cannot write the status: {}", explain(it))));
            if error.is_none() {
                // Jitter, so that collectors which started together do not write together.
                (written, usage_due) = (status, Instant::now() + jitter(USAGE_EVERY, 100, 125));
                backoff.reset();
            } else {
                sleep(backoff.next_wait(RETRY_CEILING)).await;
                progress.mark_changed();
            }
        }
    });
}

fn is_urgent(old: &PodMonitorStatus, new: &PodMonitorStatus) -> bool {
    *new != PodMonitorStatus { usage: new.usage.clone(), samples: new.samples, ..old.clone() }
}

fn of(
    progress: &Progress,
    backups: &Results,
    written: &PodMonitorStatus,
    instance: &str,
) -> PodMonitorStatus {
    let (summary, standing) = (&progress.summary, &progress.standing);
    let count = |count: u64| Some(i64::try_from(count).unwrap_or(i64::MAX));
    let finish = progress.finish.map_or("InProgress".to_owned(), |finish| finish.to_string());
    let mut conditions = vec![
        condition(RECORDING, standing.state == State::Recording, standing.state, &standing.message),
        condition(FINISHED, progress.finish.is_some(), finish, ""),
    ];
    if let Some((state, message)) = &progress.kernel {
        conditions.push(condition(KERNEL_READINGS, *state == KernelState::Streaming, state, message));
    }
    conditions.extend(backups::backed_up(backups));
    conditions::date(&mut conditions, &written.conditions, None, Timestamp::now());
    let backup_times =
        backups.iter().filter_map(|(name, run)| Some((name.clone(), whole_seconds(run.success?))));
    PodMonitorStatus {
        usage: summary.last_sample.as_ref().map(|last| Usage {
            cpu: last.cpu().to_string(),
            memory: last.memory().to_string(),
            peak_memory: summary.peak_memory.to_string(),
            sample_time: whole_seconds(last.time),
        }),
        recording_id: progress.recording_id.clone(),
        start_time: progress.start_time.map(whole_seconds),
        samples: count(summary.samples),
        restarts: count(summary.restarts()),
        oom_kills: count(summary.oom_kills),
        last_oom_kill: summary.last_oom_kill.as_ref().and_then(oom_kill),
        collector_instance: Some(instance.to_owned()),
        last_backup_times: backup_times.collect(),
        conditions,
        ..PodMonitorStatus::default()
    }
}

fn oom_kill(event: &Event) -> Option<OomKill> {
    let memory_limit = event.termination()?.memory_limit_bytes.map(|limit| limit.to_string());
    Some(OomKill { time: whole_seconds(event.time), container: event.container.clone()?, memory_limit })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_can_wait_and_an_oom_kill_cannot() {
        let old = PodMonitorStatus::default();
        assert!(!is_urgent(&old, &PodMonitorStatus { samples: Some(9), ..old.clone() }));
        assert!(is_urgent(&old, &PodMonitorStatus { oom_kills: Some(1), ..old.clone() }));
    }
}
