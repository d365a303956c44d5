//! Carries out a plan, and turns the API server's refusals into status and Events.

use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, Resource, ResourceExt};
use podmonitor_api::condition::READY;
use podmonitor_api::{State, StoredMonitor};
use podmonitor_client::events::Notice;
use podmonitor_client::{Namespaced, explain, status_code};
use podmonitor_recording::time::shifted;
use serde_json::Value;

use super::Context;
use super::observe::{Observed, Place};
use super::plan::{Plan, Step};
use crate::account;
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::writes;

/// As the kubelet's for a crashing container.
const REPLACEMENT_CEILING: Duration = Duration::from_mins(5);
/// A pod that lasted this long did not fail at once, and its successor need not wait.
const LASTED: Duration = Duration::from_mins(10);

/// Whether every step was done. If not, the plan's report says why, and it is to be tried again.
pub async fn apply(context: &Context, observed: &Observed<'_>, plan: &mut Plan) -> kube::Result<bool> {
    let (hands, mut settled) = (Hands { context, observed }, true);
    for step in std::mem::take(&mut plan.steps) {
        let Err(error) = hands.perform(&step).await else { continue };
        settled = false;
        let message = explain(&error);
        match (&step, status_code(&error)) {
            (Step::GrowClaim(_), Some(400 | 403 | 422)) => plan.report.set_outdated("ResizeRefused", message),
            (Step::BeginUpgrade(_) | Step::RollBack(_) | Step::PatchPod(_), Some(400 | 403 | 422)) => {
                plan.report.set_outdated("UpgradeFailed", message);
            }
            // The view was stale, or a stranger has the name. The next look will tell which.
            (_, Some(404 | 409)) => {
                plan.report.collector_pod = observed.pod.child().map(ResourceExt::name_any);
                break;
            }
            (_, Some(400 | 403 | 422)) => {
                plan.report.collector_pod = observed.pod.child().map(ResourceExt::name_any);
                if observed.monitor.status.condition(READY).is_none_or(|ready| ready.message != message) {
                    hands.tell(Notice::warning("FailedCreate", message.clone(), "")).await;
                }
                plan.report.set_state(State::CollectorRejected, message);
                break;
            }
            // Such as an admission webhook that is down, which a user can do something about.
            (Step::CreatePod(_) | Step::CreateClaim(_), Some(500)) => {
                plan.report.set_state(State::CollectorRejected, message);
                break;
            }
            _ => return Err(error),
        }
    }
    Ok(settled)
}

struct Hands<'a> {
    context: &'a Context,
    observed: &'a Observed<'a>,
}

