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
    Ok(Api::all(client.clone()).list(&by_name).await?.into_iter().next())
}

/// One of the operator's flags, if its Deployment sets that by a variable.
pub fn variable<'a>(operator: &'a Deployment, name: &str) -> Option<&'a String> {
    let containers = &operator.spec.as_ref()?.template.spec.as_ref()?.containers;
    let mut all = containers.iter().flat_map(|container| container.env.iter().flatten());
    all.find(|variable| variable.name == name)?.value.as_ref()
}
