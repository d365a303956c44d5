//! Decides what to do for one monitor. It does no I/O.

use std::sync::Arc;

use kube::ResourceExt;
use podmonitor_api::conditions::{PERSISTENT, READY};
use podmonitor_api::settings::{Invalid, Storage};
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::event::NewEvent;
use podmonitor_recording::text::printable;

use super::observed::{Child, Observed};
use super::step::{Plan, Step};
use super::{claim, fallback, health, pod, upgrade};
use crate::children::CollectorPod;
use crate::metadata::Metadata;

pub fn for_invalid(monitor: &StoredMonitor, pod: Option<Arc<CollectorPod>>, invalid: &Invalid) -> Plan {
    let mut plan = Plan::new(monitor, pod);
    plan.set_state(State::ValidationFailed, invalid.to_string());
    plan.set_outdated("ValidationFailed", "a running collector keeps its last valid settings");
    plan
}

pub fn plan(observed: &Observed<'_>) -> Plan {
    let mut plan = Plan::new(observed.monitor, observed.pod.existing().cloned());
    plan.claim = observed.existing_claim().cloned();
    if let Some(not_persistent) = fallback::due(observed, &mut plan.requeue) {
        // The next reconcile acts on it. So the reason is stored first, and no crash can lose it.
        plan.status.set(not_persistent);
        plan.status.storage = Some(pod::storage_label(None));
        return plan;
    }
    let claim = plan_claim(observed, &mut plan);
    if claim.is_some() {
        plan.status.conditions.retain(|condition| condition.type_ != PERSISTENT);
    }
    if claim.is_some() || observed.settings.storage == Storage::EmptyDir {
        plan.status.storage = Some(pod::storage_label(claim.as_deref()));
    }
    match &observed.pod {
        Child::Exists(pod) => plan_existing_pod(observed, pod, &mut plan),
        // The pod waits for its claim, and the status already says so.
        _ if plan.requeue.is_blocked => {}
        Child::Missing(name) => {
            // The pod is annotated with its account's UID, so it waits for the account. That triggers a reconcile.
            if observed.account.is_some() {
                if let Some(message) = plan.status.condition(PERSISTENT).map(|it| it.message.clone()) {
                    plan.steps.push(Step::Publish(NewEvent::warning("NotPersistent", message, "")));
                }
                let image = upgrade::image_for_new_pod(observed);
                plan.steps.push(Step::CreatePod(pod::manifest(observed, name, image, claim.as_deref())));
            }
            plan.status.collector_pod = Some(name.clone());
        }
        Child::NameTerminating(name) => plan.block(State::Starting, waiting_for(name)),
        Child::NamesTaken(names) => plan.block(State::CollectorRejected, names_taken("pod", names)),
    }
    plan
}

/// The name of the claim that the pod mounts, if it can have one now.
fn plan_claim(observed: &Observed<'_>, plan: &mut Plan) -> Option<String> {
    let (size, reclaim) = match &observed.settings.storage {
        Storage::Given { claim } => return Some(claim.clone()),
        Storage::Made { size, reclaim, .. } => (size, *reclaim),
        Storage::Default | Storage::EmptyDir => {
            plan.steps.extend(fallback::leaves_claim_unused(observed).then_some(Step::DeleteClaim));
            return None;
        }
    };
    match observed.claim.as_ref()? {
        Child::Exists(claim) => {
            // The operator's default is for new claims only.
            let is_written = !observed.has_default_storage();
            if is_written {
                plan.steps
                    .extend(claim::ownership(claim, observed.monitor, reclaim).map(Step::SetClaimOwner));
            }
            if is_written || claim::outgrows_default(&observed.settings, observed.collectors) {
                plan.steps.extend(claim::growth(claim, size).map(Step::GrowClaim));
            }
            return Some(claim.name_any());
        }
        Child::Missing(name) => {
            plan.steps.extend(claim::manifest(observed, name).map(Step::CreateClaim));
            return Some(name.clone());
        }
        Child::NameTerminating(name) => {
            let message = format!("waiting for the previous claim {name} to be deleted");
            plan.block(State::CollectorPending, message);
        }
        Child::NamesTaken(names) => plan.block(State::CollectorRejected, names_taken("claim", names)),
    }
    None
}

fn waiting_for(pod: &str) -> String {
    format!("waiting for the previous {pod} to stop")
}

fn names_taken(kind: &str, names: &[String]) -> String {
    let names = names.join(", ");
    format!("every name that its {kind} could have is taken ({names}); give the monitor another name")
}

fn plan_existing_pod(observed: &Observed<'_>, pod: &CollectorPod, plan: &mut Plan) {
    let name = pod.name_any();
    // If someone removed its label, the watch no longer shows this pod.
    plan.requeue.is_blocked |= !pod.is_managed();
    if let Some(time) = pod.abandoned_from() {
        plan.set_state(State::CollectorFailed, health::silent_node(pod));
        return plan.steps.extend(plan.requeue.has_come(time, observed.now).then_some(Step::AbandonPod));
    }
    if pod.is_terminating() {
        return plan.set_state(State::Starting, waiting_for(&name));
    }
    let (state, message) = health::of(observed, pod, &mut plan.requeue);
    let message = printable(&message);
    plan.set_state(state, &message);
    if let Some(note) = health::kept_claim(observed, pod)
        && observed.monitor.status.condition(READY).is_none_or(|ready| ready.message != message)
    {
        let message = format!("{name} cannot be scheduled. {note}");
        let event = NewEvent::warning("ClaimKept", message, pod.uid().unwrap_or_default());
        plan.steps.push(Step::Publish(event));
    }
    if pod.has_ended() {
        let is_due = plan.requeue.has_come(observed.state.replace_after, observed.now);
        return plan.steps.extend(is_due.then_some(Step::ReplaceFailedPod(message)));
    }
    let Some(reason) = pod::outdated(observed, pod) else {
        return upgrade::plan(observed, pod, plan);
    };
    if pod.is_on_claim() || !pod.has_started() {
        plan.set_state(State::Starting, waiting_for(&name));
        return plan.steps.push(Step::ReplacePod(reason.to_owned()));
    }
    upgrade::plan(observed, pod, plan);
    let remedy = format!(
        "a new pod would lose the emptyDir, so copy the recording out, then `kubectl delete pod {name}`"
    );
    plan.set_outdated("RestartRequired", format!("{reason}; {remedy}"));
}
