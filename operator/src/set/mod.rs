//! The PodMonitorSet controller. It makes, changes and deletes monitors; the monitors' own controller does the rest.

mod apply;
mod member;
mod owners;
mod plan;
#[cfg(test)]
mod plan_tests;
mod pods;
mod removals;
mod template;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, applier};
use podmonitor_api::set::{Scope, SetSettings, StoredSet};
use podmonitor_client::{explain, jitter, quantity};
use tokio::sync::Notify;

use self::owners::Owners;
pub use self::plan::RELEASED;
use self::plan::{Match, Observed, SeenPod};
use self::pods::PodWatches;
use crate::metadata::Metadata;
use crate::run::World;
use crate::triggers::{Queue, Triggers};

/// A rollout changes many pods at once, and one look does for all of them.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);

struct Context {
    world: Arc<World>,
    pods: PodWatches,
    owners: Owners,
}

/// `deletions` tells that a set may be gone.
pub async fn control(
    world: Arc<World>,
    triggers: Triggers,
    queue: Queue,
    deletions: &Notify,
    concurrency: u16,
) {
    let (sets, pods) = (world.sets.clone(), PodWatches::new(world.client.clone(), triggers));
    let context = Arc::new(Context { owners: Owners::new(world.client.clone()), world, pods });
    let timed = |set, context: Arc<Context>| {
        async move { context.world.telemetry.time("podmonitorset", reconcile(set, &context)).await }.boxed()
    };
    let config = Config::default().concurrency(concurrency).debounce(DEBOUNCE);
    let reconciles =
        applier(timed, retry, Arc::clone(&context), sets.clone(), queue.requests(sets.clone()), config);
    let tidy = async {
        loop {
            deletions.notified().await;
            context.pods.keep_only(&sets.state().iter().filter_map(|set| set.namespace()).collect());
            if sets.is_empty() {
                context.owners.forget();
            }
        }
    };
    tokio::join!(reconciles.for_each(async |_| {}), tidy);
}

async fn reconcile(set: Arc<StoredSet>, context: &Context) -> kube::Result<Action> {
    let (namespace, world) = (set.namespace().unwrap_or_default(), &*context.world);
    // The watch's first list is a trigger.
    let Some(listed) = context.pods.of(&namespace).filter(|_| !set.is_leaving()) else {
        return Ok(Action::await_change());
    };
    let settings = set.spec.as_ref().map_err(Clone::clone).and_then(|spec| SetSettings::new(spec, quantity));
    let mut pods = BTreeMap::new();
    for pod in listed {
        let verdict = match settings.as_ref().map(|settings| &settings.scope) {
            Ok(Scope::Selector(selector)) => kube::core::SelectorExt::matches(selector, pod.labels()).into(),
            Ok(Scope::Owner(target)) => {
                context.owners.lead_to(target, &namespace, pod.owner_references()).await?
            }
            Err(_) => Match::No,
        };
        pods.insert(
            pod.name_any(),
            SeenPod { verdict, created: pod.created(), is_leaving: pod.is_leaving() },
        );
    }
    // Owners are not watched, so an adoption or a new right shows only on a later look.
    let recheck =
        matches!(settings, Ok(SetSettings { scope: Scope::Owner(_), .. })).then_some(owners::FRESH_FOR);
    let monitors = world.monitors.state_filter(|monitor| monitor.namespace() == namespace);
    let plan = plan::plan(&Observed { set: &set, settings, pods, monitors, now: Timestamp::now() });
    let look_again = plan.look_again.into_iter().chain(recheck).min();
    let wait = apply::apply(&world.client, &set, plan).await?.into_iter().chain(look_again).min();
    Ok(wait.map_or(Action::await_change(), Action::requeue))
}

#[expect(clippy::needless_pass_by_value, reason = "kube's signature")]
fn retry(set: Arc<StoredSet>, error: &kube::Error, _: Arc<Context>) -> Action {
    let (namespace, name) = (set.namespace().unwrap_or_default(), set.name_any());
    tracing::warn!(%namespace, %name, "cannot reconcile the set, and will try again: {}", explain(error));
    Action::requeue(jitter(RETRY, 50, 150))
}
