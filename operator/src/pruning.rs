//! Deletes the incidents and the profiles that are past their bounds. It reads only their metadata.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::{PartialObjectMeta, PartialObjectMetaExt};
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use podmonitor_client::Namespaced;
use tokio::sync::Notify;

use crate::caches::Cache;
use crate::controller::{repeat, try_all};
use crate::writes;

/// They come in bursts, and one pass serves a whole burst.
const PAUSE: Duration = Duration::from_secs(1);
/// Nothing tells of an incident or a profile that has become too old.
pub const EXPIRY_PERIOD: Duration = Duration::from_mins(1);

/// Fills the cache, and looks for a surplus after each change, and at least once in `period`.
pub async fn run<K: Namespaced>(
    client: &Client,
    cache: &Cache<PartialObjectMeta<K>>,
    period: Duration,
    surplus: impl Fn(Vec<&ObjectMeta>, Timestamp) -> Vec<&ObjectMeta>,
) {
    let changes = Notify::new();
    let fill = cache.fill(Api::all(client.clone()), Config::default(), |change| {
        // Most changes are an agent's next write of a profile, after which there is nothing to prune.
        if !matches!(change, Event::Apply(object) if object.metadata.generation > Some(1)) {
            changes.notify_one();
        }
    });
    let pass = async || {
        let all = cache.state();
        let staying = all.iter().map(|it| &it.metadata).filter(|it| it.deletion_timestamp.is_none());
        // Not if it has been written since it was judged.
        let delete = async |metadata: &ObjectMeta| {
            writes::delete_unchanged(client, &metadata.clone().into_request_partial::<K>(), None).await
        };
        try_all(surplus(staying.collect(), Timestamp::now()), delete).await
    };
    let task = format!("delete old {}", K::plural(&()));
    tokio::join!(fill, repeat(&task, &changes, period, PAUSE, pass));
}
