//! The operator's two kinds of loop: one that reconciles each object of a kind, and one that goes over all at once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, applier};
use parking_lot::Mutex;
use podmonitor_client::{Backoff, LogOnce, Namespaced, explain};
use podmonitor_recording::time::elapsed;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::caches::Cache;
use crate::context::Context;
use crate::writes;

/// This is short, so that a monitor recovers soon after a quota is raised.
const RETRY_CEILING: Duration = Duration::from_secs(20);

/// Reconciles an object after a change that bears on it, and when its last reconcile asked for that.
pub async fn for_each<K: Namespaced>(
    context: &Context,
    cache: &Cache<K>,
    debounce: Duration,
    reconcile: impl AsyncFn(&K) -> kube::Result<Requeue>,
) {
    let kind = K::kind(&()).to_lowercase();
    let blocked = Mutex::new(HashMap::<_, Backoff>::new());
    let once = async |object: Arc<K>| {
        let mut requeue = context.telemetry.time(&kind, reconcile(&object)).await.unwrap_or_else(|error| {
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            tracing::warn!(%namespace, %name, "cannot reconcile the {kind}, and will try again: {}", explain(&error));
            Requeue { after: None, is_blocked: true }
        });
        let mut blocked = blocked.lock();
        // An object that was deleted while it was blocked is still here.
        if blocked.len() > 2 * cache.len() + 16 {
            blocked.clear();
        }
        if requeue.is_blocked {
            requeue.within(blocked.entry(object.uid()).or_default().next_wait(RETRY_CEILING));
        } else {
            blocked.remove(&object.uid());
        }
        Ok::<_, Infallible>(requeue.after.map_or(Action::await_change(), Action::requeue))
    };
    let config = Config::default().concurrency(context.options.concurrency).debounce(debounce);
    let requests = cache.requests().map(Ok::<_, Infallible>);
    let run = |object, _| once(object).boxed_local();
    let reconciles =
        applier(run, |_, never, _| match *never {}, Arc::new(()), (**cache).clone(), requests, config);
    reconciles.for_each(async |_| {}).await;
}

/// Makes a `pass` now, after each `wake`, and at least once in `period`. With the `pause`, many changes cause one pass.
pub async fn repeat(
    task: &str,
    wake: &Notify,
    period: Duration,
    pause: Duration,
    pass: impl AsyncFn() -> kube::Result<()>,
) {
    let mut backoff = Backoff::default();
    let mut warning = LogOnce::default();
    loop {
        let error = pass().await.err();
        let wait = if error.is_some() {
            backoff.next_wait(RETRY_CEILING)
        } else {
            backoff.reset();
            period
        };
        let cause = error.filter(|error| !writes::was_stale(error)).map(|error| explain(&error));
        warning.update(cause.map(|cause| format!("cannot {task}, and will keep trying: {cause}")));
        let _ = timeout(wait, wake.notified()).await;
        sleep(pause).await;
    }
}

/// When to reconcile an object again, though nothing about it changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requeue {
    pub after: Option<Duration>,
    /// It waits for something that no watch shows, so it is retried with backoff.
    pub is_blocked: bool,
}

impl Requeue {
    pub fn within(&mut self, wait: Duration) {
        self.after = Some(self.after.map_or(wait, |sooner| sooner.min(wait)));
    }

    /// If it has not, the object is reconciled again once it has.
    pub fn has_come(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.within(elapsed(now, time) + Duration::from_millis(100));
        }
        now >= time
    }
}
