//! `doctor`: what recording needs from the cluster, and the remedy for whatever is missing.

use std::fmt::Write;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client, Resource};
use podmonitor_api::PodMonitor;
use podmonitor_api::names::OPERATOR;
use podmonitor_api::set::PodMonitorSet;
use podmonitor_client::{explain, serves};
use podmonitor_recording::text::printable;

use crate::Exit;
use crate::cluster::Cluster;
use crate::installation::{self, INSTALL};
use crate::terminal::{self, BAD, DOUBTFUL, GOOD};

/// An API group, a resource and its verbs.
type Right = (&'static str, &'static str, &'static [&'static str]);

/// What each command needs, and whether the plugin is of little use without it.
const NEEDS: [(&str, bool, &[Right]); 4] = [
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

enum Finding {
    Well(String),
    /// What is wrong, and the remedy.
    Doubtful(String, String),
    Broken(String, String),
}

pub fn run(cluster: &Cluster) -> Result<Exit> {
    let (client, namespace) = (cluster.client()?, cluster.namespace()?);
    let version = cluster.ask("reach the cluster", client.apiserver_version())?.git_version;
    let mut findings = vec![("Cluster", Finding::Well(format!("Kubernetes {version}")))];
    cluster.wait(async {
        let (crd, operator, metrics, clash) =
            tokio::join!(crd(&client), operator(&client), metrics(&client), clash(&client));
        findings.extend([("CRD", crd), ("Operator", operator), ("Metrics", metrics)]);
        for (command, is_vital, rights) in NEEDS {
            findings.push(("Rights", may(&client, &namespace, command, is_vital, rights).await));
        }
        findings.push(("Name", clash));
        Ok(())
    })?;
    let mut text = String::new();
    for (subject, finding) in &findings {
        let (style, label, what, remedy) = match finding {
            Finding::Well(what) => (GOOD, "ok", what, None),
            Finding::Doubtful(what, remedy) => (DOUBTFUL, "warn", what, Some(remedy)),
            Finding::Broken(what, remedy) => (BAD, "FAIL", what, Some(remedy)),
        };
        writeln!(text, "{style}{label:<6}{style:#}{subject:<10}{}", printable(what))?;
        remedy.map_or(Ok(()), |remedy| writeln!(text, "{:16}Remedy: {remedy}", ""))?;
    }
    terminal::print_styled(text)?;
    let is_broken = findings.iter().any(|(_, finding)| matches!(finding, Finding::Broken(..)));
    Ok(if is_broken { Exit::Failure } else { Exit::Success })
}

fn unchecked(error: &kube::Error, remedy: &str) -> Finding {
    Finding::Doubtful(format!("cannot be checked: {}", explain(error)), remedy.to_owned())
}

async fn crd(client: &Client) -> Finding {
    let mut missing = Vec::new();
    for plural in [PodMonitor::plural(&()), PodMonitorSet::plural(&())] {
        match serves(client, &PodMonitor::api_version(&()), &plural).await {
            Ok(true) => {}
            Ok(false) => missing.push(format!("{plural}.lsalab.nthu is not installed")),
            Err(error) => return unchecked(&error, &format!("see `kubectl get crd {plural}.lsalab.nthu`")),
        }
    }
    if missing.is_empty() {
        return Finding::Well(
            "podmonitors.lsalab.nthu and podmonitorsets.lsalab.nthu are installed".to_owned(),
        );
    }
    Finding::Broken(missing.join(", and "), INSTALL.to_owned())
}

async fn operator(client: &Client) -> Finding {
    let found = match installation::operator(client).await {
        Ok(found) => found,
        Err(error) => {
            return unchecked(&error, "if `kubectl get pm` shows a STATE for a new monitor, it runs");
        }
    };
    let Some(deployment) = found else {
        return Finding::Broken(format!("there is no Deployment {OPERATOR}"), INSTALL.to_owned());
    };
    let namespace = deployment.metadata.namespace.unwrap_or_default();
    if deployment.status.and_then(|status| status.available_replicas).unwrap_or(0) > 0 {
        return Finding::Well(format!("{namespace}/{OPERATOR} is available"));
    }
    let remedy = format!("see `kubectl -n {namespace} describe deployment {OPERATOR}`, and its pod's log");
    Finding::Broken(format!("{namespace}/{OPERATOR} has no available pod"), remedy)
}

async fn metrics(client: &Client) -> Finding {
    match serves(client, "metrics.k8s.io/v1beta1", "pods").await {
        Ok(true) => Finding::Well("metrics-server answers".to_owned()),
        Ok(false) => Finding::Broken(
            "this cluster has no metrics API".to_owned(),
            "install metrics-server: https://github.com/kubernetes-sigs/metrics-server".to_owned(),
        ),
        Err(error) => Finding::Broken(
            format!("metrics-server does not answer: {}", explain(&error)),
            "see `kubectl describe apiservice v1beta1.metrics.k8s.io`".to_owned(),
        ),
    }
}

async fn clash(client: &Client) -> Finding {
    match serves(client, "monitoring.coreos.com/v1", "podmonitors").await {
        Ok(false) => Finding::Well("no clash with Prometheus Operator's PodMonitor".to_owned()),
        Ok(true) => Finding::Doubtful(
            "Prometheus Operator has a PodMonitor too; with both, `kubectl get podmonitors` lists ours"
                .to_owned(),
            "write `pm` for ours, and `pmon` or podmonitors.monitoring.coreos.com for theirs".to_owned(),
        ),
        Err(error) => unchecked(&error, "see `kubectl api-resources | grep podmonitors`"),
    }
}

async fn may(client: &Client, namespace: &str, command: &str, is_vital: bool, rights: &[Right]) -> Finding {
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
        return Finding::Well(format!("you may use {command} in {namespace}"));
    }
    let what = format!("for {command} in {namespace} you lack: {}", missing.join(", "));
    let remedy = format!("ask for those rights, or for the ClusterRole edit, in {namespace}");
    if is_vital { Finding::Broken(what, remedy) } else { Finding::Doubtful(what, remedy) }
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
