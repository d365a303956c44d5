//! `doctor`: what recording needs from the cluster, and the remedy for whatever is missing.

mod admission;
mod agent;
mod check;
mod rescue;
mod rights;
mod summary;

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use podmonitor_analysis::wording::count;
use podmonitor_api::conditions::{BACKED_UP, READY, UP_TO_DATE};
use podmonitor_api::names::OPERATOR;
use podmonitor_api::set::PodMonitorSet;
use podmonitor_api::{PodMonitor, StoredMonitor};
use podmonitor_client::{explain, serves, serves_metrics};
use podmonitor_recording::text::printable;

use self::check::{Check, Verdict, pass, unchecked};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::installation::{self, INSTALL};
use crate::terminal::{self, BAD, BOLD, DOUBTFUL, GOOD};

/// The reasons for a false condition that go away by themselves.
const TRANSIENT: [&str; 3] = ["Starting", "Upgrading", "NotYet"];

/// For `kubectl pm` alone.
pub fn summarize(cluster: &Cluster) -> Result<()> {
    let summary = summary::of(&checks(cluster)?, &cluster.flags());
    terminal::print_styled(format!(
        "{summary}\n`kubectl pm --help` lists the commands, and `kubectl pm doctor` has each check and your rights.\n"
    ))
}

fn checks(cluster: &Cluster) -> Result<Vec<(&'static str, Check)>> {
    let (client, namespace) = (cluster.client()?, cluster.namespace()?);
    let version = cluster.request("reach the cluster", client.apiserver_version())?.git_version;
    let mut checks = vec![("Cluster", pass(format!("Kubernetes {version}")))];
    cluster.wait(async {
        let (crd, deployment, metrics, agent, clash) = tokio::join!(
            crd(&client),
            installation::operator(&client),
            metrics(&client),
            agent::check(&client),
            clash(&client)
        );
        checks.extend([("CRD", crd), ("Operator", operator(&deployment))]);
        if let Ok(Some(deployment)) = &deployment {
            checks.push(("Collector", admission::check(&client, deployment, &namespace).await));
        }
        checks.extend([("Metrics", metrics), ("Agent", agent)]);
        checks.extend(rescue::check(&client, &version).await.map(|check| ("Rescue", check)));
        checks.extend(rights::check(&client, &namespace).await.into_iter().map(|check| ("Rights", check)));
        checks.push(("Name", clash));
        // If the monitors cannot be listed, the other checks say why.
        let all = Api::namespaced(client.clone(), &namespace).list(&ListParams::default()).await;
        checks.extend(all.ok().and_then(|all| monitors(&all.items, &namespace)).map(|it| ("Monitors", it)));
        checks
    })
}

pub fn run(cluster: &Cluster) -> Result<Exit> {
    let (checks, mut text) = (checks(cluster)?, String::new());
    for (subject, Check { verdict, what, remedy }) in &checks {
        let (style, label) = match verdict {
            Verdict::Pass => (GOOD, "ok"),
            Verdict::Note | Verdict::Hidden => (BOLD, "note"),
            Verdict::Warn | Verdict::Unchecked => (DOUBTFUL, "warn"),
            Verdict::Fail => (BAD, "FAIL"),
        };
        writeln!(text, "{style}{label:<6}{style:#}{subject:<10}{}", printable(what))?;
        if !remedy.is_empty() {
            writeln!(text, "{:16}Remedy: {remedy}", "")?;
        }
    }
    terminal::print_styled(format!("{text}\n{}", summary::of(&checks, &cluster.flags())))?;
    let has_failed = checks.iter().any(|(_, check)| check.verdict == Verdict::Fail);
    Ok(if has_failed { Exit::Failure } else { Exit::Success })
}

async fn crd(client: &Client) -> Check {
    let mut missing = Vec::new();
    for plural in [PodMonitor::plural(&()), PodMonitorSet::plural(&())] {
        match serves(client, &PodMonitor::api_version(&()), &plural).await {
            Ok(true) => {}
            Ok(false) => missing.push(format!("{plural}.lsalab.nthu is not installed")),
            Err(error) => return unchecked(&error, &format!("see `kubectl get crd {plural}.lsalab.nthu`")),
        }
    }
    if missing.is_empty() {
        return pass("podmonitors.lsalab.nthu and podmonitorsets.lsalab.nthu are installed");
    }
    Verdict::Fail.with(missing.join(", and "), INSTALL)
}

fn operator(lookup: &kube::Result<Option<Deployment>>) -> Check {
    let deployment = match lookup {
        Ok(Some(deployment)) => deployment,
        Ok(None) => return Verdict::Fail.with(format!("there is no Deployment {OPERATOR}"), INSTALL),
        Err(error) => {
            return unchecked(error, "if `kubectl get pm` shows a STATE for a new monitor, it runs");
        }
    };
    let namespace = deployment.metadata.namespace.as_deref().unwrap_or_default();
    let status = deployment.status.clone().unwrap_or_default();
    let remedy = format!("see `kubectl -n {namespace} describe deployment {OPERATOR}`, and its pod's log");
    match [status.available_replicas, status.unavailable_replicas].map(Option::unwrap_or_default) {
        [0, _] => Verdict::Fail.with(format!("{namespace}/{OPERATOR} has no available pod"), remedy),
        [_, 0] => pass(format!("{namespace}/{OPERATOR} is available")),
        [_, unready] => Verdict::Warn.with(
            format!("{namespace}/{OPERATOR} is available, with {} not ready", count(unready, "pod")),
            remedy,
        ),
    }
}

/// Gives a check only if some need attention.
fn monitors(all: &[StoredMonitor], namespace: &str) -> Option<Check> {
    let mut problems = BTreeMap::<_, usize>::new();
    for status in all.iter().map(|monitor| &monitor.status) {
        let mut conditions =
            [READY, UP_TO_DATE, BACKED_UP].into_iter().filter_map(|kind| status.condition(kind));
        let problem = conditions.find(|it| it.status == "False" && !TRANSIENT.contains(&&*it.reason));
        problem.inspect(|problem| *problems.entry(&problem.reason).or_default() += 1);
    }
    let counts: Vec<_> = problems.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    let remedy = format!("`kubectl -n {namespace} describe pm` says what each needs");
    (!counts.is_empty()).then(|| Verdict::Warn.with(format!("in {namespace}: {}", counts.join(", ")), remedy))
}

async fn metrics(client: &Client) -> Check {
    match serves_metrics(client).await {
        Ok(true) => pass("the metrics API answers"),
        Ok(false) => Verdict::Fail.with(
            "this cluster has no metrics API",
            "install metrics-server: https://github.com/kubernetes-sigs/metrics-server",
        ),
        Err(error) => Verdict::Fail.with(
            format!("the metrics API does not answer: {}", explain(&error)),
            "see `kubectl get apiservices | grep metrics.k8s.io`",
        ),
    }
}

async fn clash(client: &Client) -> Check {
    match serves(client, "monitoring.coreos.com/v1", "podmonitors").await {
        Ok(false) => pass("no clash with Prometheus Operator's PodMonitor"),
        Ok(true) => Verdict::Warn.with(
            "Prometheus Operator has a PodMonitor too; with both, `kubectl get podmonitors` lists ours",
            "write `pm` for ours, and `pmon` or podmonitors.monitoring.coreos.com for theirs",
        ),
        Err(error) => unchecked(&error, "see `kubectl api-resources | grep podmonitors`"),
    }
}
