//! `(monitor, observed children) -> actions`, and the status to report. Pure.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use podmonitor_api::State;
use podmonitor_api::settings::{Settings, Storage};
use podmonitor_recording::time::elapsed;
use serde_json::Value;

use super::observe::{Observed, Place};
use super::report::Report;
use super::{claim, health, pod, upgrade};
use crate::account;
use crate::children::CollectorPod;
use crate::metadata::Metadata;

/// One write. Those without a name are about the observed child.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateAccount,
    CreateBinding,
    DeleteBinding,
    CreateClaim(Value),
    SetClaimOwner(Value),
    GrowClaim(Value),
    CreatePod(Value),
    /// With the reason, for the Event.
    ReplacePod(String),
    ReplaceFailedPod(String),
    BeginUpgrade(Value),
    RollBack(Value),
    PatchPod(Value),
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub report: Report,
    /// Something will change with time alone.
    pub look_again: Option<Duration>,
    /// It waits for something that no watch will tell of.
    pub is_blocked: bool,
}

impl Plan {
    pub fn look_again_at(&mut self, time: Timestamp, now: Timestamp) {
        let wait = elapsed(now, time) + Duration::from_millis(100);
        self.look_again = Some(self.look_again.map_or(wait, |sooner| sooner.min(wait)));
    }

    fn block(&mut self, state: State, message: String) {
        self.report.set_state(state, message);
        self.is_blocked = true;
    }
}

pub fn plan(observed: &Observed<'_>) -> Plan {
    let report = Report::new(observed.pod.child(), observed.monitor.status.storage.clone());
    let mut plan = Plan { steps: Vec::new(), report, look_again: None, is_blocked: false };
    if observed.settings.is_ok() || observed.pod.child().is_some() {
        plan_rights(observed, &mut plan);
    }
    let settings = match &observed.settings {
        Ok(settings) => settings,
        Err(invalid) => {
            plan.report.set_state(State::ValidationFailed, invalid.to_string());
            plan.report.set_outdated("ValidationFailed", "a running collector keeps its last valid settings");
            return plan;
        }
    };
    let claim = plan_claim(observed, settings, &mut plan);
    if claim.is_some() || settings.storage.is_none() {
        plan.report.storage = Some(pod::storage_label(claim.as_deref()));
    }
    match &observed.pod {
        Place::Have(pod) => tend(observed, settings, pod, &mut plan),
        // The claim is in the way, and the report says how.
        _ if plan.is_blocked => {}
        Place::Free(name) => {
            // The pod notes which account its token is of, so it waits for that. Its arrival is a trigger.
            if let Some(account) = &observed.account {
                let manifest = pod::manifest(observed, settings, name, claim.as_deref(), account);
                plan.steps.push(Step::CreatePod(manifest));
            }
            plan.report.collector_pod = Some(name.clone());
        }
        Place::Wait(name) => plan.block(State::Starting, format!("waiting for the previous {name} to stop")),
        Place::Taken(names) => plan.block(State::CollectorRejected, taken("pod", names)),
    }
    plan
}

fn plan_rights(observed: &Observed<'_>, plan: &mut Plan) {
    if observed.account.is_none() {
        plan.steps.push(Step::CreateAccount);
    }
    match &observed.binding {
        None if observed.needs_binding => plan.steps.push(Step::CreateBinding),
        Some(binding) if account::is_altered(binding) => {
            plan.steps.extend([Step::DeleteBinding, Step::CreateBinding]);
        }
        _ => {}
    }
}

/// The name of the claim that the pod mounts, if it can have one now.
fn plan_claim(observed: &Observed<'_>, settings: &Settings, plan: &mut Plan) -> Option<String> {
    let (size, class, reclaim) = match settings.storage.as_ref()? {
        Storage::Given { claim } => return Some(claim.clone()),
        Storage::Made { size, class, reclaim } => (size, class.as_deref(), *reclaim),
    };
    match observed.claim.as_ref()? {
        Place::Have(claim) => {
            plan.steps.extend(claim::ownership(claim, observed.monitor, reclaim).map(Step::SetClaimOwner));
            // The operator's default is for new claims only.
            if observed.monitor.spec.as_ref().is_ok_and(|spec| spec.template.storage.is_some()) {
                plan.steps.extend(claim::growth(claim, size).map(Step::GrowClaim));
            }
            return Some(claim.name_any());
        }
        Place::Free(name) => {
            plan.steps.push(Step::CreateClaim(claim::manifest(observed, name, size, class, reclaim)));
            return Some(name.clone());
        }
        Place::Wait(name) => {
            plan.block(
                State::CollectorPending,
                format!("waiting for the previous claim {name} to be deleted"),
            );
        }
        Place::Taken(names) => plan.block(State::CollectorRejected, taken("claim", names)),
    }
    None
}

fn taken(kind: &str, names: &[String]) -> String {
    format!(
        "every name that its {kind} could have is taken ({}); give the monitor another name",
        names.join(", ")
    )
}

fn tend(observed: &Observed<'_>, settings: &Settings, pod: &CollectorPod, plan: &mut Plan) {
    let name = pod.name_any();
    // Without its label the pod is outside the watch.
    plan.is_blocked |= !pod.is_ours();
    if pod.is_leaving() {
        return plan.report.set_state(State::Starting, format!("waiting for the previous {name} to stop"));
    }
    let health = health::of(observed, settings, pod);
    if let Some(time) = health.holds_until {
        plan.look_again_at(time, observed.now);
    }
    plan.report.set_state(health.state, health.message.clone());
    if pod.has_ended() {
        if observed.now < observed.memory.replace_after {
            return plan.look_again_at(observed.memory.replace_after, observed.now);
        }
        return plan.steps.push(Step::ReplaceFailedPod(health.message));
    }
    let Some(reason) = pod::outdated(observed, settings, pod) else {
        return upgrade::plan(observed, pod, plan);
    };
    if settings.storage.is_some() || !pod.has_started() {
        plan.report.set_state(State::Starting, format!("waiting for the previous {name} to stop"));
        return plan.steps.push(Step::ReplacePod(reason.to_owned()));
    }
    upgrade::plan(observed, pod, plan);
    let remedy = format!(
        "a new pod would lose the emptyDir, so copy the recording out, then `kubectl delete pod {name}`"
    );
    plan.report.set_outdated("RestartRequired", format!("{reason}; {remedy}"));
}
