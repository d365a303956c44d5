//! The cached objects that bear on collectors.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::runtime::reflector::Store;
use podmonitor_api::StoredMonitor;

use crate::children::{Claim, CollectorPod};

#[derive(Clone)]
pub struct Caches {
    pub monitors: Store<StoredMonitor>,
    pub pods: Store<CollectorPod>,
    pub claims: Store<Claim>,
    pub accounts: Store<ServiceAccount>,
    pub bindings: Store<RoleBinding>,
}

impl Caches {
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
