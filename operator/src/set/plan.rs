//! `(set, its namespace's pods and monitors) -> actions`, and the status to report. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use podmonitor_api::condition::{Finding, READY, whole_seconds};
use podmonitor_api::set::{
    KEPT_SINCE_ANNOTATION, PodMonitorSet, PodMonitorSetStatus, SetSettings, StoredSet,
};
use podmonitor_api::settings::Invalid;
use podmonitor_api::{PodMonitor, State, StoredMonitor};
use podmonitor_recording::time::elapsed;

use super::member;
use crate::metadata::Metadata;

/// On a set that a label made: since when the label or the workload has been gone.
pub const RELEASED: &str = "lsalab.nthu/released-since";
/// Until the cache surely shows a monitor that was made just before the release.
const RELEASE_DELAY: Duration = Duration::from_secs(5);
const MOST_OTHERS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    Yes,
    No,
    /// The answer lies behind this resource, which the operator may not read.
    Hidden(String),
}

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

pub struct SeenPod {
    pub verdict: Match,
    pub created: Timestamp,
    pub is_leaving: bool,
}

pub struct Observed<'a> {
    pub set: &'a StoredSet,
    pub settings: Result<SetSettings, Invalid>,
    pub pods: BTreeMap<String, SeenPod>,
    pub monitors: Vec<Arc<StoredMonitor>>,
    pub now: Timestamp,
}

#[derive(Debug)]
pub enum Step {
    Create(Box<PodMonitor>),
    Update(Box<PodMonitor>),
    Expire(Arc<StoredMonitor>),
    /// To make room.
    Evict(Arc<StoredMonitor>),
    DeleteSet,
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Without its condition.
    pub status: PodMonitorSetStatus,
    pub ready: Finding,
    pub look_again: Option<Duration>,
}

impl Plan {
    /// Whether `span` has passed since `since`. If not, the plan is made again once it has.
    fn is_over(&mut self, since: Timestamp, span: Duration, now: Timestamp) -> bool {
        let left = span.saturating_sub(elapsed(since, now));
        if !left.is_zero() {
            self.look_again = Some(self.look_again.map_or(left, |sooner| sooner.min(left)));
        }
        left.is_zero()
    }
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
        ready: Finding::new(READY, true, "Following", ""),
        look_again: None,
    };
    let settings = match &observed.settings {
        Ok(settings) => settings,
        Err(invalid) => {
            return Plan {
                ready: Finding::new(READY, false, State::ValidationFailed, invalid.to_string()),
                ..plan
            };
        }
    };
    let released = set.annotation(RELEASED).map(|since| since.parse().unwrap_or_default());
    let matching = |(_, pod): &(&String, &SeenPod)| pod.verdict == Match::Yes && released.is_none();
    let mut unserved: BTreeMap<_, _> = observed.pods.iter().filter(matching).collect();
    let matched = unserved.len();

    let is_own = |monitor: &&Arc<StoredMonitor>| {
        monitor.owner::<PodMonitorSet>().map(|owner| &owner.uid) == set.metadata.uid.as_ref()
    };
    let (own, others): (Vec<_>, Vec<_>) = observed.monitors.iter().partition(is_own);
    let (mut kept, live) = tend(observed, settings, &own, &mut unserved, &mut plan);
    let elsewhere = leave_to_others(&others, &mut unserved, &mut plan.status);

    let mut waiting: Vec<_> = unserved.into_iter().filter(|(_, pod)| !pod.is_leaving).collect();
    waiting.sort_by_key(|(name, pod)| (pod.created, *name));
    let room = settings.max_monitors.saturating_sub(live);
    let new: Vec<_> =
        waiting.iter().filter_map(|(pod, _)| member::create(pod, settings, observed)).take(room).collect();
    kept.sort_by_key(|kept| (kept.since, kept.monitor.created(), kept.monitor.name()));
    let evicted = kept.len().saturating_sub(room - new.len());
    plan.steps.extend(kept.drain(..evicted).map(|kept| Step::Evict(Arc::clone(kept.monitor))));

    let recording = own.iter().filter(|own| own.status.state() == Some(State::Recording)).count();
    let counts =
        [matched, recording, kept.len(), waiting.len() - new.len(), elsewhere].map(|n| i64::try_from(n).ok());
    let status = &mut plan.status;
    [status.matched, status.recording, status.kept, status.skipped, status.monitored_elsewhere] = counts;
    status.target = Some(settings.scope.to_string());
    plan.steps.extend(kept.into_iter().filter_map(|kept| kept.update).chain(new));
    conclude(observed, released, own.is_empty(), &mut plan);
    plan
}

