//! Stores an incident and its Event, each once, unless the namespace already holds too many.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use podmonitor_api::incident::{
    self, PodIncident, PodIncidentStatus, Repeat, StoredIncident, label, series, workload_container,
};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Backoff, status_code};
use podmonitor_recording::time::elapsed;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::death::Death;
use crate::allowance::HOUR;
use crate::publish::{self, Failures};

const LONGEST_OUTAGE: Duration = Duration::from_hours(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    /// By a bound, a quota or a webhook.
    Refused,
    /// The namespace has opted out, or is gone.
    NotWanted,
}

pub struct Writer {
    client: Client,
    /// A namespace's incidents are counted and made one at a time. No namespace waits for another.
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    failures: Mutex<Failures>,
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self { client, turns: Mutex::default(), failures: Mutex::default() }
    }

    pub async fn write(&self, death: &Death, incident: &PodIncident) -> Outcome {
        let stored = match self.persist("incidents", death, || self.store(death.namespace(), incident)).await
        {
            Some(Ok(stored)) => stored,
            Some(Err(outcome)) => return outcome,
            None => return Outcome::Refused,
        };
        let event = event(death, &stored);
        let publish = || publish::event(&self.client, &event, &death.pod, &death.container);
        if self.persist("Events", death, publish).await.is_some() {
            self.failures.lock().clear(death.namespace());
        }
        Outcome::Stored
    }

    /// Adds `count` deaths to the newest incident with the labels of `like`. `Some(false)` means that there is none,
    /// or that the namespace has opted out since.
    pub async fn count(&self, death: &Death, like: &ObjectMeta, count: u32, latest: Repeat) -> Option<bool> {
        let api = Api::<StoredIncident>::namespaced(self.client.clone(), death.namespace());
        let labels = incident::SERIES_LABELS.map(|key| format!("{key}={}", label(like, key)));
        let params = ListParams::default().labels(&labels.join(","));
        if !self
            .persist("incidents", death, || publish::may_write_in(&self.client, death.namespace()))
            .await?
        {
            return Some(false);
        }
        let held = self.persist("incidents", death, || api.list(&params)).await?;
        let mut held: Vec<_> = held.iter().filter_map(|it| Some((it.spec.as_ref().ok()?, it))).collect();
        held.sort_by_key(|(spec, it)| (spec.time.0, &spec.pod_name, &it.metadata.name));
        let Some(name) = held.last().and_then(|(_, it)| it.metadata.name.as_ref()) else {
            return Some(false);
        };
        let before = incident::deaths(held.iter().map(|(spec, it)| (*spec, it.status.as_ref())));
        let status = PodIncidentStatus { deaths: before.saturating_add(count), latest };
        // It sets the total, so a retry after a lost reply counts nothing twice.
        let (patch, params) = (Patch::Merge(json!({"status": status})), PatchParams::default());
        self.persist("incidents", death, || api.patch_status(name, &params, &patch)).await.map(|_| true)
    }

    /// Tries again for as long as the failure may pass.
    async fn persist<T, F: Future<Output = kube::Result<T>>>(
        &self,
        what: &str,
        death: &Death,
        attempt: impl Fn() -> F,
    ) -> Option<T> {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let error = match attempt().await {
                Ok(outcome) => return Some(outcome),
                Err(error) => error,
            };
            self.failures.lock().log(what, death.namespace(), &error);
            // A quota that many writers share answers with a conflict.
            if !matches!(status_code(&error), None | Some(401 | 409 | 429 | 500..))
                || began.elapsed() > LONGEST_OUTAGE
            {
                return None;
            }
            sleep(backoff.next_wait(LONGEST_PAUSE)).await;
        }
    }

    /// Gives the metadata as stored, which an earlier agent may have written with better evidence.
    async fn store(
        &self,
        namespace: &str,
        incident: &PodIncident,
    ) -> kube::Result<Result<ObjectMeta, Outcome>> {
        if !publish::may_write_in(&self.client, namespace).await? {
            return Ok(Err(Outcome::NotWanted));
        }
        let turn = self.turn(namespace);
        let _guard = turn.lock().await;
        let api = Api::<PodIncident>::namespaced(self.client.clone(), namespace);
        let held = api.list_metadata(&ListParams::default().limit(500)).await?;
        let held: Vec<_> = held.into_iter().map(|it| it.metadata).collect();
        if let Some(stored) = held.iter().find(|it| it.name == incident.metadata.name) {
            return Ok(Ok(stored.clone()));
        }
        if !has_room(&held, &incident.metadata, Timestamp::now()) {
            return Ok(Err(Outcome::Refused));
        }
        let body = serde_json::to_vec(incident).map_err(kube::Error::SerdeError)?;
        let request =
            Request::new(PodIncident::url_path(&(), Some(namespace))).create(&PostParams::default(), body);
        self.client.request::<IgnoredAny>(request.map_err(kube::Error::BuildRequest)?).await?;
        Ok(Ok(incident.metadata.clone()))
    }

    fn turn(&self, namespace: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(namespace.to_owned(), Arc::downgrade(&turn));
        turn
    }
}

