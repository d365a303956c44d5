//! The PodMonitor controller: observe, plan, apply, and write the status.
//!
//! Children are removed by Kubernetes' garbage collector, through their owner references, so there is no
//! finalizer and nothing here runs for a deleted monitor.

mod apply;
mod claim;
mod context;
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
mod status;
mod step;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::runtime::controller::{self, Action, applier};
use podmonitor_api::StoredMonitor;
use podmonitor_client::explain;

pub use self::context::{Config, Context};
use crate::metadata::Metadata;
use crate::telemetry::Telemetry;
use crate::triggers::Queue;
use crate::writes;

/// This is short, so that a monitor recovers soon after a quota is raised.
const RETRY_CEILING: Duration = Duration::from_secs(20);

pub async fn run(context: Context, telemetry: &Arc<Telemetry>, queue: Queue, concurrency: u16) {
    let monitors = context.caches.monitors.clone();
    let (requests, config) =
        (queue.requests(monitors.clone()), controller::Config::default().concurrency(concurrency));
    let timed = |monitor, context: Arc<Context>| {
        let telemetry = Arc::clone(telemetry);
        async move { telemetry.time("podmonitor", reconcile(monitor, &context)).await }.boxed()
    };
    applier(timed, retry, Arc::new(context), monitors, requests, config).for_each(async |_| {}).await;
}

async fn reconcile(monitor: Arc<StoredMonitor>, context: &Context) -> kube::Result<Action> {
    if monitor.is_terminating() {
        return Ok(Action::await_change());
    }
    let now = Timestamp::now();
    let state = context.states.get(&monitor, &context.caches.monitors, now);
    let observed = observe::observe(context, &monitor, state, now).await?;
    let mut plan = plan::plan(&observed);
    let settled = apply::apply(context, &observed, &mut plan).await?;
    if let Some(status) = plan.status.changes(&monitor, now) {
        writes::status(&context.client, &*monitor, monitor.spec.is_ok(), &status, &monitor.status.conditions)
            .await?;
    }

    let retry = context.states.update(&monitor, |state| {
        if settled && !plan.is_blocked {
            state.retries.reset();
            return None;
        }
        Some(state.retries.next_wait(RETRY_CEILING))
    });
    Ok(plan.requeue.action(retry))
}

#[expect(clippy::needless_pass_by_value, reason = "kube's signature")]
fn retry(monitor: Arc<StoredMonitor>, error: &kube::Error, context: Arc<Context>) -> Action {
    let (namespace, name) = (monitor.namespace(), monitor.name());
    tracing::warn!(%namespace, %name, "cannot reconcile, and will try again: {}", explain(error));
    Action::requeue(context.states.update(&monitor, |state| state.retries.next_wait(RETRY_CEILING)))
}
