//! Whether the user has the rights that each command needs.

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};

use super::check::Verdict::{Fail, Warn};
use super::check::{Check, Verdict, pass, unchecked};

/// A resource with its group, and its verbs.
type Right = (&'static str, &'static [&'static str]);

const LIST: &[&str] = &["list"];
const MAKE_AND_FOLLOW: &[&str] = &["create", "get", "list", "watch"];
const TO_ADVISE: &[Right] = &[
    ("usageprofiles.lsalab.nthu", LIST),
    ("deployments.apps", LIST),
    ("limitranges", LIST),
    ("horizontalpodautoscalers.autoscaling", LIST),
];

/// What each command needs, and how bad it is to lack that.
const NEEDS: [(&str, Verdict, &[Right]); 6] = [
    ("why", Warn, &[("pods", &["get", "list"]), ("events", LIST), ("pods/log", &["get"])]),
    ("advise", Warn, TO_ADVISE),
    (
        "record",
        Fail,
        &[("podmonitors.lsalab.nthu", MAKE_AND_FOLLOW), ("podmonitorsets.lsalab.nthu", MAKE_AND_FOLLOW)],
    ),
    ("report and export", Fail, &[("pods", LIST), ("pods/exec", &["get", "create"])]),
    ("record --local", Warn, &[("pods", &["get", "list", "watch"]), ("pods.metrics.k8s.io", &["get"])]),
    (
        "--from pvc/NAME",
        Warn,
        &[("pods", &["create", "watch", "delete"]), ("persistentvolumeclaims", &["get"])],
    ),
];

pub async fn check(client: &Client, namespace: &str) -> Vec<Check> {
    join_all(NEEDS.map(|(command, lack, rights)| may(client, namespace, command, lack, rights))).await
}

async fn may(client: &Client, namespace: &str, command: &str, lack: Verdict, rights: &[Right]) -> Check {
    let each =
        rights.iter().flat_map(|(name, verbs)| verbs.iter().map(|verb| lacks(client, namespace, verb, name)));
    let missing: Vec<_> = match try_join_all(each).await {
        Ok(answers) => answers.into_iter().flatten().collect(),
        Err(error) => return unchecked(&error, "see `kubectl auth can-i --list`"),
    };
    if missing.is_empty() {
        return pass(format!("you may use {command} in {namespace}"));
    }
    let what = format!("for {command} in {namespace} you lack: {}", missing.join(", "));
    lack.with(what, format!("ask for those rights, or for the ClusterRole edit, in {namespace}"))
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
