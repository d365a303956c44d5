//! "Did you mean …?" for a pod that does not exist.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use podmonitor_api::names::{MANAGED_BY_LABEL, OPERATOR};
use podmonitor_recording::Target;

/// A hint is not worth reading a huge namespace for, nor holding much of it in memory.
const PAGE: u32 = 50;
const PAGES: usize = 10;

pub async fn similar_pod(client: Client, target: Target) -> Option<String> {
    let api = Api::<Pod>::namespaced(client, &target.namespace);
    let mut params = ListParams::default().limit(PAGE).labels(&format!("{MANAGED_BY_LABEL}!={OPERATOR}"));
    let mut best = None;
    for _ in 0..PAGES {
        let page = api.list_metadata(&params).await.ok()?;
        best = closest(&target.pod, best.into_iter().chain(page.items.iter().map(ResourceExt::name_any)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }
    best
}

/// A name generated from `wanted`, as by a Deployment, or else one that is a slip of the finger away.
fn closest(wanted: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let distance = |name: &str| match name.strip_prefix(wanted) {
        Some("") => None,
        Some(rest) if rest.starts_with('-') => Some(0),
        _ => Some(strsim::osa_distance(wanted, name)).filter(|edits| *edits <= (wanted.len() / 3).min(2)),
    };
    names.filter_map(|name| Some((distance(&name)?, name))).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_name_beats_a_typo_and_a_stranger_is_no_hint() {
        let among = |names: &[&str]| closest("web", names.iter().map(ToString::to_string));
        assert_eq!(among(&["wbe", "web-7d9c-x2", "db"]).unwrap(), "web-7d9c-x2");
        assert_eq!(among(&["wbe", "db"]).unwrap(), "wbe");
        assert_eq!(among(&["db", "webhook"]), None);
    }
}
