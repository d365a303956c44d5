//! Carries out a plan, and turns the API server's refusals into status and Events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, Resource, ResourceExt};
use podmonitor_api::conditions::READY;
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Namespaced, explain, status_code};
use podmonitor_recording::time::shifted;
use serde::Serialize;
use serde_json::Value;

use super::context::Context;
use super::observed::Observed;
use super::step::{Plan, Step};
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::{account, writes};

/// The same as the kubelet's for a crashing container.
const REPLACEMENT_CEILING: Duration = Duration::from_mins(5);
/// A pod that lasted this long did not fail at once, and its successor need not wait.
const HEALTHY_LIFETIME: Duration = Duration::from_mins(10);

/// Whether every step was done. If not, the plan's status says why, and it is to be tried again.
pub async fn apply(context: &Context, observed: &Observed<'_>, plan: &mut Plan) -> kube::Result<bool> {
    let (applier, mut settled) = (Applier { context, observed }, true);
    for step in std::mem::take(&mut plan.steps) {
        let Err(error) = applier.perform(&step).await else { continue };
        settled = false;
        let message = explain(&error);
        match (&step, status_code(&error)) {
            (Step::GrowClaim(_), Some(400 | 403 | 422)) => plan.status.set_outdated("ResizeRefused", message),
            (Step::BeginUpgrade(_) | Step::RollBack(_) | Step::PatchPod(_), Some(400 | 403 | 422)) => {
                plan.status.set_outdated("UpgradeFailed", message);
            }
            // The cache was stale, or someone else's object has the name. The next reconcile finds out which.
            (_, Some(404 | 409)) => {
                plan.status.collector_pod = observed.pod.existing().map(ResourceExt::name_any);
                break;
            }
            (_, Some(400 | 403 | 422)) => {
                plan.status.collector_pod = observed.pod.existing().map(ResourceExt::name_any);
                if observed.monitor.status.condition(READY).is_none_or(|ready| ready.message != message) {
                    applier.publish(NewEvent::warning("FailedCreate", message.clone(), "")).await;
                }
                plan.status.set_state(State::CollectorRejected, message);
                break;
            }
            // Such as an admission webhook that is down, which a user can do something about.
            (Step::CreatePod(_) | Step::CreateClaim(_), Some(500)) => {
                plan.status.set_state(State::CollectorRejected, message);
                break;
            }
            _ => return Err(error),
        }
    }
    Ok(settled)
}

struct Applier<'a> {
    context: &'a Context,
    observed: &'a Observed<'a>,
}

