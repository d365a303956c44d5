//! Decides what to do for one monitor. It does no I/O.

use kube::ResourceExt;
use podmonitor_api::State;
use podmonitor_api::conditions::READY;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_client::event::NewEvent;

use super::observed::{Child, Observed};
use super::status::DesiredStatus;
use super::step::{Plan, Step};
use super::{claim, fallback, health, pod, upgrade};
use crate::account;
use crate::children::CollectorPod;
use crate::metadata::Metadata;
use crate::requeue::Requeue;

pub fn plan(observed: &Observed<'_>) -> Plan {
    let status = DesiredStatus::new(observed.pod.existing(), &observed.monitor.status);
    let mut plan = Plan { steps: Vec::new(), status, requeue: Requeue::default(), is_blocked: false };
    if observed.settings.is_ok() || observed.pod.existing().is_some() {
        plan_rights(observed, &mut plan);
    }
    let settings = match &observed.settings {
        Ok(settings) => settings,
        Err(invalid) => {
            plan.status.set_state(State::ValidationFailed, invalid.to_string());
            plan.status.set_outdated("ValidationFailed", "a running collector keeps its last valid settings");
            return plan;
        }
    };
    if let Some(fallback) = fallback::due(observed, &mut plan) {
        // The next reconcile acts on it. So the reason is stored first, and no crash can lose it.
        plan.status.fall_back(&fallback);
        return plan;
    }
    let claim = plan_claim(observed, settings, &mut plan);
    if claim.is_some() {
        plan.status.persistent = None;
    }
    if claim.is_some() || settings.storage == Storage::EmptyDir {
        plan.status.storage = Some(pod::storage_label(claim.as_deref()));
    }
    match &observed.pod {
        Child::Exists(pod) => plan_existing_pod(observed, settings, pod, &mut plan),
        // The pod waits for its claim, and the status already says so.
        _ if plan.is_blocked => {}
        Child::Missing(name) => {
            // The pod is annotated with its account's UID, so it waits for the account. That triggers a reconcile.
            if let Some(account) = &observed.account {
                if let Some(fallback) = &plan.status.persistent {
                    plan.steps.push(Step::Publish(NewEvent::warning(
                        "NotPersistent",
                        fallback.message.clone(),
                        "",
                    )));
                }
                let image = upgrade::image_for_new_pod(observed);
                let manifest = pod::manifest(observed, settings, name, image, claim.as_deref(), account);
                plan.steps.push(Step::CreatePod(Box::new(manifest)));
            }
            plan.status.collector_pod = Some(name.clone());
        }
        Child::NameTerminating(name) => {
            plan.block(State::Starting, format!("waiting for the previous {name} to stop"));
        }
        Child::NamesTaken(names) => plan.block(State::CollectorRejected, names_taken("pod", names)),
    }
    plan
}

fn plan_rights(observed: &Observed<'_>, plan: &mut Plan) {
    if observed.account.is_none() {
        plan.steps.push(Step::CreateAccount);
    }
    match &observed.binding {
        // In the operator's namespace, the manifests bind the account cluster-wide.
        None if observed.monitor.namespace() != observed.config.namespace => {
            plan.steps.push(Step::CreateBinding);
        }
        Some(binding) if account::is_altered(binding) => {
            plan.steps.extend([Step::DeleteBinding, Step::CreateBinding]);
        }
        _ => {}
    }
}

/// The name of the claim that the pod mounts, if it can have one now.
fn plan_claim(observed: &Observed<'_>, settings: &Settings, plan: &mut Plan) -> Option<String> {
    let (size, class, reclaim) = match &settings.storage {
        Storage::Given { claim } => return Some(claim.clone()),
        Storage::Made { size, class, reclaim } => (size, class.as_deref(), *reclaim),
        Storage::Default | Storage::EmptyDir => {
            plan.steps.extend(fallback::leaves_claim_unused(observed).then_some(Step::DeleteClaim));
            return None;
        }
    };
    match observed.claim.as_ref()? {
        Child::Exists(claim) => {
            // The operator's default is for new claims only.
            if !observed.has_default_storage() {
                plan.steps
                    .extend(claim::ownership(claim, observed.monitor, reclaim).map(Step::SetClaimOwner));
            }
            if !observed.has_default_storage()
                || claim::outgrows_default(settings, &observed.config.collectors)
            {
                plan.steps.extend(claim::growth(claim, size).map(Step::GrowClaim));
            }
            return Some(claim.name_any());
        }
        Child::Missing(name) => {
            plan.steps
                .push(Step::CreateClaim(Box::new(claim::manifest(observed, name, size, class, reclaim))));
            return Some(name.clone());
        }
        Child::NameTerminating(name) => {
            plan.block(
                State::CollectorPending,
                format!("waiting for the previous claim {name} to be deleted"),
            );
        }
        Child::NamesTaken(names) => plan.block(State::CollectorRejected, names_taken("claim", names)),
    }
    None
}

fn names_taken(kind: &str, names: &[String]) -> String {
    format!(
        "every name that its {kind} could have is taken ({}); give the monitor another name",
        names.join(", ")
    )
}

fn plan_existing_pod(observed: &Observed<'_>, settings: &Settings, pod: &CollectorPod, plan: &mut Plan) {
    let name = pod.name_any();
    // If someone removed its label, the watch no longer shows this pod.
    plan.is_blocked |= !pod.is_managed();
    if let Some(time) = pod.abandoned_from() {
        plan.status.set_state(State::CollectorFailed, health::silent_node(pod));
        return plan.steps.extend(plan.requeue.has_come(time, observed.now).then_some(Step::AbandonPod));
    }
    if pod.is_terminating() {
        return plan.status.set_state(State::Starting, format!("waiting for the previous {name} to stop"));
    }
    let health = health::of(observed, settings, pod);
    if let Some(time) = health.holds_until {
        plan.requeue.has_come(time, observed.now);
    }
    plan.status.set_state(health.state, health.message.clone());
    if let Some(note) = health::kept_claim(observed, pod)
        && observed.monitor.status.condition(READY).is_none_or(|ready| ready.message != health.message)
    {
        let message = format!("{name} cannot be scheduled. {note}");
        plan.steps.push(Step::Publish(NewEvent::warning(
            "ClaimKept",
            message,
            pod.uid().unwrap_or_default(),
        )));
    }
    if pod.has_ended() {
        let is_due = plan.requeue.has_come(observed.state.replace_after, observed.now);
        return plan.steps.extend(is_due.then_some(Step::ReplaceFailedPod(health.message)));
    }
    let Some(reason) = pod::outdated(observed, settings, pod) else {
        return upgrade::plan(observed, pod, plan);
    };
    if pod.is_on_claim() || !pod.has_started() {
        plan.status.set_state(State::Starting, format!("waiting for the previous {name} to stop"));
        return plan.steps.push(Step::ReplacePod(reason.to_owned()));
    }
    upgrade::plan(observed, pod, plan);
    let remedy = format!(
        "a new pod would lose the emptyDir, so copy the recording out, then `kubectl delete pod {name}`"
    );
    plan.status.set_outdated("RestartRequired", format!("{reason}; {remedy}"));
}
