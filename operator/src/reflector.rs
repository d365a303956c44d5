//! Watches that keep a local copy of objects, and say what changed.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Resource};
use podmonitor_client::watch::persistent;
use serde::de::DeserializeOwned;

pub const INSTALL_CRDS: &str = "install the CRDs with `kubectl apply -k crds`";
/// A page is held whole while it is parsed, so its size is the operator's peak memory.
const PAGE: u32 = 100;

pub enum Change<'a, K> {
    Applied(&'a K),
    Deleted(&'a K),
    /// Any object may have changed or been deleted since the last change.
    Relisted,
}

/// Fills a store from a watch, for as long as the future is polled. `changed` is called once the store has the
/// change.
pub fn reflect<K>(
    api: Api<K>,
    config: Config,
    changed: impl Fn(Change<'_, K>) + Send,
) -> (Store<K>, impl Future<Output = ()>)
where
    K: Resource<DynamicType: Default + Eq + Hash + Clone + Send + Sync>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + Sync
        + 'static,
{
    let mut writer = Writer::default();
    let store = writer.as_reader();
    let mut events = persistent(move || watcher(api.clone(), config.clone().page_size(PAGE)));
    let fill = async move {
        let (kind, mut last_failure) = (K::plural(&K::DynamicType::default()).into_owned(), None);
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event.modify(drop_unused_metadata),
                Err(failure) => {
                    if !failure.is_expiry() && last_failure.replace(failure.code) != Some(failure.code) {
                        let remedy = if failure.code == Some(404) {
                            format!("; {INSTALL_CRDS}")
                        } else {
                            String::new()
                        };
                        tracing::warn!(
                            "cannot watch {kind}, and will keep trying: {}{remedy}",
                            failure.message
                        );
                    }
                    continue;
                }
            };
            writer.apply_watcher_event(&event);
            match &event {
                Event::Apply(object) => changed(Change::Applied(object)),
                Event::Delete(object) => changed(Change::Deleted(object)),
                Event::InitDone => {
                    last_failure = None;
                    changed(Change::Relisted);
                }
                Event::Init | Event::InitApply(_) => {}
            }
        }
    };
    (store, fill)
}

/// These fields are most of an object's size, and the operator never reads them.
fn drop_unused_metadata<K: Resource>(object: &mut K) {
    let metadata = object.meta_mut();
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    if let Some(owners) = &mut metadata.owner_references {
        owners.shrink_to_fit();
    }
}

pub fn find<K>(store: &Store<K>, namespace: &str, name: &str) -> Option<Arc<K>>
where
    K: Resource<DynamicType = ()> + Clone,
{
    store.get(&ObjectRef::new(name).within(namespace))
}
