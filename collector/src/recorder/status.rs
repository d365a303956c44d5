//! The state that a collector reports, with a message that says what to do.

use std::fmt::Write;
use std::time::Duration;

use podmonitor_api::settings::Pace;
use podmonitor_api::{State, duration};
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;
use podmonitor_recording::{GapReason, Target};

use super::input::FinishReason;
use super::sampler::Sampler;
use super::target::TargetState;
use crate::metrics::Failure;

/// A single failed poll is not worth a change of state.
const FAILURES_SHOWN: u32 = 2;
/// About four periods. A container's restart alone costs the whole pod a scrape or two.
const EMPTY_POLLS_SHOWN: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectorStatus {
    pub state: State,
    pub message: String,
}

pub fn of(target: &TargetState, sampler: &Sampler, finish: Option<FinishReason>) -> CollectorStatus {
    let Target { namespace, pod: name } = &sampler.records.target;
    let waiting = |message| (State::WaitingForPod, message);
    let (state, message) = match (finish, &target.watch_failure, &target.pod) {
        (Some(finish), ..) => (State::Finished, finish_message(sampler, finish)),
        _ if sampler.settings.suspend => (State::Suspended, "set spec.suspend to false to resume".to_owned()),
        (_, Some(failure), _) if failure.is_forbidden() => forbidden(&failure.message),
        (_, Some(failure), _) if !target.is_known => {
            let message = format!("cannot read pod {name}, and will keep trying: {}", failure.message);
            (State::MetricsUnavailable, message)
        }
        _ if !target.is_known => (State::Starting, format!("looking for pod {name}")),
        (.., None) => waiting(match &target.suggestion {
            Some(other) => format!("no pod {name}; did you mean {other}?"),
            None => format!("no pod {name} in {namespace}; recording starts when there is one"),
        }),
        (.., Some(pod)) if pod.has_ended() => {
            waiting(format!("pod {name} is being deleted; the next pod of that name is recorded"))
        }
        (.., Some(pod)) if !pod.is_running() => {
            waiting(format!("pod {name} is Pending; the metrics API shows only running pods"))
        }
        (.., Some(pod)) => while_polling(sampler, pod),
    };
    CollectorStatus { state, message }
}

fn finish_message(Sampler { records, clock, .. }: &Sampler, finish: FinishReason) -> String {
    let outcome = match finish {
        FinishReason::PodSucceeded => format!("pod {} succeeded", records.target.pod),
        FinishReason::PodFailed => format!("pod {} failed", records.target.pod),
        FinishReason::DurationReached => "spec.duration is over".to_owned(),
    };
    match clock.start_time {
        Some(_) => format!("{outcome}; the recording stays until the monitor is deleted"),
        None if records.summary.samples > 0 => outcome,
        None => outcome + " before the metrics API had a sample of it; events.log has its starts and exits",
    }
}

fn while_polling(Sampler { records, settings, polls, gaps, .. }: &Sampler, pod: &Pod) -> (State, String) {
    let name = &records.target.pod;
    let waiting = |message| (State::WaitingForMetrics, message);
    if pod.node_silent_since().is_some() && polls.empty_polls + polls.failures() > 0 {
        let node = printable(&pod.spec.node_name);
        return waiting(format!(
            "the node of pod {name} does not respond; see `kubectl describe node {node}`"
        ));
    }
    if let Some(failure) = polls.failure.as_ref().filter(|_| polls.failures() >= FAILURES_SHOWN) {
        return failing(failure);
    }
    let (state, mut message) = match (&settings.pace, gaps.is_continuous) {
        (_, true) if polls.empty_polls < EMPTY_POLLS_SHOWN => {
            (State::Recording, format!("recording pod {name}"))
        }
        (_, true) => waiting(format!(
            "the metrics API has no new sample of pod {name}; see whether its containers are running"
        )),
        (Pace::Schedule(cron), _) => {
            waiting(format!("the first sample is taken when \"{}\" fires", cron.as_str()))
        }
        _ => waiting("the first sample takes one or two scrapes".to_owned()),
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
        let _ =
            write!(message, "; the API publishes every {period}, so interval {interval} gives nothing more");
    }
    (state, message)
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

fn failing(Failure { reason, detail, .. }: &Failure) -> (State, String) {
    match reason {
        GapReason::Forbidden => forbidden(detail),
        GapReason::MetricsNotInstalled => (
            State::MetricsNotInstalled,
            "this cluster has no metrics API; install metrics-server, and recording starts by itself".into(),
        ),
        _ => (
            State::MetricsUnavailable,
            format!("the metrics API fails ({detail}); see `kubectl get apiservices | grep metrics.k8s.io`"),
        ),
    }
}

fn forbidden(detail: &str) -> (State, String) {
    let need = "the ClusterRole podmonitor-collector, which may read pods and their metrics";
    (State::Forbidden, format!("{detail}; the collector needs {need}"))
}
