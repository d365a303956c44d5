//! PodMonitor as it is installed in the cluster.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use kube::{Api, Client};
use podmonitor_api::names::{OPERATOR, SYSTEM_NAMESPACE};

/// The remedy for a part that is missing.
pub const INSTALL: &str =
    "install PodMonitor as its README says, or use `record --local DIR`, which needs none of it";

/// The operator's Deployment. A chart may have put it in any namespace, where only some users may look.
pub async fn operator(client: &Client) -> kube::Result<Option<Deployment>> {
    let usual = Api::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(OPERATOR).await?;
    if usual.is_some() {
        return Ok(usual);
    }
    let by_name = ListParams::default().fields(&format!("metadata.name={OPERATOR}"));
    Ok(Api::all(client.clone()).list(&by_name).await.ok().and_then(|all| all.into_iter().next()))
}
