//! Decides which monitors a set creates, updates and deletes, and its status. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::conditions::{READY, condition, whole_seconds};
use podmonitor_api::set::{KEPT_SINCE_ANNOTATION, PodMonitorSetStatus, SetSettings, StoredSet};
use podmonitor_api::settings::Invalid;
use podmonitor_api::{PodMonitor, State, StoredMonitor};
use podmonitor_recording::time::shifted;

use super::monitor;
use super::owners::Match;
use super::pods::PodMeta;
use crate::annotations::RELEASED;
use crate::controller::Requeue;
use crate::metadata::Metadata;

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
    pub status: PodMonitorSetStatus,
    pub requeue: Requeue,
}

impl Plan {
    fn new(set: &StoredSet) -> Self {
        let status =
            PodMonitorSetStatus { observed_generation: set.metadata.generation, ..set.status.clone() };
        Self { steps: Vec::new(), status, requeue: Requeue::default() }
    }

    pub fn set_ready(&mut self, holds: bool, reason: &str, message: impl Into<String>) {
        self.status.conditions = vec![condition(READY, holds, reason, message)];
    }
}

/// A monitor with nothing more to record. Its update waits, since it may have to make room.
struct Idle<'a> {
    since: Timestamp,
    monitor: &'a Arc<StoredMonitor>,
    update: Option<Step>,
}

pub fn for_invalid(set: &StoredSet, invalid: &Invalid) -> Plan {
    let mut plan = Plan::new(set);
    plan.set_ready(false, "ValidationFailed", invalid.to_string());
    plan
}

/// `pods` and `monitors` are all those of the set's namespace.
pub fn plan(
    set: &StoredSet,
    settings: &SetSettings,
    pods: &[(Arc<PodMeta>, Match)],
    monitors: &[Arc<StoredMonitor>],
    now: Timestamp,
) -> Plan {
    let mut plan = Plan::new(set);
    let pods: BTreeMap<_, _> = pods.iter().map(|(pod, matches)| (pod.name(), (&**pod, matches))).collect();
    let released = set.annotation(RELEASED).map(|since| since.parse().unwrap_or_default());
    let matching = pods.values().filter(|(_, matches)| **matches == Match::Yes && released.is_none());
    let mut without_monitor: BTreeMap<_, _> = matching.map(|(pod, _)| (pod.name(), *pod)).collect();
    let pod_count = without_monitor.len();

    let (own, others): (Vec<_>, Vec<_>) = monitors.iter().partition(|it| it.is_owned_by(set));
    // Those whose pod is gone, or no longer matches.
    let mut kept = Vec::new();
    // Those whose pod has ended, and is still there.
    let mut ended = Vec::new();
    let mut live = 0;
    for &monitor in own.iter().filter(|own| !own.is_terminating()) {
        let Ok(spec) = &monitor.spec else { continue };
        let (pod, verdict) = pods.get(&*spec.pod_name).copied().unzip();
        let is_unknown = released.is_none() && matches!(verdict, Some(Match::Unknown(_)));
        let kept_since = match without_monitor.remove(&*spec.pod_name) {
            Some(_) => None,
            None if is_unknown => monitor::kept_since(monitor),
            None => monitor::kept_since(monitor).or(Some(whole_seconds(now).0)),
        };
        // A kept monitor is suspended if a pod of that name runs but no longer matches. A terminating pod is still
        // recorded to its end.
        let suspend = kept_since.is_some()
            && (pod.is_some_and(|pod| !pod.is_terminating()) || spec.template.suspend == Some(true));
        let update = monitor::update(monitor, set, &settings.template, kept_since, suspend).map(Step::Update);
        match kept_since {
            Some(since) if plan.requeue.has_come(shifted(since, settings.keep_deleted_for), now) => {
                plan.steps.push(Step::Expire(Arc::clone(monitor)));
            }
            Some(since) => kept.push(Idle { since, monitor, update }),
            None if pod.is_some_and(PodMeta::has_ended) => {
                ended.push(Idle { since: monitor.created(), monitor, update });
            }
            None => {
                live += 1;
                plan.steps.extend(update);
            }
        }
    }
    let elsewhere = skip_pods_monitored_elsewhere(&others, &mut without_monitor, &mut plan.status);

    let mut waiting: Vec<_> = without_monitor.into_values().filter(|pod| !pod.is_terminating()).collect();
    waiting.sort_by_key(|pod| (pod.has_ended(), pod.created()));
    let room = settings.max_monitors.saturating_sub(live);
    let create = |pod: &str| monitor::create(pod, set, &settings.template, monitors).map(Step::Create);
    let new = give_places(room, &waiting, create, &mut kept, &mut ended, &mut plan);

    let recording = own.iter().filter(|own| own.status.state() == Some(State::Recording)).count();
    let counts = [pod_count, recording, kept.len(), waiting.len() - new.len(), elsewhere]
        .map(|n| i64::try_from(n).ok());
    let status = &mut plan.status;
    [status.matched, status.recording, status.kept, status.skipped, status.monitored_elsewhere] = counts;
    status.target = Some(settings.scope.to_string());
    plan.steps.extend(kept.into_iter().chain(ended).filter_map(|idle| idle.update).chain(new));
    if let Some(since) = released {
        plan.set_ready(
            true,
            "Released",
            "the label or its workload is gone; the set goes with its last monitor",
        );
        if own.is_empty() && plan.requeue.has_come(shifted(since, RELEASE_DELAY), now) {
            plan.steps.push(Step::DeleteSet);
        }
    } else {
        set_following(pods.values().map(|(_, matches)| *matches), &mut plan);
    }
    plan
}

