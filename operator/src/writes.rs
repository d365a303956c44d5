//! The operator's writes. Each that changes an existing object names its UID, so that a decision made from a
//! stale view cannot reach a newer object of the same name.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::names::OPERATOR;
use podmonitor_client::events::Notice;
use podmonitor_client::{Namespaced, explain, status_code};
use serde::Serialize;
use serde_json::{Value, json};

pub async fn create<K: Namespaced>(client: &Client, namespace: &str, manifest: &Value) -> kube::Result<K> {
    let request = Request::new(K::url_path(&(), Some(namespace)))
        .create(&post_params(), manifest.to_string().into_bytes());
    client.request(request.map_err(kube::Error::BuildRequest)?).await
}

/// A strategic merge patch. The server refuses to change a UID, which makes that a precondition.
pub async fn patch<K: Namespaced>(client: &Client, object: &K, mut patch: Value) -> kube::Result<()> {
    patch["metadata"]["uid"] = json!(object.meta().uid);
    api(client, object).patch(&object.name_any(), &patch_params(), &Patch::Strategic(patch)).await.map(drop)
}

/// A merge patch, for custom resources, which know no other. It fails if the object has changed.
pub async fn merge<K: Namespaced>(client: &Client, object: &K, mut patch: Value) -> kube::Result<()> {
    patch["metadata"]["resourceVersion"] = json!(object.meta().resource_version);
    api(client, object).patch(&object.name_any(), &patch_params(), &Patch::Merge(patch)).await.map(drop)
}

/// The manifest's resource version makes it fail if the object has changed.
pub async fn replace<K: Namespaced>(
    client: &Client,
    namespace: &str,
    name: &str,
    manifest: &Value,
) -> kube::Result<()> {
    let request = Request::new(K::url_path(&(), Some(namespace))).replace(
        name,
        &post_params(),
        manifest.to_string().into_bytes(),
    );
    client.request_text(request.map_err(kube::Error::BuildRequest)?).await.map(drop)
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

/// For a deletion that rests on what the object said. It fails if the object has changed.
pub async fn delete_unchanged<K: Namespaced>(client: &Client, object: &K) -> kube::Result<()> {
    let preconditions = Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    api(client, object)
        .delete(&object.name_any(), &DeleteParams::default().preconditions(preconditions))
        .await
        .map(drop)
}

/// An object that is gone needs no status.
pub async fn apply_status<K: Namespaced>(
    client: &Client,
    object: &K,
    status: &impl Serialize,
) -> kube::Result<()> {
    match podmonitor_client::apply_status(&api(client, object), OPERATOR, &object.object_ref(&()), status)
        .await
    {
        Err(error) if status_code(&error) != Some(404) => Err(error),
        _ => Ok(()),
    }
}

/// For an object that breaks its schema, to which the server cannot apply. It fails if the object has changed.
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
pub async fn tell(client: &Client, about: &ObjectReference, notice: &Notice) {
    let [namespace, name] = [&about.namespace, &about.name].map(|part| part.as_deref().unwrap_or_default());
    tracing::info!(%namespace, %name, "{}: {}", notice.reason, notice.message);
    if let Err(error) = notice.publish(client, OPERATOR, about).await {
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
    PatchParams { field_manager: Some(OPERATOR.to_owned()), ..PatchParams::default() }
}
