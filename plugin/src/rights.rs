//! Asks the API server what the user may do.

use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};

/// A resource with its group, and its verbs.
pub type Right = (&'static str, &'static [&'static str]);

pub const TO_TRY: &[Right] = &[
    ("deployments.apps", &["get", "list"]),
    ("jobs.batch", &["create", "delete"]),
    ("pods", &["get", "list"]),
    ("pods/log", &["get"]),
    ("events", &["list"]),
];

/// Each in words, such as `create jobs.batch`.
pub async fn missing(client: &Client, namespace: &str, rights: &[Right]) -> kube::Result<Vec<String>> {
    let each =
        rights.iter().flat_map(|(name, verbs)| verbs.iter().map(|verb| lacks(client, namespace, verb, name)));
    Ok(try_join_all(each).await?.into_iter().flatten().collect())
}

/// The right in words, if the user does not have it.
async fn lacks(client: &Client, namespace: &str, verb: &str, name: &str) -> kube::Result<Option<String>> {
    let (path, group) = name.split_once('.').unwrap_or((name, ""));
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
    Ok((!is_allowed).then(|| format!("{verb} {name}")))
}
