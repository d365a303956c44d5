//! Reads a profile, has a delivery merged into it, and writes it back.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;
use kube::api::{ListParams, ObjectMeta, PostParams};
use kube::core::Status;
use kube::{Api, Client, Resource, ResourceExt};
use podmonitor_analysis::wording::duration;
use podmonitor_api::agent::AGENT;
use podmonitor_api::incident::{WORKLOAD_KIND_LABEL, WORKLOAD_NAME_LABEL};
use podmonitor_api::names::label_value;
use podmonitor_api::profile::{self, ContainerProfile, StoredProfile, UsageProfile, UsageProfileSpec};
use podmonitor_client::event::NewEvent;
use podmonitor_client::{jitter, status_code};
use podmonitor_recording::{Bytes, Nanocores, ObjectName};
use tokio::time::{Instant, sleep};

use super::delivery::Delivery;
use crate::agent::may_write_in;

const TRIES: u32 = 5;
const LONGEST_USUAL_READ: Duration = Duration::from_secs(1);
/// The operator keeps a namespace well below this, so it matters only while that is down.
const MOST_IN_NAMESPACE: usize = profile::MOST_IN_NAMESPACE * 6 / 5;

pub enum Outcome {
    Stored(UsageProfileSpec),
    /// Others were faster each time.
    Busy,
    /// The namespace has opted out, or is gone.
    NotWanted,
}

pub async fn deliver(
    client: &Client,
    namespace: &str,
    workload: &ObjectName,
    delivery: &mut Delivery,
) -> kube::Result<Outcome> {
    let mut asked = Instant::now();
    if !may_write_in(client, namespace).await? {
        return Ok(Outcome::NotWanted);
    }
    let (api, name) =
        (Api::<UsageProfile>::namespaced(client.clone(), namespace), profile::name_for(workload));
    for round in 0..TRIES {
        let stored = Api::<StoredProfile>::namespaced(client.clone(), namespace).get_opt(&name).await?;
        if stored.is_none() && is_full(&api).await? {
            let problem = "it has too many for a new one; see whether the operator runs";
            return Err(kube::Error::Api(Status::failure(problem, "Forbidden").with_code(403).boxed()));
        }
        // An API server that has just started answers all waiting agents at once. They spread over the time they waited.
        sleep(jitter(asked.elapsed().saturating_sub(LONGEST_USUAL_READ), 0, 100)).await;
        let (mut new, was_damaged) = basis(stored, &name, workload);
        let now = Timestamp::now();
        if !delivery.prepare(&mut new.spec, Offset::UTC.to_datetime(now).date()) {
            return Ok(Outcome::Stored(new.spec));
        }
        summarize(&mut new, now);
        let written = match new.metadata.resource_version {
            Some(_) => api.replace(&name, &PostParams::default(), &new).await,
            None => api.create(&PostParams::default(), &new).await,
        };
        match written {
            Ok(written) => {
                if was_damaged {
                    let message = "It could not be read, so its history starts anew.".to_owned();
                    let event = NewEvent::warning("ProfileReset", message, now.to_string());
                    // The profile is mended, whether or not that can be told.
                    let _ = event.publish(client, AGENT, &written.object_ref(&())).await;
                }
                return Ok(Outcome::Stored(written.spec));
            }
            Err(error) if status_code(&error).is_none_or(|code| code >= 500) => return Err(error),
            Err(error) => {
                delivery.refused();
                if status_code(&error) != Some(409) {
                    return Err(error);
                }
            }
        }
        sleep(Duration::from_millis(fastrand::u64(..100 << round))).await;
        asked = Instant::now();
    }
    Ok(Outcome::Busy)
}

async fn is_full(api: &Api<UsageProfile>) -> kube::Result<bool> {
    let rest = api.list_metadata(&ListParams::default().limit(1)).await?.metadata.remaining_item_count;
    Ok(rest.and_then(|rest| usize::try_from(rest).ok()) >= Some(MOST_IN_NAMESPACE))
}

