//! Watches that back off for as long as they fail. kube's own backoff starts over with each attempt to list.

use std::fmt::Debug;
use std::time::Duration;

use futures::stream::{self, BoxStream, Stream, StreamExt};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::{Backoff, explain, status_code};

const CEILING: Duration = Duration::from_secs(10);
/// A watch that has not failed for this long is well again.
const RECOVERED_AFTER: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchFailure {
    pub code: Option<u16>,
    pub message: String,
}

impl WatchFailure {
    pub fn is_forbidden(&self) -> bool {
        matches!(self.code, Some(401 | 403))
    }

    /// The server no longer has the history to resume from. That is routine, and a new list mends it.
    pub fn is_expiry(&self) -> bool {
        self.code == Some(410)
    }
}

impl From<&watcher::Error> for WatchFailure {
    fn from(error: &watcher::Error) -> Self {
        use watcher::Error::{
            InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
        };
        let code = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => status_code(error),
            WatchError(status) => Some(status.code),
            NoResourceVersion => None,
        };
        Self { code, message: explain(error) }
    }
}

/// The items of the watcher that `start` makes. After an error it waits, and starts a new one. The new list
/// tells the reader that the trouble is over, which a resumed watch would not.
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

/// News of one object.
#[derive(Debug)]
pub enum Seen<K> {
    Present(K),
    /// With its last state.
    Deleted(K),
    Absent,
    Failed(WatchFailure),
}

impl<K> Seen<K> {
    pub fn map<T>(self, convert: impl FnOnce(K) -> T) -> Seen<T> {
        match self {
            Self::Present(object) => Seen::Present(convert(object)),
            Self::Deleted(object) => Seen::Deleted(convert(object)),
            Self::Absent => Seen::Absent,
            Self::Failed(failure) => Seen::Failed(failure),
        }
    }
}

/// Follows the object `name`, whether or not it exists.
pub fn follow<K>(api: Api<K>, name: &str) -> BoxStream<'static, Seen<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut listed = false;
    let news = move |event: Result<Event<K>, WatchFailure>| match event {
        Ok(Event::Init) => {
            listed = false;
            None
        }
        Ok(Event::InitApply(object) | Event::Apply(object)) => {
            listed = true;
            Some(Seen::Present(object))
        }
        Ok(Event::InitDone) => (!listed).then_some(Seen::Absent),
        Ok(Event::Delete(object)) => Some(Seen::Deleted(object)),
        Err(failure) => (!failure.is_expiry()).then_some(Seen::Failed(failure)),
    };
    persistent(move || watcher(api.clone(), config.clone())).map(news).filter_map(std::future::ready).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_list_that_keeps_failing_is_tried_less_and_less_often() {
        let failing = || stream::iter([Ok(Event::<()>::Init), Err(watcher::Error::NoResourceVersion)]);
        let items = persistent(failing).take_until(sleep(Duration::from_secs(30)));
        let attempts = items.filter(|item| std::future::ready(item.is_err())).count().await;
        assert!((5..=9).contains(&attempts), "{attempts}");
    }
}
