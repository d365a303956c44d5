use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::Client;

use crate::failure::allowing;

pub const METRICS_GROUP: &str = "metrics.k8s.io";

/// Whether the API server has this resource. It asks discovery, which every user may read.
pub async fn serves(client: &Client, api_version: &str, plural: &str) -> kube::Result<bool> {
    let list = allowing(404, client.list_api_group_resources(api_version).await)?;
    Ok(list.is_some_and(|list| list.resources.iter().any(|resource| resource.name == plural)))
}

/// Each `GROUP/VERSION` of a group, the preferred one first. There is none if the cluster lacks the group.
pub async fn versions(client: &Client, group: &str) -> kube::Result<Vec<String>> {
    let request =
        http::Request::get(format!("/apis/{group}")).body(Vec::new()).map_err(kube::Error::HttpError)?;
    let group = allowing(404, client.request::<APIGroup>(request).await)?.unwrap_or_default();
    Ok(group.versions.into_iter().map(|version| version.group_version).collect())
}

/// Whether any version of the metrics API serves pods.
pub async fn serves_metrics(client: &Client) -> kube::Result<bool> {
    let mut answer = Ok(false);
    for version in versions(client, METRICS_GROUP).await? {
        match serves(client, &version, "pods").await {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            failure => answer = failure,
        }
    }
    answer
}