/// The places go to live pods, then to ended pods that have a monitor, to other ended pods, and to kept monitors.
/// Returns the steps for the pods that get one.
fn give_places(
    mut room: usize,
    waiting: &[&PodMeta],
    create: impl Fn(&str) -> Option<Step>,
    kept: &mut Vec<Idle<'_>>,
    ended: &mut Vec<Idle<'_>>,
    plan: &mut Plan,
) -> Vec<Step> {
    let mut new = Vec::new();
    for pod in waiting {
        if room <= if pod.has_ended() { ended.len() } else { 0 } {
            break;
        }
        if let Some(step) = create(pod.name()) {
            new.push(step);
            room -= 1;
        }
    }
    // Lowering maxMonitors alone deletes no monitor of a pod that is still there.
    let displaced = ended.len().saturating_sub(room).min(new.len());
    let surplus = kept.len().saturating_sub(room.saturating_sub(ended.len()));
    evict_oldest(kept, surplus, plan);
    evict_oldest(ended, displaced, plan);
    new
}

fn evict_oldest(monitors: &mut Vec<Idle<'_>>, count: usize, plan: &mut Plan) {
    monitors.sort_by_key(|idle| (idle.since, idle.monitor.created(), idle.monitor.name()));
    plan.steps.extend(monitors.drain(..count).map(|idle| Step::Evict(Arc::clone(idle.monitor))));
}

fn set_following<'a>(mut pods: impl Iterator<Item = &'a Match>, plan: &mut Plan) {
    let Some(Match::Unknown(resource)) = pods.find(|matches| matches!(matches, Match::Unknown(_))) else {
        return plan.set_ready(true, "Following", "");
    };
    let message = format!(
        "the operator may not get {resource}, so the owners of some pods are unknown; grant that in a ClusterRole labelled lsalab.nthu/aggregate-to-operator=true"
    );
    // Pods with unreadable owners may be another workload's. If any pod matches, this target's can be read.
    let is_ready = plan.status.matched > Some(0);
    plan.set_ready(is_ready, if is_ready { "Following" } else { "MissingRight" }, message);
}

/// Takes the pods that have someone else's monitor out of `without_monitor`, and counts them.
fn skip_pods_monitored_elsewhere(
    others: &[&Arc<StoredMonitor>],
    without_monitor: &mut BTreeMap<&str, &PodMeta>,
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
        let covers = is_here && !is_stopped && without_monitor.contains_key(&*spec.pod_name);
        if covers || earlier.iter().any(|name| name == other.name()) {
            names.insert(other.name().to_owned());
        }
        covered.extend(covers.then_some(&*spec.pod_name));
    }
    without_monitor.retain(|pod, _| !covered.contains(pod));
    status.other_monitors = names.into_iter().take(MOST_OTHERS).collect();
    before - without_monitor.len()
}
