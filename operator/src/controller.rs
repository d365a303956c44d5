//! When a monitor or a set is reconciled: after a change that bears on it, and at a time that its last plan asked for.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, applier};
use podmonitor_client::{Namespaced, explain};
use podmonitor_recording::time::elapsed;

use crate::caches::Cache;
use crate::context::Context;

pub trait Controller {
    type Object: Namespaced;
    /// In the metrics.
    const NAME: &str;
    const DEBOUNCE: Duration;

    async fn reconcile(&self, object: &Self::Object) -> kube::Result<Requeue>;

    /// The wait after a reconcile that failed.
    fn next_retry(&self, object: &Self::Object) -> Duration;

    async fn run(&self, context: &Context, cache: &Cache<Self::Object>) {
        let reconcile = |object: Arc<Self::Object>, _| {
            let timed = async move { context.telemetry.time(Self::NAME, self.reconcile(&object)).await };
            timed.map(|outcome| Ok(outcome?.0.map_or(Action::await_change(), Action::requeue))).boxed_local()
        };
        let retry = |object: Arc<Self::Object>, error: &kube::Error, _| {
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            let cause = explain(error);
            tracing::warn!(%namespace, %name, "cannot reconcile the {}, and will try again: {cause}", Self::NAME);
            Action::requeue(self.next_retry(&object))
        };
        let config = Config::default().concurrency(context.options.concurrency).debounce(Self::DEBOUNCE);
        let requests = cache.requests().map(Ok::<_, Infallible>);
        applier(reconcile, retry, Arc::new(()), (**cache).clone(), requests, config)
            .for_each(async |_| {})
            .await;
    }
}

/// When to reconcile an object again, though nothing about it changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requeue(pub Option<Duration>);

impl Requeue {
    pub fn within(&mut self, wait: Duration) {
        self.0 = Some(self.0.map_or(wait, |sooner| sooner.min(wait)));
    }

    /// If it has not, the object is reconciled again once it has.
    pub fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.within(elapsed(now, time) + Duration::from_millis(100));
        }
        now >= time
    }
}
