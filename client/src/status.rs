use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

/// Writes one manager's part of a status. It is a server-side apply, since a merge patch would erase the other
/// writer's conditions. It names the UID, so it cannot land on a later object of the same name.
pub async fn apply_status<K: Resource + DeserializeOwned>(
    api: &Api<K>,
    manager: &str,
    object: &ObjectReference,
    status: &impl Serialize,
) -> kube::Result<()> {
    let metadata = json!({"name": object.name, "uid": object.uid});
    let patch = json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": metadata, "status": status});
    let (name, params) = (object.name.as_deref().unwrap_or_default(), PatchParams::apply(manager).force());
    api.patch_status(name, &params, &Patch::Apply(patch)).await.map(drop)
}
