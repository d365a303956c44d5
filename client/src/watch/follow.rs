//! Follows one object through every change, also those made while the connection was down.
//!
//! A new list after a failure shows only how things stand. A pod that was killed and removed in the meantime would
//! leave no trace in it, so the watch is resumed where it stopped if the API server still has that history.

use std::fmt::Debug;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

use super::update::{CEILING, RECOVERED_AFTER, Seen, WatchFailure};
use crate::backoff::Backoff;
use crate::failure::{explain, status_code};

/// The API server sends the changes that were missed at once, so a silence this long means that there were none.
const REPLAY_TIMEOUT: Duration = Duration::from_secs(2);

type Watch<K> = BoxStream<'static, kube::Result<WatchEvent<K>>>;

/// Follows the object `name`, whether or not it exists.
pub fn follow<K>(api: Api<K>, name: &str) -> BoxStream<'static, Seen<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let follower = Follower {
        api,
        selector: format!("metadata.name={name}"),
        position: None,
        object_version: None,
        step: Step::List(Duration::ZERO),
        backoff: Backoff::default(),
        healthy_since: Instant::now(),
    };
    stream::unfold(follower, async |mut it| Some((it.next().await, it))).boxed()
}

enum Step<K> {
    /// After this wait.
    List(Duration),
    StartWatch,
    Watch(Watch<K>),
}

struct Follower<K> {
    api: Api<K>,
    selector: String,
    /// The resource version up to which the caller has been given every change.
    position: Option<String>,
    /// That of the object as the caller last got it.
    object_version: Option<String>,
    step: Step<K>,
    backoff: Backoff,
    healthy_since: Instant,
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Follower<K> {
    async fn next(&mut self) -> Seen<K> {
        loop {
            let failure = match self.advance().await {
                Ok(Some(seen)) => return seen,
                Ok(None) => continue,
                Err(error) => WatchFailure { code: status_code(&error), message: explain(&error) },
            };
            if self.healthy_since.elapsed() > RECOVERED_AFTER {
                self.backoff.reset();
            }
            self.step = Step::List(self.backoff.next_wait(CEILING));
            if !failure.is_expiry() {
                return Seen::Failed(failure);
            }
            self.position = None;
        }
    }

    async fn advance(&mut self) -> kube::Result<Option<Seen<K>>> {
        match &mut self.step {
            Step::List(wait) => {
                sleep(*wait).await;
                self.healthy_since = Instant::now();
                self.list().await.map(Some)
            }
            Step::StartWatch | Step::Watch(_) => self.watch().await,
        }
    }

    /// It always returns an item, which shows the caller that an earlier failure is over.
    async fn list(&mut self) -> kube::Result<Seen<K>> {
        let mut list = self.api.list(&ListParams::default().fields(&self.selector)).await?;
        let object = list.items.pop();
        let object_version = object.as_ref().and_then(ResourceExt::resource_version);
        self.step = Step::StartWatch;
        if self.position.is_some() && (object_version.is_none() || object_version != self.object_version) {
            if let Ok(Ok(seen)) = timeout(REPLAY_TIMEOUT, self.next_change()).await {
                return Ok(seen);
            }
            self.step = Step::StartWatch;
        }
        (self.position, self.object_version) = (list.metadata.resource_version, object_version);
        Ok(object.map_or(Seen::Absent, Seen::Present))
    }

    async fn next_change(&mut self) -> kube::Result<Seen<K>> {
        loop {
            if let Some(seen) = self.watch().await? {
                return Ok(seen);
            }
        }
    }

    async fn watch(&mut self) -> kube::Result<Option<Seen<K>>> {
        let Step::Watch(watch) = &mut self.step else {
            let (params, from) = (WatchParams::default().fields(&self.selector), self.position.as_deref());
            self.step = Step::Watch(self.api.watch(&params, from.unwrap_or("0")).await?.boxed());
            return Ok(None);
        };
        Ok(match watch.next().await.transpose()? {
            Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                (self.position, self.object_version) = (object.resource_version(), object.resource_version());
                Some(Seen::Present(object))
            }
            Some(WatchEvent::Deleted(object)) => {
                (self.position, self.object_version) = (object.resource_version(), None);
                Some(Seen::Deleted(object))
            }
            Some(WatchEvent::Bookmark(bookmark)) => {
                self.position = Some(bookmark.metadata.resource_version);
                None
            }
            Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status)),
            // The server ends each watch after a few minutes.
            None => {
                self.step = Step::StartWatch;
                None
            }
        })
    }
}
