use kube::Client;

use crate::failure::status_code;

/// Whether the API server has this resource. It asks discovery, which every user may read.
pub async fn serves(client: &Client, api_version: &str, plural: &str) -> kube::Result<bool> {
    match client.list_api_group_resources(api_version).await {
        Ok(list) => Ok(list.resources.iter().any(|resource| resource.name == plural)),
        Err(error) if status_code(&error) == Some(404) => Ok(false),
        Err(error) => Err(error),
    }
}
