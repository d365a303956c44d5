//! Whether the user has the rights that each command needs.

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};

use super::check::{Check, unchecked};

/// An API group, a resource and its verbs.
type Right = (&'static str, &'static str, &'static [&'static str]);

/// What each command needs, and whether the plugin is of little use without it.
const NEEDS: [(&str, bool, &[Right]); 6] = [
    ("why", false, &[("", "pods", &["get", "list"]), ("", "events", &["list"]), ("", "pods/log", &["get"])]),
    (
        "advise",
        false,
        &[
            ("lsalab.nthu", "usageprofiles", &["list"]),
            ("apps", "deployments", &["list"]),
            ("", "limitranges", &["list"]),
            ("autoscaling", "horizontalpodautoscalers", &["list"]),
        ],
    ),
    (
        "record",
        true,
        &[
            ("lsalab.nthu", "podmonitors", &["create", "get", "list", "watch"]),
            ("lsalab.nthu", "podmonitorsets", &["create", "get", "list", "watch"]),
        ],
    ),
    ("report and export", true, &[("", "pods", &["list"]), ("", "pods/exec", &["get", "create"])]),
    (
        "record --local",
        false,
        &[("", "pods", &["get", "list", "watch"]), ("metrics.k8s.io", "pods", &["get"])],
    ),
    (
        "--from pvc/NAME",
        false,
        &[("", "pods", &["create", "watch", "delete"]), ("", "persistentvolumeclaims", &["get"])],
    ),
];

pub async fn check(client: &Client, namespace: &str) -> Vec<Check> {
    join_all(NEEDS.map(|(command, is_vital, rights)| may(client, namespace, command, is_vital, rights))).await
}

async fn may(client: &Client, namespace: &str, command: &str, is_vital: bool, rights: &[Right]) -> Check {
    let each = rights
        .iter()
        .flat_map(|(group, resource, verbs)| verbs.iter().map(move |verb| (*group, *resource, *verb)));
    let answers =
        try_join_all(each.map(|(group, resource, verb)| lacks(client, namespace, group, resource, verb)));
    let missing: Vec<_> = match answers.await {
        Ok(answers) => answers.into_iter().flatten().collect(),
        Err(error) => return unchecked(&error, "see `kubectl auth can-i --list`"),
    };
    if missing.is_empty() {
        return Check::Pass(format!("you may use {command} in {namespace}"));
    }
    let what = format!("for {command} in {namespace} you lack: {}", missing.join(", "));
    let remedy = format!("ask for those rights, or for the ClusterRole edit, in {namespace}");
    if is_vital { Check::Fail(what, remedy) } else { Check::Warn(what, remedy) }
}

/// The right in words, if the user does not have it.
async fn lacks(
    client: &Client,
    namespace: &str,
    group: &str,
    path: &str,
    verb: &str,
) -> kube::Result<Option<String>> {
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let attributes = ResourceAttributes {
        namespace: Some(namespace.to_owned()),
        group: Some(group.to_owned()),
        resource: Some(resource.to_owned()),
        subresource: Some(subresource.to_owned()),
        verb: Some(verb.to_owned()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    let is_allowed = answer.status.is_some_and(|status| status.allowed);
    Ok((!is_allowed).then(|| format!("{verb} {path}.{group}").trim_end_matches('.').to_owned()))
}
