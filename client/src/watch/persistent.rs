//! Watches that back off for as long as they fail. kube's own backoff starts over with each attempt to list.

use futures::stream::{self, BoxStream, Stream, StreamExt};
use kube::runtime::watcher;
use tokio::time::{Instant, sleep};

use super::update::{CEILING, RECOVERED_AFTER, WatchFailure};
use crate::backoff::Backoff;

/// The items of the watcher that `start` makes. After an error it waits, and starts a new one. The new list
/// shows the caller that the failure is over, which a resumed watch would not.
pub fn persistent<T, S>(start: impl Fn() -> S + Send + 'static) -> BoxStream<'static, Result<T, WatchFailure>>
where
    T: Send + 'static,
    S: Stream<Item = Result<T, watcher::Error>> + Send + 'static,
{
    let state = (start().boxed(), start, Backoff::default(), Instant::now(), None);
    stream::unfold(state, async |(mut events, start, mut backoff, mut since, wait)| {
        if let Some(wait) = wait {
            sleep(wait).await;
            (events, since) = (start().boxed(), Instant::now());
        }
        let item = events.next().await?.map_err(|error| WatchFailure::from(&error));
        if since.elapsed() > RECOVERED_AFTER {
            backoff.reset();
        }
        let wait = item.is_err().then(|| backoff.next_wait(CEILING));
        Some((item, (events, start, backoff, since, wait)))
    })
    .boxed()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kube::runtime::watcher::Event;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_list_that_keeps_failing_is_tried_less_and_less_often() {
        let failing = || stream::iter([Ok(Event::<()>::Init), Err(watcher::Error::NoResourceVersion)]);
        let items = persistent(failing).take_until(sleep(Duration::from_secs(30)));
        let attempts = items.filter(|item| std::future::ready(item.is_err())).count().await;
        assert!((5..=9).contains(&attempts), "{attempts}");
    }
}
