use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::Client;

use crate::failure::status_code;

pub const METRICS_GROUP: &str = "metrics.k8s.io";

/// Whether the API server has this resource. It asks discovery, which every user may read.
pub async fn serves(client: &Client, api_version: &str, plural: &str) -> kube::Result<bool> {
    match client.list_api_group_resources(api_version).await {
        Ok(list) => Ok(list.resources.iter().any(|resource| resource.name == plural)),
        Err(error) if status_code(&error) == Some(404) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Each `GROUP/VERSION` of a group, the preferred one first. There is none if the cluster lacks the group.
pub async fn versions(client: &Client, group: &str) -> kube::Result<Vec<String>> {
    let request =
        http::Request::get(format!("/apis/{group}")).body(Vec::new()).map_err(kube::Error::HttpError)?;
    match client.request::<APIGroup>(request).await {
        Ok(group) => Ok(group.versions.into_iter().map(|version| version.group_version).collect()),
        Err(error) if status_code(&error) == Some(404) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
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
