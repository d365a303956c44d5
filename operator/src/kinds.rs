//! Kinds that are named at run time: by `--watch-kind`, or by an owner reference.

use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use kube::discovery::{Scope, pinned_kind};
use podmonitor_api::names;
use podmonitor_client::status_code;

pub fn parse_kind(text: &str) -> Result<GroupVersionKind, &'static str> {
    let mut parts: Vec<_> = text.split('/').collect();
    if parts.len() == 2 && parts[0] == "v1" {
        parts.insert(0, "");
    }
    match parts[..] {
        [group, version, kind]
            if (group.is_empty() || names::is_subdomain(group))
                && names::is_label(version)
                && names::is_label(&kind.to_lowercase()) =>
        {
            Ok(GroupVersionKind::gvk(group, version, kind))
        }
        _ => Err(
            "write GROUP/VERSION/KIND, such as postgresql.cnpg.io/v1/Cluster, or v1/KIND for the core group",
        ),
    }
}

/// `None` if the cluster has no such kind, or if it is not namespaced.
pub async fn discover(client: &Client, kind: &GroupVersionKind) -> kube::Result<Option<ApiResource>> {
    match pinned_kind(client, kind).await {
        Ok((resource, capabilities)) => Ok((capabilities.scope == Scope::Namespaced).then_some(resource)),
        Err(kube::Error::Discovery(_)) => Ok(None),
        Err(error) if status_code(&error) == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_core_group_is_empty_or_left_out() {
        let versions = ["v1/Pod", "/v1/Pod", "apps/v1/Pod", "apps/Pod"]
            .map(|text| parse_kind(text).ok().map(|it| it.api_version()));
        assert_eq!(versions, [Some("v1".into()), Some("v1".into()), Some("apps/v1".into()), None]);
    }
}
