//! `doctor`: what recording needs from the cluster, and the remedy for whatever is missing.

mod admission;
mod agent;
mod check;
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

use self::check::{Check, unchecked};
use self::summary::Summary;
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::installation::{self, INSTALL};
use crate::terminal::{self, BAD, BOLD, DOUBTFUL, GOOD};

/// The reasons for a false condition that go away by themselves.
const TRANSIENT: [&str; 3] = ["Starting", "Upgrading", "NotYet"];

/// For `kubectl pm` alone.
pub fn summarize(cluster: &Cluster) -> Result<()> {
    let summary = Summary::of(&checks(cluster)?, cluster.flags());
    terminal::print_styled(format!(
        "{summary}\n`kubectl pm --help` lists the commands, and `kubectl pm doctor` has each check and your rights.\n"
    ))
}

fn checks(cluster: &Cluster) -> Result<Vec<(&'static str, Check)>> {
    let (client, namespace) = (cluster.client()?, cluster.namespace()?);
    let version = cluster.request("reach the cluster", client.apiserver_version())?.git_version;
    let mut checks = vec![("Cluster", Check::Pass(format!("Kubernetes {version}")))];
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
        checks.extend(rights::check(&client, &namespace).await.into_iter().map(|check| ("Rights", check)));
        checks.push(("Name", clash));
        checks.extend(monitors(&client, &namespace).await.map(|check| ("Monitors", check)));
        Ok(())
    })?;
    Ok(checks)
}

pub fn run(cluster: &Cluster) -> Result<Exit> {
    let (checks, mut text) = (checks(cluster)?, String::new());
    for (subject, check) in &checks {
        let (style, label, what, remedy) = match check {
            Check::Pass(what) => (GOOD, "ok", what, None),
            Check::Note(what, remedy) | Check::Hidden(what, remedy) => (BOLD, "note", what, Some(remedy)),
            Check::Warn(what, remedy) | Check::Unchecked(what, remedy) => {
                (DOUBTFUL, "warn", what, Some(remedy))
            }
            Check::Fail(what, remedy) => (BAD, "FAIL", what, Some(remedy)),
        };
        writeln!(text, "{style}{label:<6}{style:#}{subject:<10}{}", printable(what))?;
        remedy.map_or(Ok(()), |remedy| writeln!(text, "{:16}Remedy: {remedy}", ""))?;
    }
    terminal::print_styled(format!("{text}\n{}", Summary::of(&checks, cluster.flags())))?;
    let has_failed = checks.iter().any(|(_, check)| matches!(check, Check::Fail(..)));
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
        return Check::Pass(
            "podmonitors.lsalab.nthu and podmonitorsets.lsalab.nthu are installed".to_owned(),
        );
    }
    Check::Fail(missing.join(", and "), INSTALL.to_owned())
}

fn operator(lookup: &kube::Result<Option<Deployment>>) -> Check {
    let found = match lookup {
        Ok(found) => found,
        Err(error) => {
            return unchecked(error, "if `kubectl get pm` shows a STATE for a new monitor, it runs");
        }
    };
    let Some(deployment) = found else {
        return Check::Fail(format!("there is no Deployment {OPERATOR}"), INSTALL.to_owned());
    };
    let namespace = deployment.metadata.namespace.as_deref().unwrap_or_default();
    let status = deployment.status.clone().unwrap_or_default();
    let remedy = format!("see `kubectl -n {namespace} describe deployment {OPERATOR}`, and its pod's log");
    match [status.available_replicas, status.unavailable_replicas].map(Option::unwrap_or_default) {
        [0, _] => Check::Fail(format!("{namespace}/{OPERATOR} has no available pod"), remedy),
        [_, 0] => Check::Pass(format!("{namespace}/{OPERATOR} is available")),
        [_, unready] => Check::Warn(
            format!("{namespace}/{OPERATOR} is available, with {} not ready", count(unready, "pod")),
            remedy,
        ),
    }
}

/// Gives a check only if some monitors need attention. If they cannot be listed, the other checks say why.
async fn monitors(client: &Client, namespace: &str) -> Option<Check> {
    let all = Api::<StoredMonitor>::namespaced(client.clone(), namespace)
        .list(&ListParams::default())
        .await
        .ok()?;
    let mut problems = BTreeMap::<_, usize>::new();
    for status in all.iter().map(|monitor| &monitor.status) {
        let mut conditions =
            [READY, UP_TO_DATE, BACKED_UP].into_iter().filter_map(|kind| status.condition(kind));
        let problem = conditions.find(|it| it.status == "False" && !TRANSIENT.contains(&&*it.reason));
        problem.inspect(|problem| *problems.entry(&problem.reason).or_default() += 1);
    }
    let counts: Vec<_> = problems.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    let remedy = format!("`kubectl -n {namespace} describe pm` says what each needs");
    (!counts.is_empty()).then(|| Check::Warn(format!("in {namespace}: {}", counts.join(", ")), remedy))
}

async fn metrics(client: &Client) -> Check {
    match serves_metrics(client).await {
        Ok(true) => Check::Pass("the metrics API answers".to_owned()),
        Ok(false) => Check::Fail(
            "this cluster has no metrics API".to_owned(),
            "install metrics-server: https://github.com/kubernetes-sigs/metrics-server".to_owned(),
        ),
        Err(error) => Check::Fail(
            format!("the metrics API does not answer: {}", explain(&error)),
            "see `kubectl get apiservices | grep metrics.k8s.io`".to_owned(),
        ),
    }
}

async fn clash(client: &Client) -> Check {
    match serves(client, "monitoring.coreos.com/v1", "podmonitors").await {
        Ok(false) => Check::Pass("no clash with Prometheus Operator's PodMonitor".to_owned()),
        Ok(true) => Check::Warn(
            "Prometheus Operator has a PodMonitor too; with both, `kubectl get podmonitors` lists ours"
                .to_owned(),
            "write `pm` for ours, and `pmon` or podmonitors.monitoring.coreos.com for theirs".to_owned(),
        ),
        Err(error) => unchecked(&error, "see `kubectl api-resources | grep podmonitors`"),
    }
}
