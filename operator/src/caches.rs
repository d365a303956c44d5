//! The cached objects that bear on collectors.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::runtime::reflector::Store;
use podmonitor_api::StoredMonitor;

use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::reflector::find;

#[derive(Clone)]
pub struct Caches {
    pub monitors: Store<StoredMonitor>,
    pub pods: Store<CollectorPod>,
    pub claims: Store<Claim>,
    pub accounts: Store<ServiceAccount>,
    pub bindings: Store<RoleBinding>,
}

impl Caches {
    /// The monitor that owns the pod, if it still exists.
    pub fn monitor_of(&self, pod: &CollectorPod) -> Option<Arc<StoredMonitor>> {
        let named = find(&self.monitors, pod.metadata.namespace.as_ref()?, &pod.monitor()?.name);
        named.filter(|monitor| pod.is_owned_by(&**monitor))
    }

    pub async fn wait_until_ready(&self) {
        let _ = tokio::join!(
            self.monitors.wait_until_ready(),
            self.pods.wait_until_ready(),
            self.claims.wait_until_ready(),
            self.accounts.wait_until_ready(),
            self.bindings.wait_until_ready(),
        );
    }
}
