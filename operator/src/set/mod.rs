//! The PodMonitorSet controller. It makes, changes and deletes monitors; the monitors' own controller does the rest.

mod apply;
mod monitor;
mod owners;
mod plan;
#[cfg(test)]
mod plan_tests;
mod pods;

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::SelectorExt;
use podmonitor_api::set::{Scope, SetSettings, StoredSet};

use self::owners::{Match, Owners};
use self::pods::PodWatches;
use crate::context::Context;
use crate::controller::Requeue;
use crate::metadata::Metadata;

/// A rollout changes many pods at once, and one reconcile covers them all.
pub const DEBOUNCE: Duration = Duration::from_millis(200);

pub struct Sets {
    context: &'static Context,
    pods: PodWatches,
    owners: Owners,
}

impl Sets {
    pub fn new(context: &'static Context) -> Self {
        Self { context, pods: PodWatches::default(), owners: Owners::new(context.client.clone()) }
    }

    /// For when a set may be gone.
    pub fn forget_unused(&self) {
        let sets = self.context.caches.sets.state();
        self.pods.keep_only(&sets.iter().map(|set| set.namespace_name()).collect());
        if sets.is_empty() {
            self.owners.forget();
        }
    }

    pub async fn reconcile(&self, set: &StoredSet) -> kube::Result<Requeue> {
        let Context { client, caches, .. } = self.context;
        let namespace = set.namespace_name();
        // If the pods have not been listed yet, the set is reconciled again once they are.
        let Some(listed) = self.pods.of(self.context, namespace).filter(|_| !set.is_terminating()) else {
            return Ok(Requeue::default());
        };
        let settings = match set.spec.as_ref().map_err(Clone::clone).and_then(SetSettings::new) {
            Ok(settings) => settings,
            Err(invalid) => return apply::apply(client, set, plan::for_invalid(set, &invalid)).await,
        };
        let mut pods = Vec::new();
        for pod in listed {
            let matches = match &settings.scope {
                Scope::Selector(selector) if selector.matches(pod.labels()) => Match::Yes,
                Scope::Selector(_) => Match::No,
                Scope::Owner(target) => {
                    self.owners.lead_to(target, namespace, pod.owner_references()).await?
                }
            };
            pods.push((pod, matches));
        }
        let monitors = caches.monitors.state_filter(|monitor| monitor.namespace() == namespace);
        let mut plan = plan::plan(set, &settings, &pods, &monitors, Timestamp::now());
        // Owners are not watched, so an adoption or a new right shows only in a later reconcile.
        if matches!(settings.scope, Scope::Owner(_)) {
            plan.requeue.within(owners::FRESH_FOR);
        }
        apply::apply(client, set, plan).await
    }
}
