//! The label controller: a workload labelled `lsalab.nthu/monitor=true` gets a PodMonitorSet that points to it.
//!
//! The workload does not own the set, or the recordings would go with it. When it or its label is gone, the set
//! is marked as released, and the set's own controller winds it down.

mod kinds;
mod plan;

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::api::GroupVersionKind;
use kube::{Resource, ResourceExt};
use podmonitor_api::set::StoredSet;
use podmonitor_client::events::Notice;
use podmonitor_client::{Backoff, explain, status_code};
use serde_json::json;
use tokio::sync::Notify;

use self::kinds::Labelled;
pub use self::kinds::{discover, parse_kind};
use self::plan::Step;
use crate::run::World;
use crate::set::RELEASED;
use crate::writes;

/// Sets change with every pod, and many changes in a row make one look.
const PAUSE: Duration = Duration::from_millis(200);

/// `wake` tells that a set has changed.
pub async fn control(world: &World, more_kinds: &[GroupVersionKind], wake: &Notify) {
    let labelled = Labelled::new(more_kinds);
    let watches = join_all(labelled.kinds().map(|kind| labelled.follow(&world.client, kind, wake)));
    let align = async {
        let mut backoff = Backoff::default();
        loop {
            match world.telemetry.time("label", reconcile(world, &labelled)).await {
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
    tokio::join!(watches, align);
}

/// One step that fails does not hold up the others.
async fn reconcile(world: &World, labelled: &Labelled) -> kube::Result<()> {
    let mut outcome = Ok(());
    for step in plan::plan(&labelled.view(), &world.sets.state()) {
        if let Err(error) = perform(world, step).await {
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

async fn perform(world: &World, step: Step) -> kube::Result<()> {
    match step {
        Step::Create { namespace, manifest, wanted_name } => {
            let set: StoredSet = writes::create(&world.client, &namespace, &manifest).await?;
            if set.name_any() != wanted_name {
                let message = format!(
                    "The set {wanted_name} is someone else's, so this one is called {}",
                    set.name_any()
                );
                writes::tell(&world.client, &set.object_ref(&()), &Notice::normal("NameTaken", message, ""))
                    .await;
            }
            Ok(())
        }
        Step::SetReleased(set, is_released) => {
            let patch = json!({"metadata": {"annotations": {RELEASED: is_released.then(Timestamp::now)}}});
            writes::merge::<StoredSet>(&world.client, &set, patch).await
        }
    }
}
