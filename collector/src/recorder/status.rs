//! The recorder's state as people see it, with a message that says what to do.

use std::fmt::Write;
use std::time::Duration;

use podmonitor_api::settings::Pace;
use podmonitor_api::{State, duration};

use super::sighting::Sighting;
use super::{Finish, Recorder};
use crate::pod::Pod;
use crate::reply::{Failure, FailureKind};

/// One failed poll is a blip.
const FAILURES_SHOWN: u32 = 2;
/// About four periods. A container's restart alone costs the whole pod a scrape or two.
const FRUITLESS_SHOWN: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub state: State,
    pub message: String,
}

impl Recorder {
    pub fn standing(&self) -> Standing {
        let name = &self.ledger.target.pod;
        let (state, message) = match (self.finish(), &self.watch_failure, &self.pod) {
            (Some(finish), ..) => (State::Finished, self.finish_message(finish)),
            _ if self.settings.suspend => (State::Suspended, "set spec.suspend to false to go on".to_owned()),
            (_, Some(failure), _) if failure.is_forbidden() => {
                (State::Forbidden, forbidden(&failure.message))
            }
            (_, Some(failure), Sighting::NotYet) => (
                State::MetricsUnavailable,
                format!("cannot read pod {name}, and will keep trying: {}", failure.message),
            ),
            (.., Sighting::NotYet) => (State::Starting, format!("looking for pod {name}")),
            (.., Sighting::Absent { suggestion: Some(other) }) => {
                (State::WaitingForPod, format!("no pod {name}; did you mean {other}?"))
            }
            (.., Sighting::Absent { suggestion: None }) => (
                State::WaitingForPod,
                format!(
                    "no pod {name} in {}; recording starts when there is one",
                    self.ledger.target.namespace
                ),
            ),
            (.., Sighting::Present(pod)) if pod.has_ended() => (
                State::WaitingForPod,
                format!("pod {name} is being deleted; the next pod of that name is recorded"),
            ),
            (.., Sighting::Present(pod)) if !pod.is_running() => (
                State::WaitingForPod,
                format!("pod {name} is Pending; the metrics API shows only running pods"),
            ),
            (.., Sighting::Present(pod)) => self.while_polling(pod),
        };
        Standing { state, message }
    }

    fn finish_message(&self, finish: Finish) -> String {
        let name = &self.ledger.target.pod;
        let outcome = match finish {
            Finish::PodSucceeded => format!("pod {name} succeeded"),
            Finish::PodFailed => format!("pod {name} failed"),
            Finish::DurationReached => "spec.duration is over".to_owned(),
        };
        match self.start_time {
            Some(_) => format!("{outcome}; the recording stays until the monitor is deleted"),
            None if self.ledger.summary.samples > 0 => outcome,
            None => format!(
                "{outcome} before the metrics API had a sample of it; events.log has its starts and exits"
            ),
        }
    }

    fn while_polling(&self, pod: &Pod) -> (State, String) {
        if let Some(failure) =
            self.poll_failure.as_ref().filter(|_| self.cadence.failures() >= FAILURES_SHOWN)
        {
            return (failure.kind.state(), failure_message(failure));
        }
        let name = &self.ledger.target.pod;
        let (state, mut message) = match (
            &self.settings.pace,
            self.continuous,
            self.cadence.fruitless < FRUITLESS_SHOWN,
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
        if let Some(unknown) = self.settings.containers.iter().find(|wanted| !pod.declares(wanted)) {
            let declared: Vec<_> = pod.containers().map(|(container, _)| container.name.as_str()).collect();
            let _ = write!(message, "; the pod has no container {unknown}, only {}", declared.join(", "));
        }
        let period = round_period(self.cadence.usual_period());
        if let Pace::Interval(interval) = self.settings.pace
            && self.cadence.is_periodic()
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
            "the metrics API fails ({}); see `kubectl get apiservice v1beta1.metrics.k8s.io`",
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
