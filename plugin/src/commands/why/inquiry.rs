//! What `why` was asked about, and the pods that it found for that.

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use podmonitor_api::set::TargetRef;
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::pod::Pod;
use podmonitor_client::{Namespaced, explain, serves, status_code};
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::group;

use crate::args::subject::Subject;
use crate::cluster::Cluster;

pub struct Inquiry<'a> {
    pub cluster: &'a Cluster,
    pub subject: Option<&'a Subject>,
    pub pods: Vec<Pod>,
    /// What could not be looked up.
    pub warnings: &'a mut Vec<String>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        cluster: &'a Cluster,
        subject: Option<&'a Subject>,
        warnings: &'a mut Vec<String>,
    ) -> Result<Self> {
        let mut pods: Vec<Pod> = match subject {
            Some(Subject::Pod(name)) => cluster.get(name)?.into_iter().collect(),
            _ => cluster.list(&ListParams::default())?,
        };
        let workloads = Workloads::default();
        // A Job that was started by hand has a name that does not show its CronJob.
        if matches!(subject, Some(Subject::Workload(target)) if target.kind == "CronJob") {
            let api = cluster.api::<Job>()?;
            let jobs = cluster.wait(async { Ok(api.list_metadata(&ListParams::default()).await) })?;
            jobs.into_iter().flatten().for_each(|job| workloads.add(&job.metadata));
        }
        pods.retain(|pod| {
            covers(
                subject,
                pod.name(),
                controller_name(&pod.metadata).as_ref(),
                &workloads.known(&pod.metadata),
            )
        });
        Ok(Self { cluster, subject, pods, warnings })
    }

    /// Says that the subject does not exist.
    pub fn absence(&self) -> Result<Option<String>> {
        let (namespace, flags) = (self.cluster.namespace()?, self.cluster.flags());
        Ok(match self.subject.filter(|_| self.pods.is_empty()) {
            Some(Subject::Pod(name)) => Some(format!(
                "there is no pod {name} in namespace {namespace}, and no incident or recording of one. A deleted pod takes its \
                 status with it; `kubectl pm why{flags}` lists the deaths that are still known. For a workload, \
                 give its kind too, as in deployment/NAME"
            )),
            Some(Subject::Workload(target)) if is_absent(self.cluster, target)? => {
                Some(format!("there is no {} in namespace {namespace}; check the name", target.object_name()))
            }
            _ => None,
        })
    }

    /// It is said once, however many lists fail.
    pub fn cannot_list_events(&mut self, error: &kube::Error) {
        let lead = "cannot list events, which show the kubelet's kills and the agent's warnings";
        if !self.warnings.iter().any(|it| it.starts_with(lead)) {
            self.warnings.push(format!("{lead}: {}", explain(error)));
        }
    }

    pub fn pod(&self, name: &str) -> Option<&Pod> {
        self.pods.iter().find(|pod| pod.name() == name)
    }
}

/// Whether a pod with this name, controller and workload is asked about.
pub fn covers(
    subject: Option<&Subject>,
    pod: &str,
    owner: Option<&ObjectName>,
    workload: &ObjectName,
) -> bool {
    subject.is_none_or(|subject| match subject {
        Subject::Pod(name) => name == pod,
        Subject::Workload(target) => [owner, Some(workload)].contains(&Some(&target.object_name())),
    })
}

/// All of a kind that need not be installed. Any other failure is a warning that begins with `lead`.
pub fn list_if_installed<K: Namespaced>(
    cluster: &Cluster,
    lead: &str,
    warnings: &mut Vec<String>,
) -> Result<Vec<K>> {
    let (client, api) = (cluster.client()?, cluster.api::<K>()?);
    cluster.wait(async {
        let error = match api.list(&ListParams::default()).await {
            Ok(list) => return Ok(list.items),
            Err(error) => error,
        };
        // The API server refuses a user before it says that there is no such resource.
        if status_code(&error) != Some(404)
            && serves(&client, &K::api_version(&()), &K::plural(&())).await.unwrap_or(true)
        {
            warnings.push(format!("{lead}: {}", explain(&error)));
        }
        Ok(Vec::new())
    })
}

/// False also if the user may not look.
fn is_absent(cluster: &Cluster, target: &TargetRef) -> Result<bool> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group(&target.api_version), "v1", &target.kind));
    let api = Api::<DynamicObject>::namespaced_with(cluster.client()?, &cluster.namespace()?, &kind);
    cluster.wait(async {
        Ok(api.get_metadata(&target.name).await.is_err_and(|error| status_code(&error) == Some(404)))
    })
}
