//! The PodMonitor controller: observe, plan, apply, and write the status.
//!
//! Children are removed by Kubernetes' garbage collector, through their owner references, so there is no
//! finalizer and nothing here runs for a deleted monitor.

mod apply;
mod claim;
mod fallback;
mod health;
mod observe;
mod observed;
mod plan;
#[cfg(test)]
mod plan_tests;
mod pod;
mod resources;
mod rollout;
mod state;
mod step;
mod upgrade;

use jiff::Timestamp;
use podmonitor_api::StoredMonitor;
use serde_json::json;

pub use self::state::Monitors;
use self::state::ReconcileState;
use crate::controller::Requeue;
use crate::metadata::Metadata;
use crate::writes;

impl Monitors {
    pub async fn reconcile(
        &self,
        monitor: &StoredMonitor,
        state: &mut ReconcileState,
    ) -> kube::Result<Requeue> {
        if monitor.is_terminating() {
            return Ok(Requeue::default());
        }
        let now = Timestamp::now();
        state.note_report(monitor, now);
        let settings = observe::validate(monitor, &self.context.options.namespace);
        let is_valid = settings.is_ok();
        let mut plan = match settings {
            Ok(settings) => plan::plan(&observe::observe(self, monitor, settings, *state, now).await?),
            Err(invalid) => {
                let pod = self.context.caches.pods.find(|pod| pod.is_owned_by(monitor));
                plan::for_invalid(monitor, pod, &invalid)
            }
        };
        if is_valid || plan.pod.is_some() {
            plan.steps.insert(0, step::Step::GrantRights);
        }
        apply::apply(self, monitor, state, &mut plan).await?;
        if let Some(status) = plan.status_change(monitor, now) {
            let existing = &monitor.status.conditions;
            writes::status(&self.context.client, monitor, monitor.spec.is_ok(), json!(status), existing)
                .await?;
        }
        Ok(plan.requeue)
    }
}
