//! Whether the user has the rights that each command needs.

use futures::future::join_all;
use kube::Client;

use super::check::Verdict::{Fail, Warn};
use super::check::{Check, Verdict, pass, unchecked};
use crate::rights::{self, Right};

const LIST: &[&str] = &["list"];
const MAKE_AND_FOLLOW: &[&str] = &["create", "get", "list", "watch"];
const TO_ADVISE: &[Right] = &[
    ("usageprofiles.lsalab.nthu", LIST),
    ("deployments.apps", LIST),
    ("limitranges", LIST),
    ("horizontalpodautoscalers.autoscaling", LIST),
];

/// What each command needs, and how bad it is to lack that.
const NEEDS: [(&str, Verdict, &[Right]); 7] = [
    ("why", Warn, &[("pods", &["get", "list"]), ("events", LIST), ("pods/log", &["get"])]),
    ("advise", Warn, TO_ADVISE),
    ("try", Warn, rights::TO_TRY),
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
    let missing = match rights::missing(client, namespace, rights).await {
        Ok(missing) => missing,
        Err(error) => return unchecked(&error, "see `kubectl auth can-i --list`"),
    };
    if missing.is_empty() {
        return pass(format!("you may use {command} in {namespace}"));
    }
    let what = format!("for {command} in {namespace} you lack: {}", missing.join(", "));
    lack.with(what, format!("ask for those rights, or for the ClusterRole edit, in {namespace}"))
}