impl Applier<'_> {
    async fn perform(&self, step: &Step) -> kube::Result<()> {
        let (client, monitor) = (&self.context.client, self.observed.monitor);
        match (step, self.observed.pod.existing(), self.observed.existing_claim()) {
            (Step::CreateAccount, ..) => self.create_shared::<ServiceAccount>(&account::account()).await,
            (Step::CreateBinding, ..) => {
                self.create_shared::<RoleBinding>(&account::binding(monitor.namespace())).await
            }
            (Step::DeleteBinding, ..) => match &self.observed.binding {
                Some(binding) => writes::delete::<RoleBinding>(client, binding).await.map(drop),
                None => Ok(()),
            },
            (Step::CreateClaim(manifest), ..) => {
                self.ensure_monitor_is_current().await?;
                self.create::<Claim>("claim", manifest).await
            }
            (Step::SetClaimOwner(patch), _, Some(claim)) => {
                self.ensure_monitor_is_current().await?;
                writes::patch(client, claim, patch.clone()).await
            }
            (Step::GrowClaim(patch), _, Some(claim)) => writes::patch(client, claim, patch.clone()).await,
            (Step::DeleteClaim, _, Some(claim)) => writes::delete_unchanged(client, claim).await,
            (Step::Publish(event), ..) => {
                self.publish(event.clone()).await;
                Ok(())
            }
            (Step::CreatePod(manifest), ..) => {
                self.context.states.update(monitor, |state| state.has_requested_pod = true);
                self.create::<CollectorPod>("pod", manifest).await
            }
            (Step::ReplacePod(reason), Some(pod), _) => {
                self.ensure_monitor_is_current().await?;
                self.delete(pod, reason).await.map(drop)
            }
            (Step::ReplaceFailedPod(reason), Some(pod), _) => {
                if self.delete(pod, reason).await? {
                    self.delay_next_replacement(pod);
                }
                Ok(())
            }
            (Step::AbandonPod, Some(pod), _) => {
                writes::force_delete(client, pod).await?;
                let message = format!("Gave up on pod {}, since its node does not respond", pod.name_any());
                self.publish(NewEvent::warning("NodeLost", message, pod.uid().unwrap_or_default())).await;
                Ok(())
            }
            (Step::BeginUpgrade(_), Some(pod), _) if !self.context.rollout.reserve(pod) => Ok(()),
            (Step::BeginUpgrade(patch), Some(pod), _) => {
                let message =
                    format!("Moving pod {} to {}", pod.name_any(), self.observed.config.collectors.image);
                self.change_image(
                    pod,
                    patch,
                    NewEvent::normal("Upgrading", message, pod.uid().unwrap_or_default()),
                )
                .await
            }
            (Step::RollBack(patch), Some(pod), _) => {
                let message = format!(
                    "{} did not start on pod {}, which has its old image back",
                    pod.requested_image(),
                    pod.name_any()
                );
                self.change_image(
                    pod,
                    patch,
                    NewEvent::warning("UpgradeFailed", message, pod.uid().unwrap_or_default()),
                )
                .await
            }
            (Step::PatchPod(patch), Some(pod), _) => writes::patch(client, pod, patch.clone()).await,
            // A plan has no such step without the pod or the claim.
            _ => Ok(()),
        }
    }

    /// Fails with a conflict if the cached monitor is stale. Acting on a stale one could leave a claim behind, hand a
    /// claim to the garbage collector, or delete a working pod.
    async fn ensure_monitor_is_current(&self) -> kube::Result<()> {
        let cached = self.observed.monitor;
        let api = Api::<StoredMonitor>::namespaced(self.context.client.clone(), cached.namespace());
        let live = api.get(cached.name()).await?;
        if live.metadata.uid == cached.metadata.uid
            && live.metadata.generation == cached.metadata.generation
            && !live.is_terminating()
        {
            return Ok(());
        }
        Err(kube::Error::Api(
            kube::core::Status::failure("the monitor has changed", "Conflict").with_code(409).boxed(),
        ))
    }

    /// Another monitor of the namespace may have come first.
    async fn create_shared<K: Namespaced>(&self, manifest: &impl Serialize) -> kube::Result<()> {
        match writes::create::<K>(&self.context.client, self.observed.monitor.namespace(), manifest).await {
            Err(error) if status_code(&error) != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    async fn create<K: Namespaced>(&self, kind: &str, manifest: &impl Serialize) -> kube::Result<()> {
        let child: K =
            writes::create(&self.context.client, self.observed.monitor.namespace(), manifest).await?;
        let message = format!("Created {kind} {}", child.name_any());
        self.publish(NewEvent::normal("SuccessfulCreate", message, child.uid().unwrap_or_default())).await;
        Ok(())
    }

    async fn change_image(&self, pod: &CollectorPod, patch: &Value, event: NewEvent) -> kube::Result<()> {
        writes::patch(&self.context.client, pod, patch.clone()).await?;
        self.publish(event).await;
        Ok(())
    }

    async fn delete(&self, pod: &CollectorPod, reason: &str) -> kube::Result<bool> {
        let deleted = writes::delete(&self.context.client, pod).await?;
        if deleted {
            let message = format!("Deleted pod {}: {reason}", pod.name_any());
            self.publish(NewEvent::normal("SuccessfulDelete", message, pod.uid().unwrap_or_default())).await;
        }
        Ok(deleted)
    }

    fn delay_next_replacement(&self, pod: &CollectorPod) {
        let now = self.observed.now;
        self.context.states.update(self.observed.monitor, |state| {
            if shifted(pod.created(), HEALTHY_LIFETIME) < now {
                state.replacements.reset();
            }
            state.replace_after = shifted(now, state.replacements.next_wait(REPLACEMENT_CEILING / 4) * 4);
        });
    }

    async fn publish(&self, event: NewEvent) {
        writes::publish_event(&self.context.client, &self.observed.monitor.object_ref(&()), &event).await;
    }
}
