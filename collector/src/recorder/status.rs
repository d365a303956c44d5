//! The state that a collector reports, with a message that says what to do.

use std::fmt::Write;
use std::time::Duration;

use podmonitor_api::settings::Pace;
use podmonitor_api::{State, duration};
use podmonitor_recording::text::printable;

use super::input::FinishReason;
use super::records::RecordBuffer;
use super::sampler::Sampler;
use super::target::{PodState, TargetState};
use crate::metrics::{Failure, FailureKind};
use podmonitor_client::pod::Pod;

/// A single failed poll is not worth a change of state.
const FAILURES_SHOWN: u32 = 2;
/// About four periods. A container's restart alone costs the whole pod a scrape or two.
const EMPTY_POLLS_SHOWN: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectorStatus {
    pub state: State,
    pub message: String,
}

/// What the status is drawn from.
pub(super) struct Situation<'a> {
    pub records: &'a RecordBuffer,
    pub target: &'a TargetState,
    pub sampler: &'a Sampler,
    pub finish: Option<FinishReason>,
}

impl Situation<'_> {
    pub fn status(&self) -> CollectorStatus {
        let name = &self.records.target.pod;
        let (state, message) = match (self.finish, &self.target.watch_failure, &self.target.pod) {
            (Some(finish), ..) => (State::Finished, self.finish_message(finish)),
            _ if self.sampler.settings.suspend => {
                (State::Suspended, "set spec.suspend to false to resume".to_owned())
            }
            (_, Some(failure), _) if failure.is_forbidden() => {
                (State::Forbidden, forbidden(&failure.message))
            }
            (_, Some(failure), PodState::Unknown) => (
                State::MetricsUnavailable,
                format!("cannot read pod {name}, and will keep trying: {}", failure.message),
            ),
            (.., PodState::Unknown) => (State::Starting, format!("looking for pod {name}")),
            (.., PodState::Absent { suggestion: Some(other) }) => {
                (State::WaitingForPod, format!("no pod {name}; did you mean {other}?"))
            }
            (.., PodState::Absent { suggestion: None }) => (
                State::WaitingForPod,
                format!(
                    "no pod {name} in {}; recording starts when there is one",
                    self.records.target.namespace
                ),
            ),
            (.., PodState::Present(pod)) if pod.has_ended() => (
                State::WaitingForPod,
                format!("pod {name} is being deleted; the next pod of that name is recorded"),
            ),
            (.., PodState::Present(pod)) if !pod.is_running() => (
                State::WaitingForPod,
                format!("pod {name} is Pending; the metrics API shows only running pods"),
            ),
            (.., PodState::Present(pod)) => self.while_polling(pod),
        };
        CollectorStatus { state, message }
    }

    fn finish_message(&self, finish: FinishReason) -> String {
        let name = &self.records.target.pod;
        let outcome = match finish {
            FinishReason::PodSucceeded => format!("pod {name} succeeded"),
            FinishReason::PodFailed => format!("pod {name} failed"),
            FinishReason::DurationReached => "spec.duration is over".to_owned(),
        };
        match self.sampler.clock.start_time {
            Some(_) => format!("{outcome}; the recording stays until the monitor is deleted"),
            None if self.records.summary.samples > 0 => outcome,
            None => format!(
                "{outcome} before the metrics API had a sample of it; events.log has its starts and exits"
            ),
        }
    }

    fn while_polling(&self, pod: &Pod) -> (State, String) {
        let Sampler { settings, polls, gaps, .. } = self.sampler;
        let name = &self.records.target.pod;
        if pod.node_silent_since().is_some() && polls.empty_polls + polls.failures() > 0 {
            let node = printable(&pod.spec.node_name);
            return (
                State::WaitingForMetrics,
                format!("the node of pod {name} does not respond; see `kubectl describe node {node}`"),
            );
        }
        if let Some(failure) = polls.failure.as_ref().filter(|_| polls.failures() >= FAILURES_SHOWN) {
            return (failure.kind.state(), failure_message(failure));
        }
        let (state, mut message) = match (
            &settings.pace,
            gaps.is_continuous,
            polls.empty_polls < EMPTY_POLLS_SHOWN,
        ) {
            (_, true, true) => (State::Recording, format!("recording pod {name}")),
            (_, true, false) => (
                State::WaitingForMetrics,
                format!(
                    "the metrics API has no new sample of pod {name}; see whether its containers are running"
                ),
            ),
            (Pace::Schedule(cron), false, _) => (
                State::WaitingForMetrics,
                format!("the first sample is taken when \"{}\" fires", cron.as_str()),
            ),
            (_, false, _) => {
                (State::WaitingForMetrics, "the first sample takes one or two scrapes".to_owned())
            }
        };
        if let Some(unknown) = settings.containers.iter().find(|wanted| pod.container(wanted).is_none()) {
            let declared: Vec<_> = pod.containers().map(|(container, _)| container.name.as_str()).collect();
            let _ = write!(message, "; the pod has no container {unknown}, only {}", declared.join(", "));
        }
        let period = round_period(polls.usual_period());
        if let Pace::Interval(interval) = settings.pace
            && polls.is_periodic()
            && interval < period
        {
            let [period, interval] = [period, interval].map(duration::format);
            let _ = write!(
                message,
                "; the API publishes every {period}, so interval {interval} gives nothing more"
            );
        }
        (state, message)
    }
}

/// Windows wobble around the period, and the message must not wobble with them.
fn round_period(period: Duration) -> Duration {
    let step = match period.as_secs() {
        0..8 => 1,
        8..20 => 5,
        _ => 15,
    };
    Duration::from_secs((period + Duration::from_secs(step) / 2).as_secs() / step * step)
}

fn failure_message(failure: &Failure) -> String {
    match failure.kind {
        FailureKind::NotInstalled => {
            "this cluster has no metrics API; install metrics-server, and recording starts by itself"
                .to_owned()
        }
        FailureKind::Unavailable => format!(
            "the metrics API fails ({}); see `kubectl get apiservices | grep metrics.k8s.io`",
            failure.detail
        ),
        FailureKind::Forbidden => forbidden(&failure.detail),
    }
}

fn forbidden(detail: &str) -> String {
    format!(
        "{detail}; the collector needs the ClusterRole podmonitor-collector, which may read pods and their metrics"
    )
}
