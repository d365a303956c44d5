//! Deletes the incidents and the profiles that are past their bounds. It reads only their metadata.

use std::fmt::Debug;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::ObjectMeta;
use kube::core::{PartialObjectMeta, PartialObjectMetaExt};
use kube::runtime::reflector::Store;
use podmonitor_client::{LogOnce, Namespaced, explain, status_code};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::writes;

/// They come in bursts, and one pass serves a whole burst.
const PAUSE: Duration = Duration::from_secs(1);

/// Looks for a surplus after each change, and at least once in `period`.
pub async fn run<K: Namespaced + Debug + Sync>(
    client: &Client,
    store: &Store<PartialObjectMeta<K>>,
    (changes, period): (&Notify, Duration),
    surplus: impl Fn(Vec<&ObjectMeta>, Timestamp) -> Vec<&ObjectMeta>,
) {
    let _ = store.wait_until_ready().await;
    let mut warning = LogOnce::default();
    loop {
        let (all, mut failure) = (store.state(), None);
        let staying = all.iter().map(|it| &it.metadata).filter(|it| it.deletion_timestamp.is_none());
        for metadata in surplus(staying.collect(), Timestamp::now()) {
            failure = delete::<K>(client, metadata).await.err().or(failure);
        }
        drop(all);
        warning.update(
            failure
                .map(|cause| format!("cannot delete old {}, and will keep trying: {cause}", K::plural(&()))),
        );
        sleep(PAUSE).await;
        let _ = timeout(period, changes.notified()).await;
    }
}

/// Not if it has been written since it was judged.
async fn delete<K: Namespaced>(client: &Client, object: &ObjectMeta) -> Result<(), String> {
    match writes::delete_unchanged(client, &object.clone().into_request_partial::<K>()).await {
        Err(error) if !matches!(status_code(&error), Some(404 | 409)) => Err(explain(&error)),
        _ => Ok(()),
    }
}
