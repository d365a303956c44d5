//! Decides which monitors a set creates, updates and deletes, and its status. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::conditions::{DesiredCondition, READY, whole_seconds};
use podmonitor_api::set::{KEPT_SINCE_ANNOTATION, PodMonitorSetStatus, SetSettings};
use podmonitor_api::{PodMonitor, State, StoredMonitor};
use podmonitor_recording::time::shifted;

use super::monitor;
use super::observed::{Match, Observed, ObservedPod};
use crate::annotations::RELEASED;
use crate::metadata::Metadata;
use crate::requeue::Requeue;

/// A released set waits this long, so that the cache shows any monitor that was made just before.
const RELEASE_DELAY: Duration = Duration::from_secs(5);
const MOST_OTHERS: usize = 1000;

#[derive(Debug)]
pub enum Step {
    Create(Box<PodMonitor>),
    Update(Box<PodMonitor>),
    Expire(Arc<StoredMonitor>),
    /// A kept monitor, or that of a pod that has ended, is deleted to make room.
    Evict(Arc<StoredMonitor>),
    DeleteSet,
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Without its condition.
    pub status: PodMonitorSetStatus,
    pub ready: DesiredCondition,
    pub requeue: Requeue,
}

pub fn plan(observed: &Observed<'_>) -> Plan {
    let set = observed.set;
    let status = PodMonitorSetStatus {
        conditions: Vec::new(),
        observed_generation: set.metadata.generation,
        ..set.status.clone()
    };
    let mut plan = Plan {
        steps: Vec::new(),
        status,
        ready: DesiredCondition::new(READY, true, "Following", ""),
        requeue: Requeue::default(),
    };
    let settings = match &observed.settings {
        Ok(settings) => settings,
        Err(invalid) => {
            return Plan {
                ready: DesiredCondition::new(READY, false, State::ValidationFailed, invalid.to_string()),
                ..plan
            };
        }
    };
    let released = set.annotation(RELEASED).map(|since| since.parse().unwrap_or_default());
    let matching = |(_, pod): &(&String, &ObservedPod)| pod.matches == Match::Yes && released.is_none();
    let mut without_monitor: BTreeMap<_, _> = observed.pods.iter().filter(matching).collect();
    let matched = without_monitor.len();

    let (own, others): (Vec<_>, Vec<_>) = observed.monitors.iter().partition(|it| it.is_owned_by(set));
    let Own { mut kept, mut ended, live } =
        update_own_monitors(observed, settings, &own, &mut without_monitor, &mut plan);
    let elsewhere = skip_pods_monitored_elsewhere(&others, &mut without_monitor, &mut plan.status);

    let mut waiting: Vec<_> = without_monitor.into_iter().filter(|(_, pod)| !pod.is_terminating).collect();
    waiting.sort_by_key(|(name, pod)| (pod.has_ended, pod.created, *name));
    // The places go to live pods, then to ended pods that have a monitor, to other ended pods, and to kept monitors.
    let mut room = settings.max_monitors.saturating_sub(live);
    let mut new = Vec::new();
    for (name, pod) in &waiting {
        if room <= if pod.has_ended { ended.len() } else { 0 } {
            break;
        }
        if let Some(monitor) = monitor::create(name, settings, observed) {
            new.push(Step::Create(monitor));
            room -= 1;
        }
    }
    // Lowering maxMonitors alone deletes no monitor of a pod that is still there.
    let displaced = ended.len().saturating_sub(room).min(new.len());
    let surplus = kept.len().saturating_sub(room.saturating_sub(ended.len()));
    evict_oldest(&mut kept, surplus, &mut plan);
    evict_oldest(&mut ended, displaced, &mut plan);

    let recording = own.iter().filter(|own| own.status.state() == Some(State::Recording)).count();
    let counts =
        [matched, recording, kept.len(), waiting.len() - new.len(), elsewhere].map(|n| i64::try_from(n).ok());
    let status = &mut plan.status;
    [status.matched, status.recording, status.kept, status.skipped, status.monitored_elsewhere] = counts;
    status.target = Some(settings.scope.to_string());
    plan.steps.extend(kept.into_iter().chain(ended).filter_map(|idle| idle.update).chain(new));
    set_ready_condition(observed, released, own.is_empty(), &mut plan);
    plan
}

/// A set's own monitors.
#[derive(Default)]
struct Own<'a> {
    /// Those whose pod is gone, or no longer matches.
    kept: Vec<Idle<'a>>,
    /// Those whose pod has ended, and is still there.
    ended: Vec<Idle<'a>>,
    live: usize,
}

/// A monitor with nothing more to record. Its update waits, since it may have to make room.
struct Idle<'a> {
    since: Timestamp,
    monitor: &'a Arc<StoredMonitor>,
    update: Option<Step>,
}

