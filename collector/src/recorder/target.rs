//! Follows the recorded pod: its start, its end, its deletion, and the next pod of its name.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_client::watch::{Seen, WatchFailure};
use podmonitor_recording::event::PodEnd;
use podmonitor_recording::{Event, EventKind, GapReason, Record};

use super::input::{FinishReason, Now};
use super::pod_events;
use super::records::RecordBuffer;
use super::sampler::Sampler;
use podmonitor_client::pod::{Pod, describe};

#[derive(Debug)]
pub enum PodState {
    /// The watch has not answered yet.
    Unknown,
    /// `suggestion` is a pod with a similar name.
    Absent {
        suggestion: Option<String>,
    },
    Present(Box<Pod>),
}

impl PodState {
    pub fn present(&self) -> Option<&Pod> {
        if let Self::Present(pod) = self { Some(pod) } else { None }
    }

    pub fn is_running(&self) -> bool {
        self.present().is_some_and(Pod::is_running)
    }
}

#[derive(Debug)]
pub struct TargetState {
    pub pod: PodState,
    /// It stays after the pod is deleted, until another pod takes the name.
    pub finish: Option<FinishReason>,
    pub watch_failure: Option<WatchFailure>,
}

impl TargetState {
    pub fn new(saved: Option<FinishReason>) -> Self {
        let finish = saved.filter(|finish| *finish != FinishReason::DurationReached);
        Self { pod: PodState::Unknown, finish, watch_failure: None }
    }

    pub fn suggest(&mut self, name: Option<String>) {
        if let PodState::Absent { suggestion } = &mut self.pod {
            *suggestion = name;
        }
    }

    pub fn update(
        &mut self,
        seen: Seen<Box<Pod>>,
        sampler: &mut Sampler,
        records: &mut RecordBuffer,
        now: Now,
    ) {
        self.watch_failure = None;
        match seen {
            Seen::Failed(failure) => {
                // Until the pod is known there are no polls, so this failure is the cause of any gap.
                if matches!(self.pod, PodState::Unknown) {
                    let cause = if failure.is_forbidden() {
                        GapReason::Forbidden
                    } else {
                        GapReason::MetricsUnavailable
                    };
                    sampler.gaps.count_time(cause, now);
                }
                self.watch_failure = Some(failure);
            }
            Seen::Present(pod) => {
                self.record_pod(&pod, sampler, records, now);
                self.pod = PodState::Present(pod);
            }
            Seen::Deleted(pod) => {
                self.record_pod(&pod, sampler, records, now);
                record_deletion(
                    Some(describe::end(&pod)),
                    sampler.clock.node_time(now),
                    sampler,
                    records,
                    now,
                );
                self.pod = PodState::Absent { suggestion: None };
            }
            Seen::Absent => {
                record_deletion(None, sampler.clock.node_time(now), sampler, records, now);
                if !matches!(self.pod, PodState::Absent { .. }) {
                    self.pod = PodState::Absent { suggestion: None };
                }
            }
        }
    }

    fn record_pod(&mut self, pod: &Pod, sampler: &mut Sampler, records: &mut RecordBuffer, now: Now) {
        let was_running = self.pod.present().is_some_and(|old| old.uid() == pod.uid() && old.is_running());
        if !was_running && !matches!(self.pod, PodState::Unknown) {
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
        if records.summary.pacing.expired {
            return;
        }
        let (identity, start, node_time) =
            (describe::identity(pod), pod.status.start_time, sampler.clock.node_time(now));
        if records.summary.pod.as_ref().is_none_or(|known| known.identity.uid != identity.uid) {
            record_deletion(None, start.unwrap_or(node_time), sampler, records, now);
            if start.is_none() && !pod.has_ended() {
                return;
            }
            records.event(start.unwrap_or(now.wall), None, EventKind::PodStarted(identity));
            sampler.gaps.is_continuous = false;
            sampler.polls.restart(Duration::ZERO);
        }
        pod_events::record_changes(records, pod, now.wall);
        // The metrics API forgets a pod as it ends, and the sample from just before is the one that people look for.
        let is_exit = |record: &Record| {
            matches!(record, Record::Event(Event { kind: EventKind::ContainerTerminated(_), .. }))
        };
        if pod.metadata.deletion_timestamp.is_some() || records.pending.iter().any(is_exit) {
            sampler.polls.poll_now();
        }
        if pod.has_ended() && records.summary.pod.as_ref().is_some_and(|known| !known.finished) {
            let time = describe::end_time(pod);
            sampler.stop_expecting_samples(time.unwrap_or(node_time), records, now);
            records.event(time.unwrap_or(now.wall), None, EventKind::PodFinished(describe::end(pod)));
        }
    }
}

/// Records that the last recorded pod was gone by `gone_by`. `end` is known if the watch saw the deletion.
fn record_deletion(
    end: Option<PodEnd>,
    gone_by: Timestamp,
    sampler: &mut Sampler,
    records: &mut RecordBuffer,
    now: Now,
) {
    let RecordBuffer { summary, target, .. } = records;
    let known =
        summary.pod.as_ref().filter(|pod| !pod.deleted && pod.target == *target && !summary.pacing.expired);
    if let Some(identity) = known.map(|pod| pod.identity.clone()) {
        sampler.stop_expecting_samples(gone_by, records, now);
        records.event(now.wall, None, EventKind::PodDeleted(PodEnd { identity, ..end.unwrap_or_default() }));
    }
}
