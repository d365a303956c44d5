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

/// Reconciles an object after a change that bears on it, and when its last reconcile asked for that. `S` is what one
/// reconcile of an object leaves for the next.
pub async fn for_each<K: Namespaced, S: Default>(
    context: &Context,
    cache: &Cache<K>,
    debounce: Duration,
    reconcile: impl AsyncFn(&K, &mut S) -> kube::Result<Requeue>,
) {
    let kind = K::kind(&()).to_lowercase();
    // By UID. An object's entry is taken out while it is reconciled, which is never twice at once.
    let remembered = Mutex::new(HashMap::<_, (Backoff, S)>::new());
    let once = async |object: Arc<K>| {
        let (mut backoff, mut state) = remembered.lock().remove(&object.uid()).unwrap_or_default();
        let outcome = context.telemetry.time(&kind, reconcile(&object, &mut state)).await;
        let mut requeue = outcome.unwrap_or_else(|error| {
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            tracing::warn!(%namespace, %name, "cannot reconcile the {kind}, and will try again: {}", explain(&error));
            Requeue { after: None, is_blocked: true }
        });
        if requeue.is_blocked {
            requeue.within(backoff.next_wait(RETRY_CEILING));
        } else {
            backoff.reset();
        }
        let mut all = remembered.lock();
        all.insert(object.uid(), (backoff, state));
        // Those of deleted objects are still here.
        if all.len() > 2 * cache.len() + 16 {
            *all = cache.state().iter().filter_map(|it| all.remove_entry(&it.uid())).collect();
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
            backoff.next_wait(RETRY_CEILING).min(period)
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

/// One that fails does not hold up the others. A stale write is routine, so its error hides no other.
pub async fn try_all<T>(
    items: impl IntoIterator<Item = T>,
    attempt: impl AsyncFn(T) -> kube::Result<()>,
) -> kube::Result<()> {
    let mut errors = Vec::new();
    for item in items {
        errors.extend(attempt(item).await.err());
    }
    errors.into_iter().min_by_key(writes::was_stale).map_or(Ok(()), Err)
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

#[cfg(test)]
mod tests {
    use kube::core::Status;
    use podmonitor_client::status_code;
    use tokio::time::Instant;

    use super::*;

    fn answer(code: u16) -> kube::Result<()> {
        if code == 200 { Ok(()) } else { Err(kube::Error::Api(Status::default().with_code(code).boxed())) }
    }

    /// The seconds between passes that get these answers. It is woken once, an hour after the start.
    async fn waits(period: Duration, codes: &[u16]) -> Vec<u64> {
        let wake = Notify::new();
        let times = Mutex::new(Vec::new());
        let pass = async || {
            let mut times = times.lock();
            times.push(Instant::now());
            answer(*codes.get(times.len() - 1).unwrap_or(&200))
        };
        let two_hours = async {
            sleep(Duration::from_hours(1)).await;
            wake.notify_one();
            sleep(Duration::from_hours(1)).await;
        };
        tokio::select! {
            () = repeat("test", &wake, period, Duration::from_secs(1), pass) => {}
            () = two_hours => {}
        }
        times.into_inner().windows(2).map(|pair| (pair[1] - pair[0]).as_secs()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_pass_is_retried_with_backoff_until_it_succeeds_and_then_waits_to_be_woken() {
        let waits = waits(Duration::MAX, &[500, 409, 500, 500, 500, 500, 500, 200, 500]).await;
        assert!(matches!(waits[..], [1, 2, _, _, _, 11..=21, 11..=21, 3500..3600, 1]), "{waits:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn passes_come_once_in_a_period_whether_or_not_they_fail() {
        let waits = waits(Duration::from_secs(5), &[500; 9]).await;
        assert_eq!(waits[5..12], [6; 7]);
    }

    #[tokio::test]
    async fn every_item_is_tried_and_a_conflict_hides_no_refusal() {
        let tried = Mutex::new(0);
        let attempt = async |code| {
            *tried.lock() += 1;
            answer(code)
        };
        let error = try_all([409, 403, 404, 200], attempt).await.unwrap_err();
        assert_eq!((status_code(&error), tried.into_inner()), (Some(403), 4));
    }
}
