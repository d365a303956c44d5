//! The label controller: a workload labelled `lsalab.nthu/monitor=true` gets a PodMonitorSet that points to it.
//!
//! The workload does not own the set, or the recordings would go with it. When it or its label is gone, the set
//! is marked as released, and the set's own controller winds it down.

mod plan;
mod workloads;

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::api::GroupVersionKind;
use kube::runtime::reflector::Store;
use kube::{Client, Resource, ResourceExt};
use podmonitor_api::set::StoredSet;
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Backoff, explain, status_code};
use serde_json::json;
use tokio::sync::Notify;

use self::plan::Step;
use self::workloads::LabelledWorkloads;
use crate::annotations::RELEASED;
use crate::telemetry::Telemetry;
use crate::writes;

/// Sets change with every pod, and many changes in a row cause one reconcile.
const PAUSE: Duration = Duration::from_millis(200);

/// `wake` is notified when a set has changed.
pub async fn run(
    client: &Client,
    sets: &Store<StoredSet>,
    telemetry: &Telemetry,
    more_kinds: &[GroupVersionKind],
    wake: &Notify,
) {
    let labelled = LabelledWorkloads::new(more_kinds);
    let watches = join_all(labelled.kinds().map(|kind| labelled.follow(client, kind, wake)));
    let reconciles = async {
        let mut backoff = Backoff::default();
        loop {
            match telemetry.time("label", reconcile(client, sets, &labelled)).await {
                Ok(()) => {
                    backoff.reset();
                    wake.notified().await;
                }
                Err(_) => drop(
                    tokio::time::timeout(backoff.next_wait(Duration::from_secs(30)), wake.notified()).await,
                ),
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::join!(watches, reconciles);
}

/// One step that fails does not hold up the others.
async fn reconcile(
    client: &Client,
    sets: &Store<StoredSet>,
    labelled: &LabelledWorkloads,
) -> kube::Result<()> {
    let mut outcome = Ok(());
    for step in plan::plan(&labelled.view(), &sets.state()) {
        if let Err(error) = perform(client, step).await {
            if !matches!(status_code(&error), Some(404 | 409)) {
                tracing::warn!(
                    "cannot keep a labelled workload's set, and will try again: {}",
                    explain(&error)
                );
            }
            outcome = Err(error);
        }
    }
    outcome
}

async fn perform(client: &Client, step: Step) -> kube::Result<()> {
    match step {
        Step::Create { set, wanted_name } => {
            let set: StoredSet = writes::create(client, &set.namespace().unwrap_or_default(), &set).await?;
            if set.name_any() != wanted_name {
                let message = format!(
                    "The set {wanted_name} is someone else's, so this one is called {}",
                    set.name_any()
                );
                writes::publish_event(
                    client,
                    &set.object_ref(&()),
                    &NewEvent::normal("NameTaken", message, ""),
                )
                .await;
            }
            Ok(())
        }
        Step::SetReleased(set, is_released) => {
            let patch = json!({"metadata": {"annotations": {RELEASED: is_released.then(Timestamp::now)}}});
            writes::merge::<StoredSet>(client, &set, patch).await
        }
    }
}
