//! Carries out a set's plan, and writes its status.

use jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::{self, whole_seconds};
use podmonitor_api::set::StoredSet;
use podmonitor_client::event::NewEvent;
use podmonitor_client::explain;
use serde_json::json;

use super::monitor::kept_since;
use super::plan::{Plan, Step};
use crate::controller::Requeue;
use crate::metadata::Metadata;
use crate::writes;

pub async fn apply(client: &Client, set: &StoredSet, mut plan: Plan) -> kube::Result<Requeue> {
    for step in std::mem::take(&mut plan.steps) {
        match (perform(client, set, &step).await, &step) {
            (Ok(()), Step::Expire(monitor) | Step::Evict(monitor)) => {
                count_removal(client, set, monitor).await?;
            }
            (Err(error), _) if writes::was_stale(&error) => plan.requeue.is_blocked = true,
            (Err(error), _) if writes::was_refused(&error) => {
                plan.set_ready(false, "MonitorRejected", explain(&error));
                plan.requeue.is_blocked = true;
                // A quota that refuses one new monitor refuses the rest, which come last.
                if matches!(step, Step::Create(_)) {
                    break;
                }
            }
            (outcome, _) => outcome?,
        }
    }
    let generation = set.metadata.generation;
    conditions::date(&mut plan.status.conditions, &set.status.conditions, generation, Timestamp::now());
    let is_unchanged = plan.status == set.status;
    // The cached set may be older than the last count, which must not be written back.
    (plan.status.removed, plan.status.removed_until) = (None, None);
    if !is_unchanged {
        writes::status(client, set, set.spec.is_ok(), json!(plan.status), &[]).await?;
    }
    Ok(plan.requeue)
}

async fn perform(client: &Client, set: &StoredSet, step: &Step) -> kube::Result<()> {
    let (reason, message, monitor) = match step {
        Step::Update(monitor) => return writes::replace(client, monitor).await,
        Step::DeleteSet => return writes::delete_unchanged(client, set, None).await,
        Step::Create(monitor) => {
            let made: StoredMonitor = writes::create(client, &json!(monitor)).await?;
            ("SuccessfulCreate", format!("Created monitor {}", made.name()), made.metadata.uid)
        }
        Step::Expire(monitor) | Step::Evict(monitor) => {
            writes::delete_unchanged(client, &**monitor, None).await?;
            let (reason, why) = match step {
                Step::Evict(_) => {
                    ("MadeRoom", "it had nothing more to record, and the set is at maxMonitors")
                }
                _ => ("SuccessfulDelete", "keepDeletedFor is over"),
            };
            (reason, format!("Deleted monitor {}: {why}", monitor.name()), monitor.metadata.uid.clone())
        }
    };
    writes::publish(client, set, &NewEvent::normal(reason, message, monitor.unwrap_or_default())).await;
    Ok(())
}

/// Counts a deleted monitor, so that a report can say how many pods it lacks.
///
/// The count is added to the set as the API server has it now. It is written by a merge patch, so the server-side
/// apply of the other fields does not own it and leaves it alone.
async fn count_removal(client: &Client, set: &StoredSet, monitor: &StoredMonitor) -> kube::Result<()> {
    let sets = Api::<StoredSet>::namespaced(client.clone(), set.namespace_name());
    let Some(fresh) = sets.get_opt(&set.name_any()).await?.filter(|fresh| fresh.uid() == set.uid()) else {
        return Ok(());
    };
    let removed = fresh.status.removed.unwrap_or(0).saturating_add(1);
    let gone_since = whole_seconds(kept_since(monitor).unwrap_or_else(Timestamp::now));
    let until = fresh.status.removed_until.clone().max(Some(gone_since));
    writes::merge_status(client, &fresh, &json!({"removed": removed, "removedUntil": until})).await
}
