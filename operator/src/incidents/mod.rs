//! Keeps the number of PodIncidents within bounds. It reads only their metadata, which is a tenth of their size.

mod surplus;

use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::core::PartialObjectMeta;
use kube::runtime::reflector::Store;
use kube::{Api, Client};
use podmonitor_api::incident::PodIncident;
use podmonitor_client::{LogOnce, explain, status_code};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

pub use self::surplus::Bounds;

pub type IncidentMeta = PartialObjectMeta<PodIncident>;

/// Incidents come in bursts, and one pass serves a whole burst.
const PAUSE: Duration = Duration::from_secs(1);
/// Nothing tells of an incident that has become too old.
const EXPIRY_PERIOD: Duration = Duration::from_mins(1);

pub async fn prune(client: &Client, incidents: &Store<IncidentMeta>, bounds: Bounds, changes: &Notify) {
    let _ = incidents.wait_until_ready().await;
    let mut warning = LogOnce::default();
    loop {
        let (all, mut failure) = (incidents.state(), None);
        for metadata in surplus::of(all.iter().map(|it| &it.metadata), bounds, Timestamp::now()) {
            failure = delete(client, metadata).await.err().or(failure);
        }
        drop(all);
        warning.update(
            failure.map(|cause| format!("cannot delete old incidents, and will keep trying: {cause}")),
        );
        sleep(PAUSE).await;
        let _ = timeout(EXPIRY_PERIOD.min(bounds.max_age), changes.notified()).await;
    }
}

async fn delete(client: &Client, incident: &ObjectMeta) -> Result<(), String> {
    let api =
        Api::<IncidentMeta>::namespaced(client.clone(), incident.namespace.as_deref().unwrap_or_default());
    let preconditions = Some(Preconditions { uid: incident.uid.clone(), resource_version: None });
    match api
        .delete(
            incident.name.as_deref().unwrap_or_default(),
            &DeleteParams { preconditions, ..DeleteParams::default() },
        )
        .await
    {
        Err(error) if !matches!(status_code(&error), Some(404 | 409)) => Err(explain(&error)),
        _ => Ok(()),
    }
}
