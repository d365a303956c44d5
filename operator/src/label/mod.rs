//! The label controller: a workload labelled `lsalab.nthu/monitor=true` gets a PodMonitorSet that points to it.
//!
//! The workload does not own the set, or the recordings would go with it. When it or its label is gone, the set
//! is marked as released, and the set's own controller winds it down.

mod plan;
mod workloads;

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use podmonitor_api::set::StoredSet;
use podmonitor_client::event::NewEvent;
use serde_json::json;
use tokio::sync::Notify;

use self::plan::Step;
use self::workloads::Workloads;
use crate::annotations::RELEASED;
use crate::context::Context;
use crate::controller::{repeat, try_all};
use crate::writes;

/// Sets change with every pod, and many changes in a row cause one reconcile.
const PAUSE: Duration = Duration::from_millis(200);

/// `wake` is notified when a set has changed.
pub async fn run(context: &Context, wake: &Notify) {
    let labelled = Workloads::of_each_kind(&context.options.kinds);
    let watches = join_all(labelled.iter().map(|workloads| workloads.follow(&context.client, wake)));
    let pass = async || context.telemetry.time("label", reconcile(context, &labelled)).await;
    tokio::join!(watches, repeat("keep a labelled workload's set", wake, Duration::MAX, PAUSE, pass));
}

async fn reconcile(context: &Context, labelled: &[Workloads]) -> kube::Result<()> {
    let steps = plan::plan(labelled, &context.caches.sets.state());
    try_all(steps, async |step| perform(&context.client, step).await).await
}

async fn perform(client: &Client, step: Step) -> kube::Result<()> {
    match step {
        Step::Create { set, wanted_name } => {
            let set: StoredSet = writes::create(client, &set).await?;
            let name = set.name_any();
            if name != wanted_name {
                let message =
                    format!("The set {wanted_name} is someone else's, so this one is called {name}");
                writes::publish(client, &set, &NewEvent::normal("NameTaken", message, "")).await;
            }
            Ok(())
        }
        Step::SetReleased(set, is_released) => {
            let patch = json!({"metadata": {"annotations": {RELEASED: is_released.then(Timestamp::now)}}});
            writes::merge(client, &*set, patch).await
        }
    }
}
