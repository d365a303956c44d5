//! The PodMonitor controller: observe, plan, apply, report.
//!
//! Children are removed by Kubernetes' garbage collector, through their owner references, so there is no
//! finalizer and nothing here runs for a deleted monitor.

mod apply;
mod claim;
mod health;
mod memory;
mod observe;
mod plan;
#[cfg(test)]
mod plan_tests;
mod pod;
mod report;

mod rollout;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::runtime::controller::{Action, Config, applier};
use podmonitor_api::StoredMonitor;
use podmonitor_client::explain;

use self::memory::Memories;

use self::rollout::Rollout;
use crate::metadata::Metadata;
use crate::run::World;
use crate::triggers::Queue;

/// So that a monitor recovers soon after a quota is raised.
const RETRY_CEILING: Duration = Duration::from_secs(20);

struct Context {
    world: Arc<World>,
    memories: Memories,
    rollout: Rollout,
}

pub async fn control(world: Arc<World>, queue: Queue, concurrency: u16) {
    let monitors = world.monitors.clone();
    let context = Arc::new(Context { world, memories: Memories::default(), rollout: Rollout::default() });
    let requests = queue.requests(monitors.clone());
    let timed = |monitor, context: Arc<Context>| {
        async move { context.world.telemetry.time("podmonitor", reconcile(monitor, &context)).await }.boxed()
    };
    applier(timed, retry, context, monitors, requests, Config::default().concurrency(concurrency))
        .for_each(async |_| {})
        .await;
}

async fn reconcile(monitor: Arc<StoredMonitor>, context: &Context) -> kube::Result<Action> {
    if monitor.is_leaving() {
        return Ok(Action::await_change());
    }
    let (world, now) = (&*context.world, Timestamp::now());
    let memory = context.memories.recall(&monitor, &world.monitors, now);
    let observed = observe::observe(context, &monitor, memory, now).await?;
    let mut plan = plan::plan(&observed);
    let settled = apply::apply(context, &observed, &mut plan).await?;
    report::write(&world.client, &monitor, plan.report, now).await?;

    let retry = context.memories.update(&monitor, |memory| {
        if settled && !plan.is_blocked {
            memory.retries.reset();
            return None;
        }
        Some(memory.retries.next_wait(RETRY_CEILING))
    });
    Ok(retry.into_iter().chain(plan.look_again).min().map_or(Action::await_change(), Action::requeue))
}

#[expect(clippy::needless_pass_by_value, reason = "kube's signature")]
fn retry(monitor: Arc<StoredMonitor>, error: &kube::Error, context: Arc<Context>) -> Action {
    let (namespace, name) = (monitor.namespace(), monitor.name());
    tracing::warn!(%namespace, %name, "cannot reconcile, and will try again: {}", explain(error));
    Action::requeue(context.memories.update(&monitor, |memory| memory.retries.next_wait(RETRY_CEILING)))
}
