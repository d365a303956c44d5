//! A monitor's STATE. It is what the collector reports, unless the collector's pod shows a problem.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_api::conditions::RECORDING;
use podmonitor_api::settings::Pace;
use podmonitor_api::{PodMonitorStatus, State};
use podmonitor_client::pod::Terminated;
use podmonitor_recording::time::shifted;

use super::observed::Observed;
use super::pod;
use super::step::{SILENT, STARTING};
use crate::annotations::UPGRADE;
use crate::children::CollectorPod;
use crate::controller::Requeue;
use crate::metadata::Metadata;

/// How long a new collector has to pull its image, attach its volume and report.
const START_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a collector may go without reporting, on top of two intervals of its own. It writes its usage at least
/// every 75 s, and the metrics API may take another 60 s for a sample.
const SILENCE_TIMEOUT: Duration = Duration::from_mins(3);
/// How long the API server goes on accepting a token that it has checked, and then some.
const TOKEN_CACHE: Duration = Duration::from_secs(30);

/// Whether the collector's part of the status is this pod's, and not one that an earlier pod left.
pub fn has_reported(status: &PodMonitorStatus, pod: &CollectorPod) -> bool {
    let reporter = status.collector_instance.as_deref().and_then(|instance| instance.split('/').next());
    reporter.is_some() && reporter == pod.metadata.uid.as_deref()
}

/// The state that this pod's collector has reported, and its message.
pub fn report<'a>(status: &'a PodMonitorStatus, pod: &CollectorPod) -> Option<(State, &'a str)> {
    status.state_in(RECORDING).filter(|_| has_reported(status, pod))
}

/// If a timeout will make it worse unless the collector reports before, the monitor is reconciled again then.
pub fn of(observed: &Observed<'_>, pod: &CollectorPod, requeue: &mut Requeue) -> (State, String) {
    let name = pod.name_any();
    if let Some(problem) = pod_problem(observed, pod) {
        return problem;
    }
    if pod.is_running() && has_void_token(observed, pod) {
        let message = format!(
            "the collector's ServiceAccount was made again, which voids its token; copy the recording out, then `kubectl delete pod {name}`"
        );
        return (State::Forbidden, message);
    }
    let silent_from =
        || shifted(second_sample(&observed.settings.pace, observed.state.last_report), SILENCE_TIMEOUT);
    match report(&observed.monitor.status, pod).filter(|_| pod.is_running()) {
        Some((State::Recording, _)) if requeue.has_come(silent_from(), observed.now) => {
            (State::CollectorFailed, format!("{SILENT}; see `kubectl logs {name}`"))
        }
        Some((state, message)) => (state, message.to_owned()),
        None if !requeue.has_come(shifted(pod.created(), START_TIMEOUT), observed.now) => {
            (State::Starting, STARTING.to_owned())
        }
        None if pod.is_running() => {
            (State::CollectorFailed, format!("the collector has not reported; see `kubectl logs {name}`"))
        }
        None => (
            State::CollectorPending,
            format!("{name} has not started; `kubectl describe pod {name}` says why"),
        ),
    }
}

fn pod_problem(observed: &Observed<'_>, pod: &CollectorPod) -> Option<(State, String)> {
    let name = pod.name_any();
    let image = pod.image();
    let failed = |message| Some((State::CollectorFailed, message));
    let pending = |message| Some((State::CollectorPending, message));
    let words = |(reason, message): (&str, &str)| format!("{reason} {message}").trim().to_owned();
    if pod.has_ended() && pod.status.reason.is_empty() {
        // A collector exits cleanly when it is evicted, and the kubelet may then give no reason.
        return failed(format!("{name} was stopped by its node; `kubectl events --for pod/{name}` says why"));
    }
    if pod.has_ended() {
        return failed(format!("{name} ended: {}", words((&pod.status.reason, &pod.status.message))));
    }
    if let Some(cause) = pod.why_unscheduled() {
        let kept = kept_claim(observed, pod).unwrap_or_default();
        return pending(format!("{name} cannot be scheduled: {cause} {kept}").trim_end().to_owned());
    }
    let container = pod.container()?;
    let waiting = pod.why_waiting().filter(|(reason, _)| *reason != "ContainerCreating");
    let crashed = waiting.filter(|(reason, _)| matches!(*reason, "CrashLoopBackOff" | "RunContainerError"));
    let exit = container.state.terminated.as_ref().or(crashed.and(container.last_state.terminated.as_ref()));
    match (exit, waiting) {
        // The old image's clean exit, which the kubelet may show as a crash loop while it pulls the new one.
        (Some(Terminated { exit_code: 0, .. }), _) if pod.annotation(UPGRADE).is_some() => {
            pending(format!("{image} has not started yet; `kubectl describe pod {name}` says why"))
        }
        (Some(Terminated { exit_code, reason, .. }), _) => failed(format!(
            "the collector exited with code {exit_code} ({reason}); see `kubectl logs {name} --previous`"
        )),
        // Without the kubelet's message, which alternates between the error and the wait after it.
        (_, Some(("ErrImagePull" | "ImagePullBackOff", _))) => pending(format!(
            "cannot pull {image}; load or push it, or set the operator's --collector-image or --collector-pull-secrets"
        )),
        (_, Some(waiting)) => pending(format!("{name} cannot start: {}", words(waiting))),
        (None, None) => failed(silent_node(pod)).filter(|_| pod.is_on_silent_node()),
    }
}

/// What to say of a recording whose collector no node takes. Its volume may be tied to a node or a zone.
pub fn kept_claim(observed: &Observed<'_>, pod: &CollectorPod) -> Option<String> {
    pod.why_unscheduled().and(observed.monitor.status.recording_id.as_ref())?;
    let claim = observed.existing_claim().filter(|claim| claim.is_bound())?.name_any();
    Some(format!(
        "The recording is kept on claim {claim}, and goes on when a node that can mount it takes the pod. \
         If none ever will, `kubectl delete pvc {claim}` gives it up and begins a new one"
    ))
}

pub fn silent_node(pod: &CollectorPod) -> String {
    format!("the node of {} does not respond; if it stays so, the collector moves to another", pod.name_any())
}

/// The operator has to infer this, because a collector without a valid token cannot write its status. It stops being
/// true if the kubelet gets the pod a new token.
pub fn has_void_token(observed: &Observed<'_>, pod: &CollectorPod) -> bool {
    let sampled = observed.monitor.status.usage.as_ref().map(|usage| usage.sample_time.0);
    let voided = observed.account.as_ref().map(|account| shifted(account.created(), TOKEN_CACHE));
    pod::has_lost_its_account(observed, pod) && sampled < voided
}

/// When the settings ask for the second sample after `time`.
fn second_sample(pace: &Pace, time: Timestamp) -> Timestamp {
    match pace {
        Pace::EverySample => time,
        Pace::Interval(interval) => shifted(time, 2 * *interval),
        Pace::Schedule(cron) => {
            cron.next_after(time).and_then(|first| cron.next_after(first)).unwrap_or(time)
        }
    }
}
