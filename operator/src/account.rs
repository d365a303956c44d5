//! The ServiceAccount and RoleBinding that a namespace's collectors share, and their removal after the last.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use podmonitor_api::StoredMonitor;
use podmonitor_api::names::{COLLECTOR, MANAGED_BY_LABEL, OPERATOR};
use podmonitor_client::explain;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::cache::find;
use crate::children::CollectorPod;
use crate::metadata::{Metadata, ours};
use crate::run::World;
use crate::writes;

/// Many deletions in a row make one sweep.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_mins(1);

pub fn account() -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata()})
}

pub fn binding(namespace: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": metadata(),
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": COLLECTOR},
        "subjects": [subject(namespace)],
    })
}

/// Ours, but no longer what we made.
pub fn is_altered(binding: &RoleBinding) -> bool {
    let subjects = Some(vec![subject(&binding.namespace().unwrap_or_default())]);
    binding.is_ours() && (binding.subjects != subjects || binding.role_ref.name != COLLECTOR)
}

fn metadata() -> Value {
    json!({"name": COLLECTOR, "labels": {MANAGED_BY_LABEL: OPERATOR}})
}

fn subject(namespace: &str) -> Subject {
    let (kind, name) = ("ServiceAccount".to_owned(), COLLECTOR.to_owned());
    Subject { kind, name, namespace: Some(namespace.to_owned()), api_group: None }
}

/// Removes the account and binding of each namespace that has no monitor and no collector left.
///
/// A monitor made in the middle of that loses nothing: its reconcile makes both again, and replaces a collector
/// that never started.
pub async fn sweep(world: &World, wake: &Notify) {
    loop {
        for namespace in idle_namespaces(world) {
            if let Err(error) = remove(world, &namespace).await {
                tracing::warn!(%namespace, "cannot remove the collectors' account: {}", explain(&error));
            }
        }
        let _ = tokio::time::timeout(SWEEP_EVERY, wake.notified()).await;
        tokio::time::sleep(SWEEP_PAUSE).await;
    }
}

fn idle_namespaces(world: &World) -> BTreeSet<String> {
    let accounts =
        world.accounts.state_filter(Metadata::is_ours).into_iter().map(|account| account.namespace());
    let bindings =
        world.bindings.state_filter(Metadata::is_ours).into_iter().map(|binding| binding.namespace());
    let mut idle: BTreeSet<_> = accounts.chain(bindings).flatten().collect();
    idle.remove(&world.namespace);
    for monitor in world.monitors.state() {
        idle.remove(StoredMonitor::namespace(&monitor));
    }
    for pod in world.pods.state() {
        idle.remove(pod.metadata.namespace.as_deref().unwrap_or_default());
    }
    idle
}

async fn remove(world: &World, namespace: &str) -> kube::Result<()> {
    // The caches may be behind, and a deleted account cuts off every collector that uses it.
    let (client, one) = (&world.client, ListParams::default().limit(1));
    let monitors = Api::<StoredMonitor>::namespaced(client.clone(), namespace).list(&one).await?;
    let pods = Api::<CollectorPod>::namespaced(client.clone(), namespace).list(&one.labels(&ours())).await?;
    if !monitors.items.is_empty() || !pods.items.is_empty() {
        return Ok(());
    }
    if let Some(binding) = find(&world.bindings, namespace, COLLECTOR).filter(|binding| binding.is_ours()) {
        writes::delete::<RoleBinding>(client, &binding).await?;
    }
    if let Some(account) = find(&world.accounts, namespace, COLLECTOR).filter(|account| account.is_ours()) {
        writes::delete::<ServiceAccount>(client, &account).await?;
    }
    Ok(())
}
