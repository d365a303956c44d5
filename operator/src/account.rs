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
use podmonitor_client::allowing;
use serde_json::json;
use tokio::sync::Notify;

use crate::caches::Caches;
use crate::children::CollectorPod;
use crate::context::Context;
use crate::controller::{repeat, try_all};
use crate::metadata::{Metadata, managed_metadata, managed_selector};
use crate::writes;

/// With this pause, many deletions in a row cause one clean-up.
const PAUSE: Duration = Duration::from_secs(1);
const RESYNC: Duration = Duration::from_mins(1);

/// Makes what the caches lack, and a binding of the operator's that someone has changed. Another monitor of the
/// namespace may come first, so a conflict is no failure.
pub async fn grant(Context { client, caches, options, .. }: &Context, namespace: &str) -> kube::Result<()> {
    let metadata = managed_metadata(namespace, COLLECTOR);
    if caches.accounts.named(namespace, COLLECTOR).is_none() {
        let account = json!(ServiceAccount { metadata: metadata.clone(), ..ServiceAccount::default() });
        allowing(409, writes::create::<ServiceAccount>(client, &account).await)?;
    }
    let subjects = Some(vec![Subject {
        kind: ServiceAccount::KIND.into(),
        name: COLLECTOR.into(),
        namespace: Some(namespace.into()),
        api_group: None,
    }]);
    match caches.bindings.named(namespace, COLLECTOR) {
        // In the operator's namespace, the manifests bind the account cluster-wide.
        None if namespace != options.namespace => {}
        Some(old) if old.is_managed() && (old.subjects != subjects || old.role_ref.name != COLLECTOR) => {
            writes::delete(client, &*old).await?;
        }
        _ => return Ok(()),
    }
    let role_ref =
        RoleRef { api_group: RoleBinding::GROUP.into(), kind: "ClusterRole".into(), name: COLLECTOR.into() };
    let binding = json!(RoleBinding { metadata, role_ref, subjects });
    allowing(409, writes::create::<RoleBinding>(client, &binding).await).map(drop)
}

/// Removes the account and binding of each namespace that has no monitor and no collector left.
///
/// A monitor made in the middle of that loses nothing: its reconcile makes both again, and replaces a collector
/// that never started.
pub async fn remove_unused(Context { client, caches, options, .. }: &Context, wake: &Notify) {
    let pass = async || {
        let idle = idle_namespaces(caches).into_iter().filter(|it| *it != options.namespace);
        try_all(idle, async |namespace| remove(client, caches, &namespace).await).await
    };
    repeat("remove the collectors' account", wake, RESYNC, PAUSE, pass).await;
}

fn idle_namespaces(caches: &Caches) -> BTreeSet<String> {
    let mut idle = BTreeSet::new();
    idle.extend(caches.accounts.state_filter(Metadata::is_managed).iter().filter_map(|it| it.namespace()));
    idle.extend(caches.bindings.state_filter(Metadata::is_managed).iter().filter_map(|it| it.namespace()));
    for monitor in caches.monitors.state() {
        idle.remove(monitor.namespace_name());
    }
    for pod in caches.pods.state() {
        idle.remove(pod.namespace_name());
    }
    idle
}

async fn remove(client: &Client, caches: &Caches, namespace: &str) -> kube::Result<()> {
    // The caches may be behind, and a deleted account cuts off every collector that uses it.
    let one = ListParams::default().limit(1);
    let monitors = Api::<StoredMonitor>::namespaced(client.clone(), namespace).list(&one).await?;
    let managed = one.labels(&managed_selector());
    let pods = Api::<CollectorPod>::namespaced(client.clone(), namespace).list(&managed).await?;
    if !monitors.items.is_empty() || !pods.items.is_empty() {
        return Ok(());
    }
    if let Some(binding) = caches.bindings.named(namespace, COLLECTOR).filter(|it| it.is_managed()) {
        writes::delete(client, &*binding).await?;
    }
    if let Some(account) = caches.accounts.named(namespace, COLLECTOR).filter(|it| it.is_managed()) {
        writes::delete(client, &*account).await?;
    }
    Ok(())
}
