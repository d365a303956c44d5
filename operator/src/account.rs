//! The ServiceAccount and RoleBinding that a namespace's collectors share, and their removal once no collector is left.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::Resource as _;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::names::COLLECTOR;
use podmonitor_client::explain;
use tokio::sync::Notify;

use crate::caches::Caches;
use crate::children::CollectorPod;
use crate::metadata::{Metadata, managed_metadata, managed_selector};
use crate::reflector::find;
use crate::writes;

/// With this pause, many deletions in a row cause one clean-up.
const PAUSE: Duration = Duration::from_secs(1);
const RESYNC: Duration = Duration::from_mins(1);

pub fn account() -> ServiceAccount {
    ServiceAccount { metadata: managed_metadata(COLLECTOR), ..ServiceAccount::default() }
}

pub fn binding(namespace: &str) -> RoleBinding {
    let role_ref =
        RoleRef { api_group: RoleBinding::GROUP.into(), kind: "ClusterRole".into(), name: COLLECTOR.into() };
    RoleBinding { metadata: managed_metadata(COLLECTOR), role_ref, subjects: Some(vec![subject(namespace)]) }
}

/// Whether the operator made it, and someone has changed it since.
pub fn is_altered(binding: &RoleBinding) -> bool {
    let subjects = Some(vec![subject(&binding.namespace().unwrap_or_default())]);
    binding.is_managed() && (binding.subjects != subjects || binding.role_ref.name != COLLECTOR)
}

fn subject(namespace: &str) -> Subject {
    let (kind, name) = ("ServiceAccount".to_owned(), COLLECTOR.to_owned());
    Subject { kind, name, namespace: Some(namespace.to_owned()), api_group: None }
}

/// Removes the account and binding of each namespace that has no monitor and no collector left.
///
/// A monitor made in the middle of that loses nothing: its reconcile makes both again, and replaces a collector
/// that never started.
pub async fn remove_unused(client: &Client, caches: &Caches, own_namespace: &str, wake: &Notify) {
    loop {
        for namespace in idle_namespaces(caches).into_iter().filter(|namespace| namespace != own_namespace) {
            if let Err(error) = remove(client, caches, &namespace).await {
                tracing::warn!(%namespace, "cannot remove the collectors' account: {}", explain(&error));
            }
        }
        let _ = tokio::time::timeout(RESYNC, wake.notified()).await;
        tokio::time::sleep(PAUSE).await;
    }
}

fn idle_namespaces(caches: &Caches) -> BTreeSet<String> {
    let accounts =
        caches.accounts.state_filter(Metadata::is_managed).into_iter().map(|account| account.namespace());
    let bindings =
        caches.bindings.state_filter(Metadata::is_managed).into_iter().map(|binding| binding.namespace());
    let mut idle: BTreeSet<_> = accounts.chain(bindings).flatten().collect();
    for monitor in caches.monitors.state() {
        idle.remove(StoredMonitor::namespace(&monitor));
    }
    for pod in caches.pods.state() {
        idle.remove(pod.metadata.namespace.as_deref().unwrap_or_default());
    }
    idle
}

async fn remove(client: &Client, caches: &Caches, namespace: &str) -> kube::Result<()> {
    // The caches may be behind, and a deleted account cuts off every collector that uses it.
    let one = ListParams::default().limit(1);
    let monitors = Api::<StoredMonitor>::namespaced(client.clone(), namespace).list(&one).await?;
    let pods = Api::<CollectorPod>::namespaced(client.clone(), namespace)
        .list(&one.labels(&managed_selector()))
        .await?;
    if !monitors.items.is_empty() || !pods.items.is_empty() {
        return Ok(());
    }
    if let Some(binding) = find(&caches.bindings, namespace, COLLECTOR).filter(|binding| binding.is_managed())
    {
        writes::delete::<RoleBinding>(client, &binding).await?;
    }
    if let Some(account) = find(&caches.accounts, namespace, COLLECTOR).filter(|account| account.is_managed())
    {
        writes::delete::<ServiceAccount>(client, &account).await?;
    }
    Ok(())
}
