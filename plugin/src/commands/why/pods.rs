//! Finds the pods that `why` was asked about.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, ResourceExt};
use podmonitor_api::set::{TargetRef, group};
use podmonitor_client::status_code;
use podmonitor_collector::describe;
use podmonitor_collector::pod::Pod;

use crate::args::subject::{Subject, short_name};
use crate::cluster::Cluster;
use crate::job;

#[derive(Default)]
pub struct Found {
    pub pods: Vec<Pod>,
    /// Says that the subject does not exist. That is an error unless it has an incident or a recording.
    pub absence: Option<String>,
    /// A Job that fails may delete its pods, and then this is all that is left.
    pub job_failure: Option<String>,
}

pub fn find(cluster: &Cluster, subject: Option<&Subject>) -> Result<Found> {
    let (api, namespace, flags) = (cluster.api::<Pod>()?, cluster.namespace()?, cluster.flags());
    let all =
        || Ok::<_, anyhow::Error>(cluster.request("list pods", api.list(&ListParams::default()))?.items);
    match subject {
        None => Ok(Found { pods: all()?, ..Found::default() }),
        Some(Subject::Pod(name)) => {
            let pod = cluster.request(format!("read pod {name}"), api.get_opt(name))?;
            let absence = pod.is_none().then(|| {
                format!(
                    "there is no pod {name} in namespace {namespace}, and no incident or recording of one. A deleted pod takes its \
                     status with it; `kubectl pm why{flags}` lists the deaths that are still known. For a workload, \
                     give its kind too, as in deployment/NAME"
                )
            });
            Ok(Found { pods: Vec::from_iter(pod), absence, job_failure: None })
        }
        Some(Subject::Workload(target)) => {
            let (mut pods, jobs) = (all()?, jobs_of_cron_job(cluster, target)?);
            pods.retain(|pod| belongs(pod, target, &jobs));
            let absence = (pods.is_empty() && is_absent(cluster, target)?).then(|| {
                format!("there is no {} in namespace {namespace}; check the name", short_name(target))
            });
            Ok(Found { pods, absence, job_failure: job_failure(cluster, target)? })
        }
    }
}

fn belongs(pod: &Pod, target: &TargetRef, jobs: &BTreeSet<String>) -> bool {
    let workload = describe::workload(pod);
    (workload.kind == target.kind && workload.name == target.name)
        || pod
            .controller()
            .is_some_and(|it| target.is(&it.api_version, &it.kind, &it.name) || jobs.contains(&it.uid))
}

/// Their UIDs. A Job that was started by hand has a name that does not show its CronJob.
fn jobs_of_cron_job(cluster: &Cluster, target: &TargetRef) -> Result<BTreeSet<String>> {
    if target.kind != "CronJob" {
        return Ok(BTreeSet::new());
    }
    let api = cluster.api::<Job>()?;
    let jobs = cluster.wait(async { Ok(api.list_metadata(&ListParams::default()).await) })?;
    let jobs = jobs.into_iter().flatten();
    let own = jobs
        .filter(|job| job.owner_references().iter().any(|it| target.is(&it.api_version, &it.kind, &it.name)));
    Ok(own.filter_map(|job| job.uid()).collect())
}

/// False also if the user may not look.
fn is_absent(cluster: &Cluster, target: &TargetRef) -> Result<bool> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group(&target.api_version), "v1", &target.kind));
    let api = Api::<DynamicObject>::namespaced_with(cluster.client()?, &cluster.namespace()?, &kind);
    cluster.wait(async {
        Ok(api.get_metadata(&target.name).await.is_err_and(|error| status_code(&error) == Some(404)))
    })
}

fn job_failure(cluster: &Cluster, target: &TargetRef) -> Result<Option<String>> {
    if target.kind != "Job" {
        return Ok(None);
    }
    let api = cluster.api::<Job>()?;
    cluster.wait(async { Ok(api.get(&target.name).await.ok().as_ref().and_then(job::failure)) })
}
