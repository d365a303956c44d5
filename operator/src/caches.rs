//! Local copies of the objects that the operator watches.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::StreamExt;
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
    has_listed: AtomicBool,
}

impl<K: Namespaced> Default for Cache<K> {
    fn default() -> Self {
        let (store, writer) = reflector::store();
        Self { store, writer: Mutex::new(writer), has_listed: AtomicBool::new(false) }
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

    pub fn has_listed(&self) -> bool {
        self.has_listed.load(Ordering::Relaxed)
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
                        self.has_listed.store(true, Ordering::Relaxed);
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
