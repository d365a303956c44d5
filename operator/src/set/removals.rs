//! Counts the monitors that a set has deleted, so that a report can say how many pods it lacks.

use jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::set::{KEPT_SINCE_ANNOTATION, PodMonitorSetStatus, StoredSet};

use crate::metadata::Metadata;
use crate::writes;

/// The count is added to the set as the API server has it now. It is written by a merge patch, so the server-side
/// apply of the other fields does not own it and leaves it alone.
pub async fn count(client: &Client, set: &StoredSet, monitor: &StoredMonitor) -> kube::Result<()> {
    let sets = Api::<StoredSet>::namespaced(client.clone(), &set.namespace().unwrap_or_default());
    let Some(fresh) = sets.get_opt(&set.name_any()).await?.filter(|fresh| fresh.uid() == set.uid()) else {
        return Ok(());
    };
    let gone_since = monitor.annotation(KEPT_SINCE_ANNOTATION).and_then(|since| since.parse().ok());
    let counted = PodMonitorSetStatus {
        removed: Some(fresh.status.removed.unwrap_or(0).saturating_add(1)),
        removed_until: fresh
            .status
            .removed_until
            .clone()
            .max(Some(whole_seconds(gone_since.unwrap_or_else(Timestamp::now)))),
        ..PodMonitorSetStatus::default()
    };
    writes::merge_status(client, &fresh, &counted).await
}
