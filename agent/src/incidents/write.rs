//! Stores an incident and its Event, each once, unless the namespace already holds too many.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Api;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use podmonitor_api::incident::{
    self, PodIncident, PodIncidentStatus, Repeat, StoredIncident, label, series, workload_container,
};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Backoff, status_code};
use podmonitor_recording::time::elapsed;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::death::Death;
use crate::agent::{Agent, may_write_in};
use crate::quota::Permit;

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

/// A namespace's incidents are counted and made one at a time, by its `turn`. No namespace waits for another.
pub async fn incident(agent: &Agent, turn: &Permit, death: &Death, incident: &PodIncident) -> Outcome {
    let namespace = death.pod.namespace();
    let api = Api::<PodIncident>::namespaced(agent.client.clone(), namespace);
    let store = || async {
        if !may_write_in(&agent.client, namespace).await? {
            return Ok(Err(Outcome::NotWanted));
        }
        let _turn = turn.lock().await;
        let held = api.list_metadata(&ListParams::default().limit(500)).await?;
        let held: Vec<_> = held.into_iter().map(|it| it.metadata).collect();
        // An earlier agent may have written it, with better evidence.
        if let Some(stored) = held.iter().find(|it| it.name == incident.metadata.name) {
            return Ok(Ok(stored.clone()));
        }
        if !has_room(&held, &incident.metadata, Timestamp::now()) {
            return Ok(Err(Outcome::Refused));
        }
        Ok(Ok(api.create(&PostParams::default(), incident).await?.metadata))
    };
    let event = match persist(agent, "incidents", namespace, store).await {
        Some(Ok(stored)) => event(death, &stored),
        Some(Err(outcome)) => return outcome,
        None => return Outcome::Refused,
    };
    persist(agent, "Events", namespace, || agent.publish(&event, &death.pod, &death.container)).await;
    Outcome::Stored
}

/// Adds `count` deaths to the newest incident with the labels of `like`. `Some(false)` means that there is none,
/// or that the namespace has opted out since.
pub async fn count(agent: &Agent, like: &ObjectMeta, count: u32, latest: Repeat) -> Option<bool> {
    let namespace = like.namespace.as_deref()?;
    let api = Api::<StoredIncident>::namespaced(agent.client.clone(), namespace);
    let labels = incident::SERIES_LABELS.map(|key| format!("{key}={}", label(like, key))).join(",");
    let list = || async {
        let is_wanted = may_write_in(&agent.client, namespace).await?;
        Ok(if is_wanted { api.list(&ListParams::default().labels(&labels)).await?.items } else { Vec::new() })
    };
    let held = persist(agent, "the repeats of incidents", namespace, list).await?;
    let mut held: Vec<_> = held.iter().filter_map(|it| Some((it.spec.as_ref().ok()?, it))).collect();
    held.sort_by_key(|(spec, it)| (spec.time.0, &spec.pod_name, &it.metadata.name));
    let Some(name) = held.last().and_then(|(_, it)| it.metadata.name.as_ref()) else { return Some(false) };
    let before = incident::deaths(held.iter().map(|(spec, it)| (*spec, it.status.as_ref())));
    // It sets the total, so a retry after a lost reply counts nothing twice.
    let status = PodIncidentStatus { deaths: before.saturating_add(count), latest };
    let (patch, params) = (Patch::Merge(json!({"status": status})), PatchParams::default());
    persist(agent, "incidents", namespace, || api.patch_status(name, &params, &patch)).await.map(|_| true)
}

/// Tries again for as long as the failure may pass.
async fn persist<T, F>(
    agent: &Agent,
    what: &'static str,
    namespace: &str,
    attempt: impl Fn() -> F,
) -> Option<T>
where
    F: Future<Output = kube::Result<T>>,
{
    let (began, mut backoff) = (Instant::now(), Backoff::default());
    loop {
        let outcome = attempt().await;
        agent.log(what, namespace, &outcome);
        // A quota that many writers share answers with a conflict.
        let may_pass =
            |error: &kube::Error| matches!(status_code(error), None | Some(401 | 409 | 429 | 500..));
        if !outcome.as_ref().is_err_and(may_pass) || began.elapsed() > LONGEST_OUTAGE {
            return outcome.ok();
        }
        sleep(backoff.next_wait(LONGEST_PAUSE)).await;
    }
}

fn has_room(held: &[ObjectMeta], new: &ObjectMeta, now: Timestamp) -> bool {
    let same = || held.iter().filter(|it| workload_container(it) == workload_container(new));
    // An agent that has restarted does not remember these.
    let is_recent = |time: &Time| elapsed(time.0, now) < Duration::from_hours(1);
    let is_own_and_recent =
        |it: &&ObjectMeta| series(it) == series(new) && it.creation_timestamp.iter().any(is_recent);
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
        death.pod.namespace(),
        death.pod.name()
    );
    NewEvent::warning("IncidentRecorded", message, "")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn held(count: usize, container: &str, node: &str, second: i64) -> Vec<ObjectMeta> {
        let labels = json!({incident::CONTAINER_LABEL: container, incident::NODE_LABEL: node});
        let created = Timestamp::from_second(second).unwrap();
        vec![from_value(json!({"labels": labels, "creationTimestamp": created})).unwrap(); count]
    }

    #[test]
    fn what_the_namespace_holds_bounds_an_agent_that_remembers_nothing() {
        let fits =
            |all: Vec<_>| has_room(&all, &held(1, "app", "a", 0)[0], Timestamp::from_second(4000).unwrap());
        assert!(fits(held(2, "app", "a", 3000)) && !fits(held(3, "app", "a", 3000)));
        assert!(fits(held(19, "app", "a", 1)));
        assert!(fits(held(19, "app", "b", 3000)) && !fits(held(20, "app", "b", 1)));
        let mut other_version = held(3, "app", "a", 3000);
        for it in &mut other_version {
            it.labels.get_or_insert_default().insert(incident::VERSION_LABEL.to_owned(), "old".to_owned());
        }
        assert!(fits(other_version));
        assert!(fits(held(399, "proxy", "a", 3000)) && !fits(held(400, "proxy", "b", 1)));
    }
}
