//! What `why` was asked about, and the pods that it found for that.

use std::sync::Once;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::pod::Pod;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::group;

use crate::args::subject::Subject;
use crate::cluster::Cluster;
use crate::terminal;

pub struct Inquiry<'a> {
    pub cluster: &'a Cluster,
    pub subject: Option<&'a Subject>,
    pub pods: Vec<Pod>,
}

impl<'a> Inquiry<'a> {
    pub fn new(cluster: &'a Cluster, subject: Option<&'a Subject>) -> Result<Self> {
        let mut pods: Vec<Pod> = match subject {
            Some(Subject::Pod(name)) => cluster.get(name)?.into_iter().collect(),
            _ => cluster.list(&ListParams::default())?,
        };
        let workloads = Workloads::default();
        // A Job that was started by hand has a name that does not show its CronJob.
        if matches!(subject, Some(Subject::Workload(target)) if target.kind == "CronJob") {
            let jobs = cluster.wait(cluster.api::<Job>()?.list_metadata(&ListParams::default()))?;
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
        Ok(Self { cluster, subject, pods })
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
                Some(format!("there is no {target} in namespace {namespace}; check the name"))
            }
            _ => None,
        })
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
        Subject::Workload(target) => [owner, Some(workload)].contains(&Some(target)),
    })
}

/// It is said once, however many lists fail.
pub fn cannot_list_events(error: &kube::Error) {
    static SAID: Once = Once::new();
    let loss = "cannot list events, which show the kubelet's kills and the agent's warnings";
    SAID.call_once(|| terminal::warn(&format!("{loss}: {}", explain(error))));
}

/// False also if the user may not look.
fn is_absent(cluster: &Cluster, target: &ObjectName) -> Result<bool> {
    let group = group(target.template_version().unwrap_or_default());
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", &target.kind));
    let api = Api::<DynamicObject>::namespaced_with(cluster.client()?, &cluster.namespace()?, &kind);
    Ok(cluster.wait(api.get_metadata(&target.name))?.is_err_and(|error| status_code(&error) == Some(404)))
}
