//! Carries out a set's plan, and writes its status.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Client, Resource, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::{DesiredCondition, READY};
use podmonitor_api::set::StoredSet;
use podmonitor_client::event::NewEvent;
use podmonitor_client::{explain, status_code};

use super::plan::{Plan, Step};
use super::removals;
use crate::writes;

const AFTER_CONFLICT: Duration = Duration::from_secs(1);
const AFTER_REFUSAL: Duration = Duration::from_secs(15);

/// How soon to try again, if a step could not be done.
pub async fn apply(client: &Client, set: &StoredSet, mut plan: Plan) -> kube::Result<Option<Duration>> {
    let mut retry = None;
    for step in &plan.steps {
        let Err(error) = perform(client, set, step).await else {
            if let Step::Expire(monitor) | Step::Evict(monitor) = step {
                removals::count(client, set, monitor).await?;
            }
            continue;
        };
        match status_code(&error) {
            Some(404 | 409) => retry = Some(AFTER_CONFLICT),
            Some(400 | 403 | 422) => {
                plan.ready = DesiredCondition::new(READY, false, "MonitorRejected", explain(&error));
                retry = retry.or(Some(AFTER_REFUSAL));
                // A quota that refuses one new monitor refuses the rest, which come last.
                if matches!(step, Step::Create(_)) {
                    break;
                }
            }
            _ => return Err(error),
        }
    }
    plan.status.conditions =
        vec![plan.ready.dated(&set.status.conditions, set.metadata.generation, Timestamp::now())];
    let is_unchanged = plan.status == set.status;
    // The cached set may be older than the last count, which must not be written back.
    (plan.status.removed, plan.status.removed_until) = (None, None);
    if !is_unchanged {
        writes::status(client, set, set.spec.is_ok(), &plan.status, &[]).await?;
    }
    Ok(retry)
}

async fn perform(client: &Client, set: &StoredSet, step: &Step) -> kube::Result<()> {
    let namespace = set.namespace().unwrap_or_default();
    let (reason, message, monitor) = match step {
        Step::Update(monitor) => return writes::replace(client, monitor).await,
        Step::DeleteSet => return writes::delete_unchanged(client, set).await,
        Step::Create(monitor) => {
            let made: StoredMonitor = writes::create(client, &namespace, monitor).await?;
            ("SuccessfulCreate", format!("Created monitor {}", made.name()), made.metadata.uid)
        }
        Step::Expire(monitor) | Step::Evict(monitor) => {
            writes::delete_unchanged::<StoredMonitor>(client, monitor).await?;
            let (reason, why) = match step {
                Step::Evict(_) => {
                    ("MadeRoom", "it had nothing more to record, and the set is at maxMonitors")
                }
                _ => ("SuccessfulDelete", "keepDeletedFor is over"),
            };
            (reason, format!("Deleted monitor {}: {why}", monitor.name()), monitor.metadata.uid.clone())
        }
    };
    let event = NewEvent::normal(reason, message, monitor.unwrap_or_default());
    writes::publish_event(client, &set.object_ref(&()), &event).await;
    Ok(())
}