/// A monitor whose pod is gone, or no longer matches. Its update waits, since it may have to make room.
struct Kept<'a> {
    since: Timestamp,
    monitor: &'a Arc<StoredMonitor>,
    update: Option<Step>,
}

/// Takes the pods of the set's own monitors out of `unserved`. Gives the kept monitors, and counts the live ones.
fn tend<'a>(
    observed: &Observed<'_>,
    settings: &SetSettings,
    own: &[&'a Arc<StoredMonitor>],
    unserved: &mut BTreeMap<&String, &SeenPod>,
    plan: &mut Plan,
) -> (Vec<Kept<'a>>, usize) {
    let is_released = observed.set.annotation(RELEASED).is_some();
    let (mut kept, mut live) = (Vec::new(), 0);
    for (monitor, spec) in
        own.iter().filter(|own| !own.is_leaving()).filter_map(|own| Some((*own, own.spec.as_ref().ok()?)))
    {
        let pod = observed.pods.get(&spec.pod_name);
        let is_hidden = !is_released && pod.is_some_and(|pod| matches!(pod.verdict, Match::Hidden(_)));
        let so_far = monitor.annotation(KEPT_SINCE_ANNOTATION).and_then(|since| since.parse().ok());
        let kept_since = match unserved.remove(&spec.pod_name) {
            Some(_) => None,
            None if is_hidden => so_far,
            None => Some(so_far.unwrap_or(whole_seconds(observed.now).0)),
        };
        // A pod of that name which is not the set's is not recorded. The last seconds of one that was, are.
        let stop = kept_since.is_some()
            && (pod.is_some_and(|pod| !pod.is_leaving) || spec.template.suspend == Some(true));
        let update = member::update(monitor, spec, settings, observed.set, kept_since, stop);
        match kept_since {
            Some(since) if plan.is_over(since, settings.keep_deleted_for, observed.now) => {
                plan.steps.push(Step::Expire(Arc::clone(monitor)));
            }
            Some(since) => kept.push(Kept { since, monitor, update }),
            None => {
                live += 1;
                plan.steps.extend(update);
            }
        }
    }
    (kept, live)
}

fn conclude(observed: &Observed<'_>, released: Option<Timestamp>, is_empty: bool, plan: &mut Plan) {
    let hidden = observed
        .pods
        .values()
        .find_map(|pod| if let Match::Hidden(resource) = &pod.verdict { Some(resource) } else { None });
    if let Some(since) = released {
        plan.ready = Finding::new(
            READY,
            true,
            "Released",
            "the label or its workload is gone; the set goes with its last monitor",
        );
        if is_empty && plan.is_over(since, RELEASE_DELAY, observed.now) {
            plan.steps.push(Step::DeleteSet);
        }
    } else if let Some(resource) = hidden {
        let message = format!(
            "the operator may not get {resource}, so the owners of some pods are unknown; grant that in a ClusterRole labelled lsalab.nthu/aggregate-to-operator=true"
        );
        // They may be another workload's pods. If some match, this one's owners can be followed.
        let is_ready = plan.status.matched > Some(0);
        plan.ready =
            Finding::new(READY, is_ready, if is_ready { "Following" } else { "MissingRight" }, message);
    }
}

/// Takes the pods that have someone else's monitor out of `unserved`, and counts them.
fn leave_to_others(
    others: &[&Arc<StoredMonitor>],
    unserved: &mut BTreeMap<&String, &SeenPod>,
    status: &mut PodMonitorSetStatus,
) -> usize {
    let (before, earlier, mut names) =
        (unserved.len(), std::mem::take(&mut status.other_monitors), BTreeSet::new());
    let mut covered = BTreeSet::new();
    for (other, spec) in others.iter().filter_map(|other| Some((other, other.spec.as_ref().ok()?))) {
        let is_here = spec.pod_namespace.as_deref().is_none_or(|namespace| namespace == other.namespace());
        // One that another set has stopped records nothing more.
        let is_stopped =
            other.annotation(KEPT_SINCE_ANNOTATION).is_some() && spec.template.suspend == Some(true);
        let covers = is_here && !is_stopped && unserved.contains_key(&spec.pod_name);
        if covers || earlier.iter().any(|name| name == other.name()) {
            names.insert(other.name().to_owned());
        }
        covered.extend(covers.then_some(&spec.pod_name));
    }
    unserved.retain(|pod, _| !covered.contains(pod));
    status.other_monitors = names.into_iter().take(MOST_OTHERS).collect();
    before - unserved.len()
}
