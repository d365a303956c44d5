//! Carries out a plan, and turns the API server's refusals into status and Events.

use std::time::Duration;

use jiff::Timestamp;
use kube::core::Status;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::conditions::READY;
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Namespaced, explain, status_code};
use podmonitor_recording::time::shifted;
use serde_json::Value;

use super::state::{Monitors, ReconcileState};
use super::step::{Plan, Step};
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::{account, writes};

/// The same as the kubelet's for a crashing container.
const REPLACEMENT_CEILING: Duration = Duration::from_mins(5);
/// A pod that lasted this long did not fail at once, and its successor need not wait.
const HEALTHY_LIFETIME: Duration = Duration::from_mins(10);

/// If a step cannot be done, the plan is blocked, and its status says why.
pub async fn apply(
    monitors: &Monitors,
    monitor: &StoredMonitor,
    state: &mut ReconcileState,
    plan: &mut Plan,
) -> kube::Result<()> {
    let client = &monitors.context.client;
    for step in std::mem::take(&mut plan.steps) {
        let error = match perform(monitors, monitor, state, plan, &step).await {
            Ok(Some(event)) => {
                writes::publish(client, monitor, &event).await;
                continue;
            }
            Ok(None) => continue,
            Err(error) => error,
        };
        plan.requeue.is_blocked = true;
        let message = explain(&error);
        let was_refused = writes::was_refused(&error);
        match step {
            Step::GrowClaim(_) if was_refused => plan.set_outdated("ResizeRefused", message),
            Step::BeginUpgrade(_) | Step::RollBack(_) | Step::PatchPod(_) if was_refused => {
                plan.set_outdated("UpgradeFailed", message);
            }
            // After a stale write, the next reconcile finds out whether someone else's object has the name.
            _ if was_refused || writes::was_stale(&error) => {
                plan.status.collector_pod = plan.pod.as_ref().map(|pod| pod.name_any());
                if was_refused {
                    if monitor.status.condition(READY).is_none_or(|ready| ready.message != message) {
                        let event = NewEvent::warning("FailedCreate", message.clone(), "");
                        writes::publish(client, monitor, &event).await;
                    }
                    plan.set_state(State::CollectorRejected, message);
                }
                break;
            }
            // Such as an admission webhook that is down, which a user can do something about.
            Step::CreatePod(_) | Step::CreateClaim(_) if status_code(&error) == Some(500) => {
                plan.set_state(State::CollectorRejected, message);
                break;
            }
            _ => return Err(error),
        }
    }
    Ok(())
}

/// Returns the Event that tells of it, if there is one.
async fn perform(
    monitors: &Monitors,
    monitor: &StoredMonitor,
    state: &mut ReconcileState,
    plan: &Plan,
    step: &Step,
) -> kube::Result<Option<NewEvent>> {
    let client = &monitors.context.client;
    if matches!(step, Step::CreateClaim(_) | Step::SetClaimOwner(_) | Step::ReplacePod(_)) {
        ensure_is_current(client, monitor).await?;
    }
    match (step, plan.pod.as_deref(), plan.claim.as_deref()) {
        (Step::GrantRights, ..) => account::grant(monitors.context, monitor.namespace()).await?,
        (Step::Publish(event), ..) => return Ok(Some(event.clone())),
        (Step::CreateClaim(manifest), ..) => return create::<Claim>(client, "claim", manifest).await,
        (Step::CreatePod(manifest), ..) => {
            state.has_requested_pod = true;
            return create::<CollectorPod>(client, "pod", manifest).await;
        }
        (Step::SetClaimOwner(patch) | Step::GrowClaim(patch), _, Some(claim)) => {
            writes::patch(client, claim, patch.clone()).await?;
        }
        (Step::DeleteClaim, _, Some(claim)) => writes::delete_unchanged(client, claim, None).await?,
        (_, Some(pod), _) => return change_pod(monitors, state, pod, step).await,
        // A plan has no other step without its pod.
        _ => {}
    }
    Ok(None)
}

async fn change_pod(
    monitors: &Monitors,
    state: &mut ReconcileState,
    pod: &CollectorPod,
    step: &Step,
) -> kube::Result<Option<NewEvent>> {
    let client = &monitors.context.client;
    let name = pod.name_any();
    let uid = pod.uid().unwrap_or_default();
    Ok(match step {
        Step::ReplacePod(reason) | Step::ReplaceFailedPod(reason) => {
            let deleted = writes::delete(client, pod).await?;
            if deleted && matches!(step, Step::ReplaceFailedPod(_)) {
                delay_next_replacement(state, pod);
            }
            deleted
                .then(|| NewEvent::normal("SuccessfulDelete", format!("Deleted pod {name}: {reason}"), uid))
        }
        Step::AbandonPod => {
            // It does not wait for the kubelet. It fails if the pod has changed, as when the kubelet is back.
            writes::delete_unchanged(client, pod, Some(0)).await?;
            let message = format!("Gave up on pod {name}, since its node does not respond");
            Some(NewEvent::warning("NodeLost", message, uid))
        }
        Step::BeginUpgrade(_) if !monitors.rollout.lock().reserve(pod) => None,
        Step::BeginUpgrade(patch) => {
            writes::patch(client, pod, patch.clone()).await?;
            let image = &monitors.context.options.collectors.image;
            Some(NewEvent::normal("Upgrading", format!("Moving pod {name} to {image}"), uid))
        }
        Step::RollBack(patch) => {
            writes::patch(client, pod, patch.clone()).await?;
            let image = pod.requested_image();
            let message = format!("{image} did not start on pod {name}, which has its old image back");
            Some(NewEvent::warning("UpgradeFailed", message, uid))
        }
        Step::PatchPod(patch) => writes::patch(client, pod, patch.clone()).await.map(|()| None)?,
        _ => None,
    })
}

/// Fails with a conflict if the cached monitor is stale. Acting on a stale one could leave a claim behind, hand a
/// claim to the garbage collector, or delete a working pod.
async fn ensure_is_current(client: &Client, cached: &StoredMonitor) -> kube::Result<()> {
    let live =
        Api::<StoredMonitor>::namespaced(client.clone(), cached.namespace()).get(cached.name()).await?;
    let is_same = live.uid() == cached.uid() && live.metadata.generation == cached.metadata.generation;
    if is_same && !live.is_terminating() {
        return Ok(());
    }
    Err(kube::Error::Api(Status::failure("the monitor has changed", "Conflict").with_code(409).boxed()))
}

async fn create<K: Namespaced>(
    client: &Client,
    kind: &str,
    manifest: &Value,
) -> kube::Result<Option<NewEvent>> {
    let child: K = writes::create(client, manifest).await?;
    let message = format!("Created {kind} {}", child.name_any());
    Ok(Some(NewEvent::normal("SuccessfulCreate", message, child.uid().unwrap_or_default())))
}

fn delay_next_replacement(state: &mut ReconcileState, pod: &CollectorPod) {
    let now = Timestamp::now();
    if shifted(pod.created(), HEALTHY_LIFETIME) < now {
        state.replacements.reset();
    }
    state.replace_after = shifted(now, state.replacements.next_wait(REPLACEMENT_CEILING / 4) * 4);
}
