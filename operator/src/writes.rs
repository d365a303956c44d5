//! The operator's writes. Each that changes an existing object names its UID, so that a decision made from a
//! stale view cannot reach a newer object of the same name.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::PodMonitor;
use podmonitor_api::names::OPERATOR;
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Namespaced, apply_status, explain, status_code};
use serde::Serialize;
use serde_json::{Value, json};

/// `K` is what the answer is parsed into, which may be a smaller type than the manifest's.
pub async fn create<K: Namespaced>(
    client: &Client,
    namespace: &str,
    manifest: &impl Serialize,
) -> kube::Result<K> {
    post(client, namespace, manifest, &post_params()).await
}

/// What the server would make of the manifest, after its defaults, webhooks and quotas.
pub async fn dry_run<K: Namespaced>(
    client: &Client,
    namespace: &str,
    manifest: &impl Serialize,
) -> kube::Result<K> {
    post(client, namespace, manifest, &PostParams { dry_run: true, ..post_params() }).await
}

async fn post<K: Namespaced>(
    client: &Client,
    namespace: &str,
    manifest: &impl Serialize,
    params: &PostParams,
) -> kube::Result<K> {
    let body = serde_json::to_vec(manifest).map_err(kube::Error::SerdeError)?;
    let request = Request::new(K::url_path(&(), Some(namespace))).create(params, body);
    client.request(request.map_err(kube::Error::BuildRequest)?).await
}

/// A strategic merge patch. The server refuses to change a UID, which makes that a precondition.
pub async fn patch<K: Namespaced>(client: &Client, object: &K, mut patch: Value) -> kube::Result<()> {
    patch["metadata"]["uid"] = json!(object.meta().uid);
    api(client, object).patch(&object.name_any(), &patch_params(), &Patch::Strategic(patch)).await.map(drop)
}

/// A merge patch, since custom resources have no strategic one. It fails if the object has changed.
pub async fn merge<K: Namespaced>(client: &Client, object: &K, mut patch: Value) -> kube::Result<()> {
    patch["metadata"]["resourceVersion"] = json!(object.meta().resource_version);
    api(client, object).patch(&object.name_any(), &patch_params(), &Patch::Merge(patch)).await.map(drop)
}

/// The monitor's resource version makes it fail if the monitor has changed.
pub async fn replace(client: &Client, monitor: &PodMonitor) -> kube::Result<()> {
    api(client, monitor).replace(&monitor.name_any(), &post_params(), monitor).await.map(drop)
}

/// Whether this call began the deletion, as opposed to finding the object gone.
pub async fn delete<K: Namespaced>(client: &Client, object: &K) -> kube::Result<bool> {
    let params =
        DeleteParams::default().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    match api(client, object).delete(&object.name_any(), &params).await {
        Err(error) if matches!(status_code(&error), Some(404 | 409)) => Ok(false),
        other => other.map(|_| true),
    }
}

/// Does not wait for the kubelet. It fails if the object has changed, as when the kubelet is back.
pub async fn force_delete<K: Namespaced>(client: &Client, object: &K) -> kube::Result<()> {
    delete_if_unchanged(client, object, DeleteParams::default().grace_period(0)).await
}

/// For a deletion that was decided from the object's content. It fails if the object has changed.
pub async fn delete_unchanged<K: Namespaced>(client: &Client, object: &K) -> kube::Result<()> {
    delete_if_unchanged(client, object, DeleteParams::default()).await
}

async fn delete_if_unchanged<K: Namespaced>(
    client: &Client,
    object: &K,
    params: DeleteParams,
) -> kube::Result<()> {
    let preconditions = Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    api(client, object).delete(&object.name_any(), &params.preconditions(preconditions)).await.map(drop)
}

/// Writes the operator's part of a status with a server-side apply. An object that is gone needs none.
///
/// The server cannot apply to an object that breaks its schema, so that gets a merge patch instead. A merge replaces
/// the whole list of conditions, so the `existing` ones of other types are written back with it.
pub async fn status<K: Namespaced>(
    client: &Client,
    object: &K,
    fits_schema: bool,
    status: &impl Serialize,
    existing: &[Condition],
) -> kube::Result<()> {
    if !fits_schema {
        let mut status = json!(status);
        if let Value::Array(conditions) = &mut status["conditions"] {
            let others: Vec<_> =
                existing.iter().filter(|old| conditions.iter().all(|new| new["type"] != old.type_)).collect();
            conditions.extend(others.iter().map(|condition| json!(condition)));
        }
        return merge_status(client, object, &status).await;
    }
    match apply_status(&api(client, object), OPERATOR, &object.object_ref(&()), status).await {
        Err(error) if status_code(&error) != Some(404) => Err(error),
        _ => Ok(()),
    }
}

/// It fails if the object has changed.
pub async fn merge_status<K: Namespaced>(
    client: &Client,
    object: &K,
    status: &impl Serialize,
) -> kube::Result<()> {
    let patch = json!({"metadata": {"resourceVersion": object.meta().resource_version}, "status": status});
    api(client, object)
        .patch_status(&object.name_any(), &patch_params(), &Patch::Merge(patch))
        .await
        .map(drop)
}

/// Logs what was done and makes an Event of it. An Event that fails is not worth a retry.
pub async fn publish_event(client: &Client, about: &ObjectReference, event: &NewEvent) {
    let [namespace, name] = [&about.namespace, &about.name].map(|part| part.as_deref().unwrap_or_default());
    tracing::info!(%namespace, %name, "{}: {}", event.reason, event.message);
    if let Err(error) = event.publish(client, OPERATOR, about).await {
        tracing::debug!(%namespace, %name, "cannot publish an Event: {}", explain(&error));
    }
}

fn api<K: Namespaced>(client: &Client, object: &K) -> Api<K> {
    Api::namespaced(client.clone(), object.meta().namespace.as_deref().unwrap_or_default())
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(OPERATOR.to_owned()), ..PostParams::default() }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: post_params().field_manager, ..PatchParams::default() }
}
