//! Finds the pods that `why` was asked about.

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use podmonitor_api::set::TargetRef;
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::pod::Pod;
use podmonitor_client::status_code;
use podmonitor_recording::object_name::group;

use crate::args::subject::Subject;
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
            let mut pods = all()?;
            let workloads = workloads_of_jobs(cluster, target)?;
            let wanted = Some(target.object_name());
            pods.retain(|pod| {
                [Some(workloads.known(&pod.metadata)), controller_name(&pod.metadata)].contains(&wanted)
            });
            let absence = (pods.is_empty() && is_absent(cluster, target)?).then(|| {
                format!("there is no {} in namespace {namespace}; check the name", target.object_name())
            });
            Ok(Found { pods, absence, job_failure: job_failure(cluster, target)? })
        }
    }
}

/// A Job that was started by hand has a name that does not show its CronJob.
fn workloads_of_jobs(cluster: &Cluster, target: &TargetRef) -> Result<Workloads> {
    let workloads = Workloads::default();
    if target.kind == "CronJob" {
        let api = cluster.api::<Job>()?;
        let jobs = cluster.wait(async { Ok(api.list_metadata(&ListParams::default()).await) })?;
        jobs.into_iter().flatten().for_each(|job| workloads.add(&job.metadata));
    }
    Ok(workloads)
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
