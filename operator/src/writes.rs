//! The operator's writes. Each that changes an existing object names its UID, so that a decision made from a
//! stale view cannot reach a newer object of the same name.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::PodMonitor;
use podmonitor_api::names::OPERATOR;
use podmonitor_client::event::NewEvent;
use podmonitor_client::{Namespaced, allowing, apply_status, explain, status_code};
use serde_json::{Value, json};

use crate::metadata::Metadata;

/// Whether a write failed because its object has changed or is gone, or because its name is taken.
pub fn was_stale(error: &kube::Error) -> bool {
    matches!(status_code(error), Some(404 | 409))
}

/// Whether a quota, a policy or a validation refused a write.
pub fn was_refused(error: &kube::Error) -> bool {
    matches!(status_code(error), Some(400 | 403 | 422))
}

/// `K` is what the answer is parsed into, which may be a smaller type than the manifest's.
pub async fn create<K: Namespaced>(client: &Client, manifest: &Value) -> kube::Result<K> {
    post(client, manifest, &post_params()).await
}

/// What the server would make of the manifest, after its defaults, webhooks and quotas.
pub async fn dry_run<K: Namespaced>(client: &Client, manifest: &Value) -> kube::Result<K> {
    post(client, manifest, &PostParams { dry_run: true, ..post_params() }).await
}

async fn post<K: Namespaced>(client: &Client, manifest: &Value, params: &PostParams) -> kube::Result<K> {
    let path = K::url_path(&(), manifest["metadata"]["namespace"].as_str());
    let request = Request::new(path).create(params, manifest.to_string().into_bytes());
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
        Err(error) if was_stale(&error) => Ok(false),
        other => other.map(|_| true),
    }
}

/// For a deletion that was decided from the object's content. It fails if the object has changed.
pub async fn delete_unchanged<K: Namespaced>(
    client: &Client,
    object: &K,
    grace_period_seconds: Option<u32>,
) -> kube::Result<()> {
    let preconditions =
        Some(Preconditions { uid: object.uid(), resource_version: object.resource_version() });
    let params = DeleteParams { grace_period_seconds, preconditions, ..DeleteParams::default() };
    api(client, object).delete(&object.name_any(), &params).await.map(drop)
}

/// Writes the operator's part of a status with a server-side apply. An object that is gone needs none.
///
/// The server cannot apply to an object that breaks its schema, so that gets a merge patch instead. A merge replaces
/// the whole list of conditions, so the `existing` ones of other types are written back with it.
pub async fn status<K: Namespaced>(
    client: &Client,
    object: &K,
    fits_schema: bool,
    mut status: Value,
    existing: &[Condition],
) -> kube::Result<()> {
    if !fits_schema {
        if let Value::Array(conditions) = &mut status["conditions"] {
            let others: Vec<_> =
                existing.iter().filter(|old| conditions.iter().all(|new| new["type"] != old.type_)).collect();
            conditions.extend(others.iter().map(|condition| json!(condition)));
        }
        return merge_status(client, object, &status).await;
    }
    allowing(404, apply_status(&api(client, object), OPERATOR, &object.object_ref(&()), &status).await)
        .map(drop)
}

/// It fails if the object has changed.
pub async fn merge_status<K: Namespaced>(client: &Client, object: &K, status: &Value) -> kube::Result<()> {
    let version = object.resource_version();
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
    api(client, object).patch_status(&object.name_any(), &patch_params(), &patch).await.map(drop)
}

/// Logs what was done and makes an Event of it. An Event that fails is not worth a retry.
pub async fn publish(client: &Client, about: &impl Namespaced, event: &NewEvent) {
    let (namespace, name) = (about.namespace_name(), about.name_any());
    tracing::info!(%namespace, %name, "{}: {}", event.reason, event.message);
    if let Err(error) = event.publish(client, OPERATOR, &about.object_ref(&())).await {
        tracing::debug!(%namespace, %name, "cannot publish an Event: {}", explain(&error));
    }
}

fn api<K: Namespaced>(client: &Client, object: &K) -> Api<K> {
    Api::namespaced(client.clone(), object.namespace_name())
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(OPERATOR.to_owned()), ..PostParams::default() }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: post_params().field_manager, ..PatchParams::default() }
}