impl Hands<'_> {
    async fn perform(&self, step: &Step) -> kube::Result<()> {
        let (client, monitor) = (&self.context.world.client, self.observed.monitor);
        let (pod, claim) = (self.observed.pod.child(), self.observed.claim.as_ref().and_then(Place::child));
        match (step, pod, claim) {
            (Step::CreateAccount, ..) => self.create_shared::<ServiceAccount>(&account::account()).await,
            (Step::CreateBinding, ..) => {
                self.create_shared::<RoleBinding>(&account::binding(monitor.namespace())).await
            }
            (Step::DeleteBinding, ..) => match &self.observed.binding {
                Some(binding) => writes::delete::<RoleBinding>(client, binding).await.map(drop),
                None => Ok(()),
            },
            (Step::CreateClaim(manifest), ..) => {
                self.confirm_monitor().await?;
                self.create::<Claim>("claim", manifest).await
            }
            (Step::SetClaimOwner(patch), _, Some(claim)) => {
                self.confirm_monitor().await?;
                writes::patch(client, claim, patch.clone()).await
            }
            (Step::GrowClaim(patch), _, Some(claim)) => writes::patch(client, claim, patch.clone()).await,
            (Step::CreatePod(manifest), ..) => {
                self.context.memories.update(monitor, |memory| memory.has_created = true);
                self.create::<CollectorPod>("pod", manifest).await
            }
            (Step::ReplacePod(reason), Some(pod), _) => {
                self.confirm_monitor().await?;
                self.delete(pod, reason).await.map(drop)
            }
            (Step::ReplaceFailedPod(reason), Some(pod), _) => {
                if self.delete(pod, reason).await? {
                    self.delay_next_replacement(pod);
                }
                Ok(())
            }
            (Step::BeginUpgrade(_), Some(pod), _) if !self.context.rollout.reserve(pod) => Ok(()),
            (Step::BeginUpgrade(patch), Some(pod), _) => {
                let message = format!("Moving pod {} to {}", pod.name_any(), self.observed.collectors.image);
                self.change_image(
                    pod,
                    patch,
                    Notice::normal("Upgrading", message, pod.uid().unwrap_or_default()),
                )
                .await
            }
            (Step::RollBack(patch), Some(pod), _) => {
                let message = format!(
                    "{} did not start on pod {}, which has its old image back",
                    pod.image(),
                    pod.name_any()
                );
                self.change_image(
                    pod,
                    patch,
                    Notice::warning("UpgradeFailed", message, pod.uid().unwrap_or_default()),
                )
                .await
            }
            (Step::PatchPod(patch), Some(pod), _) => writes::patch(client, pod, patch.clone()).await,
            // A plan changes only the children that it was shown.
            _ => Ok(()),
        }
    }

    /// Before a write that a stale view could make harmful: a claim left behind, given to the garbage collector,
    /// or a working pod deleted. Fails as a conflict if the monitor is not as the cache has it.
    async fn confirm_monitor(&self) -> kube::Result<()> {
        let cached = self.observed.monitor;
        let api = Api::<StoredMonitor>::namespaced(self.context.world.client.clone(), cached.namespace());
        let live = api.get(cached.name()).await?;
        if live.metadata.uid == cached.metadata.uid
            && live.metadata.generation == cached.metadata.generation
            && !live.is_leaving()
        {
            return Ok(());
        }
        Err(kube::Error::Api(
            kube::core::Status::failure("the monitor has changed", "Conflict").with_code(409).boxed(),
        ))
    }

    /// Another monitor of the namespace may have come first.
    async fn create_shared<K: Namespaced>(&self, manifest: &Value) -> kube::Result<()> {
        match writes::create::<K>(&self.context.world.client, self.observed.monitor.namespace(), manifest)
            .await
        {
            Err(error) if status_code(&error) != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    async fn create<K: Namespaced>(&self, kind: &str, manifest: &Value) -> kube::Result<()> {
        let child: K =
            writes::create(&self.context.world.client, self.observed.monitor.namespace(), manifest).await?;
        let message = format!("Created {kind} {}", child.name_any());
        self.tell(Notice::normal("SuccessfulCreate", message, child.uid().unwrap_or_default())).await;
        Ok(())
    }

    async fn change_image(&self, pod: &CollectorPod, patch: &Value, notice: Notice) -> kube::Result<()> {
        writes::patch(&self.context.world.client, pod, patch.clone()).await?;
        self.tell(notice).await;
        Ok(())
    }

    async fn delete(&self, pod: &CollectorPod, reason: &str) -> kube::Result<bool> {
        let deleted = writes::delete(&self.context.world.client, pod).await?;
        if deleted {
            let message = format!("Deleted pod {}: {reason}", pod.name_any());
            self.tell(Notice::normal("SuccessfulDelete", message, pod.uid().unwrap_or_default())).await;
        }
        Ok(deleted)
    }

    fn delay_next_replacement(&self, pod: &CollectorPod) {
        let now = self.observed.now;
        self.context.memories.update(self.observed.monitor, |memory| {
            if shifted(pod.created(), LASTED) < now {
                memory.replacements.reset();
            }
            memory.replace_after = shifted(now, memory.replacements.next_wait(REPLACEMENT_CEILING / 4) * 4);
        });
    }

    async fn tell(&self, notice: Notice) {
        writes::tell(&self.context.world.client, &self.observed.monitor.object_ref(&()), &notice).await;
    }
}
