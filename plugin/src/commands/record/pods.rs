//! Which pods a workload or a selector has, as they come and go.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::{self, BoxStream, LocalBoxStream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{self, Event, watcher};
use podmonitor_api::names::{MANAGED_BY_LABEL, OPERATOR};
use podmonitor_api::set::{Scope, TargetRef};
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::watch::{WatchFailure, persistent};
use podmonitor_client::{explain, status_code};

use super::run::Run;

/// Each pod's UID, by its name.
pub type Pods = BTreeMap<String, String>;
type Metadata = PartialObjectMeta<Pod>;

pub fn job_name(scope: &Scope) -> Option<&str> {
    match scope {
        Scope::Owner(owner) if owner.kind == "Job" => Some(&owner.name),
        _ => None,
    }
}

/// Yields all matching pods, first when they have been listed and then after each change.
pub fn follow<'a>(run: &'a Run<'a>, scope: &Scope) -> Result<LocalBoxStream<'a, Result<Pods>>> {
    let (labels, target) = match scope {
        Scope::Selector(selector) => ((!selector.selects_all()).then(|| selector.to_string()), None),
        Scope::Owner(owner) => {
            (job_name(scope).map(|job| format!("batch.kubernetes.io/job-name={job}")), Some(owner.clone()))
        }
    };
    let labels: Vec<_> = labels.into_iter().chain([format!("{MANAGED_BY_LABEL}!={OPERATOR}")]).collect();
    let (api, config) = (run.cluster.api()?, watcher::Config::default().labels(&labels.join(",")));
    let events = persistent(move || watcher(api.clone(), config.clone()));
    let follower = Follower { run, events, target, workloads: Workloads::default(), pods: Pods::new() };
    Ok(stream::unfold(follower, async |mut it| Some((it.next().await.transpose()?, it))).boxed_local())
}

struct Follower<'a> {
    run: &'a Run<'a>,
    events: BoxStream<'static, Result<Event<Metadata>, WatchFailure>>,
    target: Option<TargetRef>,
    workloads: Workloads,
    pods: Pods,
}

impl Follower<'_> {
    async fn next(&mut self) -> Result<Option<Pods>> {
        while let Some(event) = self.events.next().await {
            let is_whole = matches!(event, Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_)));
            match event {
                Ok(Event::Init) => self.pods.clear(),
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                    if self.matches(&pod).await? {
                        self.pods.insert(pod.name_any(), pod.uid().unwrap_or_default());
                    }
                }
                Ok(Event::Delete(pod)) => drop(self.pods.remove(&pod.name_any())),
                Ok(Event::InitDone) => {}
                Err(failure) => self.run.cannot_watch("pods", &failure)?,
            }
            if is_whole {
                return Ok(Some(self.pods.clone()));
            }
        }
        Ok(None)
    }

    async fn matches(&mut self, pod: &Metadata) -> Result<bool> {
        let Some(target) = &self.target else { return Ok(true) };
        let Some(owner) = controller_name(&pod.metadata) else { return Ok(false) };
        // Only these need a further right.
        if !matches!((&*target.kind, &*owner.kind), ("Deployment", "ReplicaSet") | ("CronJob", "Job")) {
            return Ok(owner == target.object_name());
        }
        match self.workloads.look_up(&self.run.cluster.client()?, &pod.metadata).await {
            Ok(workload) => Ok(workload == target.object_name()),
            Err(error) if matches!(status_code(&error), Some(401 | 403)) => {
                bail!("{}; ask for that right, or select the pods with -l", explain(&error))
            }
            Err(error) => {
                let (pod, cause) = (pod.name_any(), explain(&error));
                self.run
                    .say(format!("Pod {pod} is left out until it changes: its owner is unknown: {cause}"));
                Ok(false)
            }
        }
    }
}