/// What to merge into, and whether that replaces a damaged profile.
fn basis(stored: Option<StoredProfile>, name: &str, workload: &ObjectName) -> (UsageProfile, bool) {
    let fresh = UsageProfileSpec { workload: workload.clone(), ..UsageProfileSpec::default() };
    let Some(StoredProfile { metadata, spec }) = stored else {
        return (UsageProfile::new(name, fresh), false);
    };
    let spec = spec.ok().filter(|spec| spec.workload == *workload);
    let (was_damaged, metadata) = (spec.is_none(), ObjectMeta { managed_fields: None, ..metadata });
    (UsageProfile { metadata, spec: spec.unwrap_or(fresh) }, was_damaged)
}

/// Fills in what `kubectl get` shows, and what the operator goes by.
fn summarize(profile: &mut UsageProfile, now: Timestamp) {
    let spec = &mut profile.spec;
    let totals: Vec<_> = spec.containers.iter().map(ContainerProfile::total).collect();
    let seen =
        Duration::from_secs(spec.containers.iter().map(ContainerProfile::seconds_seen).max().unwrap_or(0));
    spec.seen = duration(seen);
    let cpu = totals.iter().filter_map(|it| it.cpu.percentile(100)).max();
    spec.peak_cpu = cpu.map(|it| Nanocores(it).to_string()).unwrap_or_default();
    let memory = totals.iter().filter_map(|it| it.peak).max();
    spec.peak_memory = memory.map(|it| Bytes(it).to_string()).unwrap_or_default();
    let is_single_run = ["Job", "Pod"].contains(&&*spec.workload.kind)
        && totals.iter().all(|it| it.runs <= 1)
        && seen < Duration::from_hours(24);
    let labels = [
        (WORKLOAD_KIND_LABEL, label_value(&spec.workload.kind)),
        (WORKLOAD_NAME_LABEL, label_value(&spec.workload.name)),
        (profile::SINGLE_RUN_LABEL, is_single_run.to_string()),
    ];
    profile.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value)));
    profile.annotations_mut().insert(profile::LAST_WRITE_ANNOTATION.to_owned(), format!("{now:.0}"));
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::future::join_all;
    use hyper::{Method, Request, Response};
    use kube::client::Body;
    use serde_json::json;
    use tokio::time::sleep_until;

    use super::*;

    /// A stand-in for an API server that answers nothing before `back`. It has one empty profile, and takes any write.
    fn api_server(back: Instant, workload: &ObjectName) -> Client {
        let spec = UsageProfileSpec { workload: workload.clone(), ..UsageProfileSpec::default() };
        let stored = json!({"metadata": {"resourceVersion": "1"}, "spec": spec}).to_string();
        let answer = move |request: Request<Body>| {
            let stored = stored.clone();
            async move {
                sleep_until(back).await;
                let body = match *request.method() {
                    Method::PUT => request.into_body(),
                    _ => Body::from(stored.into_bytes()),
                };
                Ok::<_, Infallible>(Response::new(body))
            }
        };
        Client::new(tower::service_fn(answer), "default")
    }

    /// In which second each of 100 agents writes, in order, if all ask at once.
    async fn seconds_of_writes(silence: Duration) -> Vec<u64> {
        fastrand::seed(1);
        let (start, workload) = (Instant::now(), ObjectName { kind: "Job".into(), name: "build".into() });
        let client = api_server(start + silence, &workload);
        let writes = (0..100).map(async |number| {
            let outcome = deliver(&client, "default", &workload, &mut Delivery::new(vec![], number)).await;
            assert!(matches!(outcome.unwrap(), Outcome::Stored(_)));
            start.elapsed().as_secs()
        });
        let mut seconds = join_all(writes).await;
        seconds.sort_unstable();
        seconds
    }

    #[tokio::test(start_paused = true)]
    async fn a_usual_read_delays_no_write() {
        assert_eq!(seconds_of_writes(LONGEST_USUAL_READ).await, [1; 100]);
    }

    #[tokio::test(start_paused = true)]
    async fn agents_that_waited_for_the_api_server_do_not_write_at_once() {
        let seconds = seconds_of_writes(Duration::from_secs(15)).await;
        assert!(seconds.chunk_by(u64::eq).all(|second| second.len() < 20), "{seconds:?}");
        assert!(seconds.iter().all(|second| *second < 30), "{seconds:?}");
    }
}
