//! The collector's part of its monitor's status: a change of state at once, usage at most once a minute.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, Client};
use podmonitor_api::conditions::{DesiredCondition, FINISHED, KERNEL_READINGS, RECORDING, whole_seconds};
use podmonitor_api::{OomKill, PodMonitorStatus, State, StoredMonitor, Usage, names};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Backoff, LogOnce, apply_status, explain, jitter};
use podmonitor_collector::Progress;
use podmonitor_collector::kernel::KernelState;
use podmonitor_collector::recorder::{FinishReason, SavedStatus};
use podmonitor_recording::{Event, EventKind};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::backups::Results;
use crate::events::EventQueue;
use crate::monitor::Monitor;

const USAGE_EVERY: Duration = Duration::from_mins(1);
const RETRY_CEILING: Duration = Duration::from_secs(10);

pub fn saved(status: &PodMonitorStatus) -> SavedStatus {
    let reason = status.condition(FINISHED).map(|finished| finished.reason.as_str());
    let finishes = [FinishReason::PodSucceeded, FinishReason::PodFailed, FinishReason::DurationReached];
    SavedStatus {
        recording_id: status.recording_id.clone(),
        start_time: status.start_time.as_ref().map(|time| time.0),
        finish: finishes.into_iter().find(|finish| reason == Some(&format!("{finish:?}"))),
    }
}

pub fn spawn(
    client: &Client,
    monitor: &Monitor,
    pod_uid: &str,
    mut progress: watch::Receiver<Option<Progress>>,
    mut backups: watch::Receiver<Results>,
    events: EventQueue,
) {
    let api = Api::<StoredMonitor>::default_namespaced(client.clone());
    let (about, mut written) = (monitor.reference.clone(), monitor.status.clone());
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
            let known = |latest: &&Progress| latest.standing.state != State::Starting;
            let status = progress
                .borrow()
                .as_ref()
                .filter(known)
                .map(|latest| of(latest, &backups.borrow(), &written, &instance));
            let is_due = |new: &PodMonitorStatus| {
                is_urgent(&written, new) || (*new != written && Instant::now() >= usage_due)
            };
            let Some(status) = status.filter(is_due) else { continue };
            if let Some(lost) =
                written.recording_id.as_ref().filter(|_| written.recording_id != status.recording_id)
            {
                let message = format!(
                    "Recording {lost} is no longer on the volume, so a new one begins; only a claim outlives a collector"
                );
                events.publish(NewEvent::warning("RecordingLost", message, ""));
            }
            let outcome = apply_status(&api, names::COLLECTOR, &about, &status).await;
            warning.update(
                outcome.as_ref().err().map(|error| format!("cannot write the status: {}", explain(error))),
            );
            if outcome.is_ok() {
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
    let finish = progress.finish.map_or("InProgress".to_owned(), |finish| format!("{finish:?}"));
    let conditions = [
        DesiredCondition::new(
            RECORDING,
            standing.state == State::Recording,
            standing.state,
            &standing.message,
        ),
        DesiredCondition::new(FINISHED, progress.finish.is_some(), finish, ""),
    ];
    let kernel = progress.kernel.as_ref().map(|kernel| {
        let (holds, reason) = (kernel.state == KernelState::Streaming, format!("{:?}", kernel.state));
        DesiredCondition::new(KERNEL_READINGS, holds, reason, &kernel.message)
    });
    let dated = |condition: DesiredCondition| condition.dated(&written.conditions, None, Timestamp::now());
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
        last_backup_times: backups
            .0
            .iter()
            .filter_map(|(name, run)| Some((name.clone(), whole_seconds(run.success?))))
            .collect(),
        conditions: conditions.into_iter().chain(kernel).chain(backups.condition()).map(dated).collect(),
        ..PodMonitorStatus::default()
    }
}

fn oom_kill(event: &Event) -> Option<OomKill> {
    let EventKind::ContainerTerminated(end) = &event.kind else { return None };
    let memory_limit = end.memory_limit_bytes.map(|limit| limit.to_string());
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