fn evict_oldest(monitors: &mut Vec<Idle<'_>>, count: usize, plan: &mut Plan) {
    monitors.sort_by_key(|idle| (idle.since, idle.monitor.created(), idle.monitor.name()));
    plan.steps.extend(monitors.drain(..count).map(|idle| Step::Evict(Arc::clone(idle.monitor))));
}

/// Takes the pods of the set's own monitors out of `without_monitor`.
fn update_own_monitors<'a>(
    observed: &Observed<'_>,
    settings: &SetSettings,
    own: &[&'a Arc<StoredMonitor>],
    without_monitor: &mut BTreeMap<&String, &ObservedPod>,
    plan: &mut Plan,
) -> Own<'a> {
    let is_released = observed.set.annotation(RELEASED).is_some();
    let mut sorted = Own::default();
    for (monitor, spec) in
        own.iter().filter(|own| !own.is_terminating()).filter_map(|own| Some((*own, own.spec.as_ref().ok()?)))
    {
        let pod = observed.pods.get(&spec.pod_name);
        let is_unknown = !is_released && pod.is_some_and(|pod| matches!(pod.matches, Match::Unknown(_)));
        let so_far = monitor.annotation(KEPT_SINCE_ANNOTATION).and_then(|since| since.parse().ok());
        let kept_since = match without_monitor.remove(&spec.pod_name) {
            Some(_) => None,
            None if is_unknown => so_far,
            None => Some(so_far.unwrap_or(whole_seconds(observed.now).0)),
        };
        // A kept monitor is suspended if a pod of that name runs but no longer matches. A terminating pod is still
        // recorded to its end.
        let suspend = kept_since.is_some()
            && (pod.is_some_and(|pod| !pod.is_terminating) || spec.template.suspend == Some(true));
        let update =
            monitor::update(monitor, spec, settings, observed.set, kept_since, suspend).map(Step::Update);
        match kept_since {
            Some(since) if plan.requeue.has_come(shifted(since, settings.keep_deleted_for), observed.now) => {
                plan.steps.push(Step::Expire(Arc::clone(monitor)));
            }
            Some(since) => sorted.kept.push(Idle { since, monitor, update }),
            None if pod.is_some_and(|pod| pod.has_ended) => {
                sorted.ended.push(Idle { since: monitor.created(), monitor, update });
            }
            None => {
                sorted.live += 1;
                plan.steps.extend(update);
            }
        }
    }
    sorted
}

fn set_ready_condition(
    observed: &Observed<'_>,
    released: Option<Timestamp>,
    is_empty: bool,
    plan: &mut Plan,
) {
    let unreadable = observed
        .pods
        .values()
        .find_map(|pod| if let Match::Unknown(resource) = &pod.matches { Some(resource) } else { None });
    if let Some(since) = released {
        plan.ready = DesiredCondition::new(
            READY,
            true,
            "Released",
            "the label or its workload is gone; the set goes with its last monitor",
        );
        if is_empty && plan.requeue.has_come(shifted(since, RELEASE_DELAY), observed.now) {
            plan.steps.push(Step::DeleteSet);
        }
    } else if let Some(resource) = unreadable {
        let message = format!(
            "the operator may not get {resource}, so the owners of some pods are unknown; grant that in a ClusterRole labelled lsalab.nthu/aggregate-to-operator=true"
        );
        // Pods with unreadable owners may be another workload's. If any pod matches, this target's can be read.
        let is_ready = plan.status.matched > Some(0);
        plan.ready = DesiredCondition::new(
            READY,
            is_ready,
            if is_ready { "Following" } else { "MissingRight" },
            message,
        );
    }
}

/// Takes the pods that have someone else's monitor out of `without_monitor`, and counts them.
fn skip_pods_monitored_elsewhere(
    others: &[&Arc<StoredMonitor>],
    without_monitor: &mut BTreeMap<&String, &ObservedPod>,
    status: &mut PodMonitorSetStatus,
) -> usize {
    let (before, earlier, mut names) =
        (without_monitor.len(), std::mem::take(&mut status.other_monitors), BTreeSet::new());
    let mut covered = BTreeSet::new();
    for (other, spec) in others.iter().filter_map(|other| Some((other, other.spec.as_ref().ok()?))) {
        let is_here = spec.pod_namespace.as_deref().is_none_or(|namespace| namespace == other.namespace());
        // One that another set has stopped records nothing more.
        let is_stopped =
            other.annotation(KEPT_SINCE_ANNOTATION).is_some() && spec.template.suspend == Some(true);
        let covers = is_here && !is_stopped && without_monitor.contains_key(&spec.pod_name);
        if covers || earlier.iter().any(|name| name == other.name()) {
            names.insert(other.name().to_owned());
        }
        covered.extend(covers.then_some(&spec.pod_name));
    }
    without_monitor.retain(|pod, _| !covered.contains(pod));
    status.other_monitors = names.into_iter().take(MOST_OTHERS).collect();
    before - without_monitor.len()
}
