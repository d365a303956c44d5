//! Local copies of the objects that the operator watches, and which of them wait to be reconciled.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::core::PartialObjectMeta;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Resource};
use parking_lot::Mutex;
use podmonitor_api::StoredMonitor;
use podmonitor_api::incident::PodIncident;
use podmonitor_api::profile::UsageProfile;
use podmonitor_api::set::StoredSet;
use podmonitor_client::Namespaced;
use podmonitor_client::watch::persistent;

use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;

pub const INSTALL_CRDS: &str = "install the CRDs with `kubectl apply -k crds`";
/// A page is held whole while it is parsed, so its size is the operator's peak memory.
const PAGE: u32 = 100;

#[derive(Default)]
pub struct Caches {
    pub monitors: Cache<StoredMonitor>,
    pub pods: Cache<CollectorPod>,
    pub claims: Cache<Claim>,
    pub accounts: Cache<ServiceAccount>,
    pub bindings: Cache<RoleBinding>,
    pub sets: Cache<StoredSet>,
    pub incidents: Cache<PartialObjectMeta<PodIncident>>,
    pub profiles: Cache<PartialObjectMeta<UsageProfile>>,
}

impl Caches {
    /// The monitor that owns the pod, if it still exists.
    pub fn monitor_of(&self, pod: &CollectorPod) -> Option<Arc<StoredMonitor>> {
        let named = self.monitors.named(pod.metadata.namespace.as_ref()?, &pod.monitor()?.name);
        named.filter(|monitor| pod.is_owned_by(&**monitor))
    }

    /// Monitors do not wait for the CRDs of the other kinds.
    pub async fn wait_until_ready_for_monitors(&self) {
        let _ = self.monitors.wait_until_ready().await;
        let _ = self.pods.wait_until_ready().await;
        let _ = self.claims.wait_until_ready().await;
        let _ = self.accounts.wait_until_ready().await;
        let _ = self.bindings.wait_until_ready().await;
    }
}

/// It is empty until [`Self::fill`] has listed.
pub struct Cache<K: Namespaced> {
    store: Store<K>,
    writer: Mutex<Writer<K>>,
    /// There is none until a controller runs, which it never does without its CRD.
    queue: OnceLock<UnboundedSender<ObjectRef<K>>>,
}

impl<K: Namespaced> Default for Cache<K> {
    fn default() -> Self {
        let (store, writer) = reflector::store();
        Self { store, writer: Mutex::new(writer), queue: OnceLock::new() }
    }
}

impl<K: Namespaced> Deref for Cache<K> {
    type Target = Store<K>;

    fn deref(&self) -> &Store<K> {
        &self.store
    }
}

impl<K: Namespaced> Cache<K> {
    pub fn named(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.get(&ObjectRef::new(name).within(namespace))
    }

    /// The objects to reconcile: first all, and then each that is woken.
    pub fn requests(&self) -> UnboundedReceiver<ObjectRef<K>> {
        let (sender, receiver) = unbounded();
        self.queue.get_or_init(|| sender);
        self.wake_where(|_| true);
        receiver
    }

    /// For a change that bears on one object of its namespace, whose name `named_by` gives.
    pub fn wake_one<C: Resource>(&self, change: &Event<C>, named_by: fn(&C) -> Option<&str>) {
        let (Event::Apply(it) | Event::Delete(it)) = change else { return self.wake_where(|_| true) };
        if let Some(name) = named_by(it) {
            self.wake(ObjectRef::new(name).within(it.namespace_name()));
        }
    }

    /// For a change that bears on all objects of its namespace.
    pub fn wake_namespace<C: Resource>(&self, change: &Event<C>) {
        let (Event::Apply(it) | Event::Delete(it)) = change else { return self.wake_where(|_| true) };
        self.wake_where(|object| object.namespace_name() == it.namespace_name());
    }

    pub fn wake_where(&self, is_affected: impl Fn(&K) -> bool) {
        for object in self.state_filter(is_affected) {
            self.wake(ObjectRef::from_obj(&*object));
        }
    }

    fn wake(&self, object: ObjectRef<K>) {
        // The queue is closed only when the operator is stopping.
        let _ = self.queue.get().map(|queue| queue.unbounded_send(object));
    }

    /// Watches for ever. `changed` is called once the cache has the change, which is an `Apply`, a `Delete`, or an
    /// `InitDone`, before which any object may have changed or been deleted.
    pub async fn fill(&self, api: Api<K>, config: Config, changed: impl Fn(&Event<K>)) {
        let mut events = persistent(move || watcher(api.clone(), config.clone().page_size(PAGE)));
        let mut last_failure = None;
        while let Some(event) = events.next().await {
            match event.map(|event| event.modify(drop_unused_metadata)) {
                Ok(event) => {
                    self.writer.lock().apply_watcher_event(&event);
                    if matches!(event, Event::InitDone) {
                        last_failure = None;
                    }
                    if !matches!(event, Event::Init | Event::InitApply(_)) {
                        changed(&event);
                    }
                }
                Err(failure) if failure.is_expiry() || last_failure == Some(failure.code) => {}
                Err(mut failure) => {
                    last_failure = Some(failure.code);
                    if failure.code == Some(404) {
                        failure.message = format!("{}; {INSTALL_CRDS}", failure.message);
                    }
                    let kind = K::plural(&());
                    tracing::warn!("cannot watch {kind}, and will keep trying: {}", failure.message);
                }
            }
        }
    }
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

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[tokio::test]
    async fn nothing_is_queued_before_a_controller_runs_and_it_begins_with_every_object() {
        let change = |namespace: &str| {
            let set = json!({"metadata": {"namespace": namespace, "name": "web"}});
            Event::Apply(from_value::<StoredSet>(set).unwrap())
        };
        let sets = Cache::default();
        for _ in 0..1000 {
            sets.wake_namespace(&change("a"));
            sets.wake_one(&change("a"), |_| Some("web"));
        }
        sets.writer.lock().apply_watcher_event(&change("b"));
        let requests = sets.requests();
        sets.writer.lock().apply_watcher_event(&change("c"));
        sets.wake_namespace(&change("c"));
        drop(sets);
        assert_eq!(requests.map(|it| it.namespace.unwrap()).collect::<Vec<_>>().await, ["b", "c"]);
    }
}
