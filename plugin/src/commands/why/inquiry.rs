//! What `why` was asked about, and the pods that it found for that.

use std::sync::Once;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Event;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use podmonitor_analysis::Key;
use podmonitor_client::owner::{Workloads, controller_name};
use podmonitor_client::pod::Pod;
use podmonitor_client::{Namespaced, explain, status_code};
use podmonitor_recording::ObjectName;
use podmonitor_recording::object_name::group;

use crate::args::subject::Subject;
use crate::cluster::Cluster;
use crate::objects::Objects;
use crate::terminal;

/// How long a node may take to give a log or a recording. A busy one takes seconds, and a dead one never answers.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Inquiry<'a> {
    pub cluster: &'a Cluster,
    pub client: Client,
    /// `None` for all.
    pub namespace: Option<String>,
    pub subject: Option<&'a Subject>,
    pub node: Option<&'a str>,
    /// In the order of their namespaces and names.
    pub pods: Vec<Pod>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        cluster: &'a Cluster,
        namespace: Option<String>,
        subject: Option<&'a Subject>,
        node: Option<&'a str>,
    ) -> Result<Self> {
        let inquiry = Self { cluster, client: cluster.client()?, namespace, subject, node, pods: Vec::new() };
        let on_node = ListParams {
            field_selector: node.map(|node| format!("spec.nodeName={node}")),
            ..ListParams::default()
        };
        let mut pods: Vec<Pod> = match subject {
            Some(Subject::Pod(name)) => cluster.get(name)?.into_iter().collect(),
            _ => cluster.request("list pods", inquiry.api().list(&on_node))?.items,
        };
        pods.sort_by(|a, b| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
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
        Ok(Self { pods, ..inquiry })
    }

    pub fn api<K: Namespaced>(&self) -> Api<K> {
        let client = self.client.clone();
        match &self.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }

    pub fn objects(&self) -> Objects<'a> {
        Objects::Cluster(self.cluster, self.namespace.clone())
    }

    /// Those with these fields. If they cannot be listed, it warns and gives none.
    pub fn events(&self, fields: &str) -> Result<Vec<Event>> {
        let listed = self.cluster.wait(self.api().list(&ListParams::default().fields(fields)))?;
        Ok(listed.inspect_err(cannot_list_events).map(|list| list.items).unwrap_or_default())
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

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        self.pod_named(&key.namespace, &key.pod)
    }

    pub fn pod_named(&self, namespace: &str, name: &str) -> Option<&Pod> {
        let index = self.pods.binary_search_by(|it| (it.namespace(), it.name()).cmp(&(namespace, name)));
        self.pods.get(index.ok()?)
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
