//! Follows the recorded pod: its start, its end, its deletion, and the next pod of its name.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_client::pod::{Pod, describe};
use podmonitor_client::watch::{Seen, WatchFailure};
use podmonitor_recording::GapReason::{Forbidden, MetricsUnavailable};
use podmonitor_recording::event::PodEnd;
use podmonitor_recording::{EventKind, Record};

use super::input::FinishReason;
use super::pod_events;
use super::records::RecordBuffer;
use super::sampler::Sampler;

#[derive(Debug, Default)]
pub struct TargetState {
    pub pod: Option<Pod>,
    /// The watch has answered, so a pod that is not here does not exist.
    pub is_known: bool,
    /// While there is no pod, one with a similar name.
    pub suggestion: Option<String>,
    /// It stays after the pod is deleted, until another pod takes the name.
    pub finish: Option<FinishReason>,
    pub watch_failure: Option<WatchFailure>,
}

impl TargetState {
    pub fn update(&mut self, seen: Seen<Pod>, sampler: &mut Sampler) {
        self.pod = match seen {
            Seen::Failed(failure) => {
                // Until the pod is known there are no polls, so this failure is the cause of any gap.
                if !self.is_known {
                    let cause = if failure.is_forbidden() { Forbidden } else { MetricsUnavailable };
                    sampler.gaps.count_time(cause, sampler.clock.now);
                }
                self.watch_failure = Some(failure);
                return;
            }
            Seen::Present(pod) => {
                self.record_pod(&pod, sampler);
                Some(pod)
            }
            Seen::Deleted(pod) => {
                self.record_pod(&pod, sampler);
                record_deletion(Some(describe::end(&pod)), sampler.clock.node_time(), sampler);
                None
            }
            Seen::Absent => {
                record_deletion(None, sampler.clock.node_time(), sampler);
                None
            }
        };
        self.is_known = true;
        self.watch_failure = None;
    }

    fn record_pod(&mut self, pod: &Pod, sampler: &mut Sampler) {
        let now = sampler.clock.now;
        self.suggestion = None;
        let was_running = self.pod.as_ref().is_some_and(|old| old.uid() == pod.uid() && old.is_running());
        if !was_running && self.is_known {
            sampler.polls.restart(Duration::ZERO);
            sampler.gaps.skip_time(now);
        }
        // A pod that is being deleted also ends, but then the monitor waits for the next pod of its name.
        self.finish = match pod.status.phase.as_str() {
            _ if pod.metadata.deletion_timestamp.is_some() => self.finish,
            "Succeeded" => Some(FinishReason::PodSucceeded),
            "Failed" => Some(FinishReason::PodFailed),
            _ => None,
        };
        if sampler.records.summary.pacing.expired {
            return;
        }
        let (identity, start, node_time) =
            (describe::identity(pod), pod.status.start_time, sampler.clock.node_time());
        if sampler.records.summary.pod.as_ref().is_none_or(|known| known.identity.uid != identity.uid) {
            record_deletion(None, start.unwrap_or(node_time), sampler);
            if start.is_none() && !pod.has_ended() {
                return;
            }
            sampler.records.event(start.unwrap_or(now.wall), None, EventKind::PodStarted(identity));
            sampler.gaps.is_continuous = false;
            sampler.polls.restart(Duration::ZERO);
        }
        pod_events::record_changes(&mut sampler.records, pod, now.wall);
        // The metrics API forgets a pod as it ends, and the sample from just before is the one that people look for.
        let mut events = sampler.records.pending.iter().filter_map(Record::event);
        if pod.metadata.deletion_timestamp.is_some() || events.any(|event| event.termination().is_some()) {
            sampler.polls.poll_now();
        }
        if pod.has_ended() && sampler.records.summary.pod.as_ref().is_some_and(|known| !known.finished) {
            let time = describe::end_time(pod);
            sampler.stop_expecting_samples(time.unwrap_or(node_time));
            sampler.records.event(time.unwrap_or(now.wall), None, EventKind::PodFinished(describe::end(pod)));
        }
    }
}

/// Records that the last recorded pod was gone by `gone_by`. `end` is known if the watch saw the deletion.
fn record_deletion(end: Option<PodEnd>, gone_by: Timestamp, sampler: &mut Sampler) {
    let RecordBuffer { summary, target, .. } = &sampler.records;
    let known =
        summary.pod.as_ref().filter(|pod| !pod.deleted && pod.target == *target && !summary.pacing.expired);
    if let Some(identity) = known.map(|pod| pod.identity.clone()) {
        sampler.stop_expecting_samples(gone_by);
        sampler.record_now(EventKind::PodDeleted(PodEnd { identity, ..end.unwrap_or_default() }));
    }
}