fn has_room(held: &[ObjectMeta], new: &ObjectMeta, now: Timestamp) -> bool {
    let same = || held.iter().filter(|it| workload_container(it) == workload_container(new));
    // An agent that has restarted does not remember these.
    let is_own_and_recent = |it: &&ObjectMeta| {
        series(it) == series(new)
            && it
                .creation_timestamp
                .as_ref()
                .is_some_and(|time| elapsed(time.0, now) < Duration::from_millis(HOUR))
    };
    held.len() < incident::MOST_IN_NAMESPACE.into()
        && same().count() < incident::MOST_FOR_CONTAINER.into()
        && same().filter(is_own_and_recent).count() < incident::PER_HOUR
}

/// It is made from the stored labels alone, so every agent makes the same one.
fn event(death: &Death, stored: &ObjectMeta) -> NewEvent {
    let (cause, name) = (label(stored, incident::CAUSE_LABEL), stored.name.as_deref().unwrap_or_default());
    let certainty = if label(stored, incident::CERTAIN_LABEL) == "true" { "" } else { " (not certain)" };
    let message = format!(
        "Container {}: {cause}{certainty}. `kubectl pm why -n {} {}` shows the evidence, from the PodIncident {name}.",
        death.container,
        death.namespace(),
        death.pod_name()
    );
    NewEvent::warning("IncidentRecorded", message, "")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn held(count: usize, container: &str, node: &str, second: i64) -> Vec<ObjectMeta> {
        let labels = json!({incident::CONTAINER_LABEL: container, incident::NODE_LABEL: node});
        vec![
            from_value(
                json!({"labels": labels, "creationTimestamp": Timestamp::from_second(second).unwrap()})
            )
            .unwrap();
            count
        ]
    }

    #[test]
    fn what_the_namespace_holds_bounds_an_agent_that_remembers_nothing() {
        let fits =
            |all: Vec<_>| has_room(&all, &held(1, "app", "a", 0)[0], Timestamp::from_second(4000).unwrap());
        assert!(fits(held(2, "app", "a", 3000)) && !fits(held(3, "app", "a", 3000)));
        assert!(
            fits(held(19, "app", "a", 1))
                && fits(held(19, "app", "b", 3000))
                && !fits(held(20, "app", "b", 1))
        );
        let mut other_version = held(3, "app", "a", 3000);
        for it in &mut other_version {
            it.labels.get_or_insert_default().insert(incident::VERSION_LABEL.to_owned(), "old".to_owned());
        }
        assert!(fits(other_version));
        assert!(fits(held(399, "proxy", "a", 3000)) && !fits(held(400, "proxy", "b", 1)));
    }
}
