//! The PodMonitorSet controller. It makes, changes and deletes monitors; the monitors' own controller does the rest.

mod apply;
mod monitor;
mod observed;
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
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::Store;
use kube::{Client, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::set::{Scope, SetSettings, StoredSet};
use podmonitor_client::{explain, jitter};
use tokio::sync::Notify;

use self::observed::{Match, Observed, ObservedPod};
use self::owners::Owners;
use self::pods::PodWatches;
use crate::metadata::Metadata;
use crate::telemetry::Telemetry;
use crate::triggers::{Queue, Triggers};

/// A rollout changes many pods at once, and one reconcile covers them all.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);

pub struct Context {
    client: Client,
    sets: Store<StoredSet>,
    monitors: Store<StoredMonitor>,
    pods: PodWatches,
    owners: Owners,
}

impl Context {
    pub fn new(
        client: Client,
        sets: Store<StoredSet>,
        monitors: Store<StoredMonitor>,
        triggers: Triggers,
    ) -> Self {
        let (pods, owners) = (PodWatches::new(client.clone(), triggers), Owners::new(client.clone()));
        Self { client, sets, monitors, pods, owners }
    }
}

/// `deletions` is notified when a set may be gone.
pub async fn run(
    context: Context,
    telemetry: &Arc<Telemetry>,
    queue: Queue,
    deletions: &Notify,
    concurrency: u16,
) {
    let (sets, context) = (context.sets.clone(), Arc::new(context));
    let timed = |set, context: Arc<Context>| {
        let telemetry = Arc::clone(telemetry);
        async move { telemetry.time("podmonitorset", reconcile(set, &context)).await }.boxed()
    };
    let config = Config::default().concurrency(concurrency).debounce(DEBOUNCE);
    let reconciles =
        applier(timed, retry, Arc::clone(&context), sets.clone(), queue.requests(sets.clone()), config);
    let stop_unused_watches = async {
        loop {
            deletions.notified().await;
            context.pods.keep_only(&sets.state().iter().filter_map(|set| set.namespace()).collect());
            if sets.is_empty() {
                context.owners.forget();
            }
        }
    };
    tokio::join!(reconciles.for_each(async |_| {}), stop_unused_watches);
}

async fn reconcile(set: Arc<StoredSet>, context: &Context) -> kube::Result<Action> {
    let namespace = set.namespace().unwrap_or_default();
    // If the pods have not been listed yet, the set is reconciled again once they are.
    let Some(listed) = context.pods.of(&namespace).filter(|_| !set.is_terminating()) else {
        return Ok(Action::await_change());
    };
    let settings = set.spec.as_ref().map_err(Clone::clone).and_then(SetSettings::new);
    let mut pods = BTreeMap::new();
    for pod in listed {
        let matches = match settings.as_ref().map(|settings| &settings.scope) {
            Ok(Scope::Selector(selector)) => kube::core::SelectorExt::matches(selector, pod.labels()).into(),
            Ok(Scope::Owner(target)) => {
                context.owners.lead_to(target, &namespace, pod.owner_references()).await?
            }
            Err(_) => Match::No,
        };
        pods.insert(
            pod.name_any(),
            ObservedPod {
                matches,
                created: pod.created(),
                is_terminating: pod.is_terminating(),
                has_ended: pod.has_ended(),
            },
        );
    }
    // Owners are not watched, so an adoption or a new right shows only in a later reconcile.
    let recheck =
        matches!(settings, Ok(SetSettings { scope: Scope::Owner(_), .. })).then_some(owners::FRESH_FOR);
    let monitors = context.monitors.state_filter(|monitor| monitor.namespace() == namespace);
    let plan = plan::plan(&Observed { set: &set, settings, pods, monitors, now: Timestamp::now() });
    let requeue = plan.requeue;
    let retry = apply::apply(&context.client, &set, plan).await?;
    Ok(requeue.action(retry.into_iter().chain(recheck).min()))
}

#[expect(clippy::needless_pass_by_value, reason = "kube's signature")]
fn retry(set: Arc<StoredSet>, error: &kube::Error, _: Arc<Context>) -> Action {
    let (namespace, name) = (set.namespace().unwrap_or_default(), set.name_any());
    tracing::warn!(%namespace, %name, "cannot reconcile the set, and will try again: {}", explain(error));
    Action::requeue(jitter(RETRY, 50, 150))
}
