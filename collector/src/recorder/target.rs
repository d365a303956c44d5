//! What news of the pod adds to the recording: its start, its end, its deletion, and the next pod of its name.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_client::watch::Seen;
use podmonitor_recording::event::PodEnd;
use podmonitor_recording::{Event, EventKind, GapReason, Record};

use super::{Finish, Ledger, Now, Recorder, lifecycle};
use crate::pod::Pod;

#[derive(Debug, Default)]
pub enum Sighting {
    #[default]
    NotYet,
    Absent {
        suggestion: Option<String>,
    },
    Present(Box<Pod>),
}

impl Recorder {
    pub(super) fn see(&mut self, seen: Seen<Box<Pod>>, now: Now) {
        self.watch_failure = None;
        match seen {
            Seen::Failed(failure) => {
                // Without the pod there are no polls to take the blame.
                if matches!(self.pod, Sighting::NotYet) {
                    let reason = if failure.is_forbidden() {
                        GapReason::Forbidden
                    } else {
                        GapReason::MetricsUnavailable
                    };
                    self.accuse(reason, now);
                }
                self.watch_failure = Some(failure);
            }
            Seen::Present(pod) => {
                self.follow(&pod, now);
                self.pod = Sighting::Present(pod);
            }
            Seen::Deleted(pod) => {
                self.follow(&pod, now);
                self.note_deletion(Some(lifecycle::end(&pod)), self.source_time(now), now);
                self.pod = Sighting::Absent { suggestion: None };
            }
            Seen::Absent => {
                self.note_deletion(None, self.source_time(now), now);
                if !matches!(self.pod, Sighting::Absent { .. }) {
                    self.pod = Sighting::Absent { suggestion: None };
                }
            }
        }
    }

    fn follow(&mut self, pod: &Pod, now: Now) {
        let identity = lifecycle::identity(pod);
        if !matches!(&self.pod, Sighting::Present(old) if old.uid() == pod.uid() && old.is_running())
            && !matches!(self.pod, Sighting::NotYet)
        {
            self.cadence.start_over(Duration::ZERO);
            self.last_answer = now.mono;
        }
        // A pod that is being deleted ends too, but then its successor is what the monitor waits for.
        self.pod_finish = match pod.status.phase.as_str() {
            _ if pod.metadata.deletion_timestamp.is_some() => self.pod_finish,
            "Succeeded" => Some(Finish::PodSucceeded),
            "Failed" => Some(Finish::PodFailed),
            _ => None,
        };
        if self.ledger.summary.pacing.expired {
            return;
        }
        if self.ledger.summary.pod.as_ref().is_none_or(|known| known.identity.uid != identity.uid) {
            self.note_deletion(None, pod.status.start_time.unwrap_or(self.source_time(now)), now);
            if pod.status.start_time.is_none() && !pod.has_ended() {
                return;
            }
            self.ledger.event(
                pod.status.start_time.unwrap_or(now.wall),
                None,
                EventKind::PodStarted(identity),
            );
            self.continuous = false;
            self.cadence.start_over(Duration::ZERO);
        }
        lifecycle::catch_up(&mut self.ledger, pod, now.wall);
        // The API forgets a pod as it ends, and the sample from just before is the one that people look for.
        let is_exit = |record: &Record| {
            matches!(record, Record::Event(Event { kind: EventKind::ContainerTerminated(_), .. }))
        };
        if pod.metadata.deletion_timestamp.is_some() || self.ledger.pending.iter().any(is_exit) {
            self.cadence.hurry();
        }
        if pod.has_ended() && self.ledger.summary.pod.as_ref().is_some_and(|known| !known.finished) {
            let time = lifecycle::end_time(pod);
            self.close_hole(time.unwrap_or(self.source_time(now)), now);
            self.ledger.event(time.unwrap_or(now.wall), None, EventKind::PodFinished(lifecycle::end(pod)));
        }
    }

    /// The recorded pod is gone, and was by `latest`. `end` is known if the watch saw it go.
    fn note_deletion(&mut self, end: Option<PodEnd>, latest: Timestamp, now: Now) {
        let Ledger { summary, target, .. } = &self.ledger;
        let known = summary
            .pod
            .as_ref()
            .filter(|pod| !pod.deleted && pod.target == *target && !summary.pacing.expired);
        if let Some(identity) = known.map(|pod| pod.identity.clone()) {
            self.close_hole(latest, now);
            self.ledger.event(
                now.wall,
                None,
                EventKind::PodDeleted(PodEnd { identity, ..end.unwrap_or_default() }),
            );
        }
    }
}
