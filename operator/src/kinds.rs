//! Kinds that are named at run time: by `--watch-kind`, or by an owner reference.

use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use kube::discovery::{Scope, pinned_kind};
use podmonitor_api::names;
use podmonitor_client::status_code;

pub fn parse_kind(text: &str) -> Result<GroupVersionKind, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [group, version, kind]
            if names::is_subdomain(group)
                && names::is_label(version)
                && names::is_label(&kind.to_lowercase()) =>
        {
            Ok(GroupVersionKind::gvk(group, version, kind))
        }
        _ => Err("write GROUP/VERSION/KIND, such as postgresql.cnpg.io/v1/Cluster"),
    }
}

/// `None` if the cluster has no such kind.
pub async fn discover(
    client: &Client,
    kind: &GroupVersionKind,
) -> kube::Result<Option<(ApiResource, Scope)>> {
    match pinned_kind(client, kind).await {
        Ok((resource, capabilities)) => Ok(Some((resource, capabilities.scope))),
        Err(error) if matches!(error, kube::Error::Discovery(_)) || status_code(&error) == Some(404) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
