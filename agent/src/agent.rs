//! What the agent's tasks share: the store, and their way into a tenant's namespace.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use podmonitor_api::agent::{AGENT, SWITCH_ANNOTATION};
use podmonitor_client::event::NewEvent;
use podmonitor_client::owner::{Workloads, workload_by_name};
use podmonitor_client::pod::Pod;
use podmonitor_client::{explain, status_code};
use podmonitor_recording::ObjectName;
use podmonitor_recording::event::Role;

use crate::store::SharedStore;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_FAILURES: usize = 1000;

pub struct Agent {
    pub node: String,
    pub client: Client,
    pub store: &'static SharedStore,
    pub counts: Counts,
    workloads: Workloads,
    /// What could not be written, in which namespace, and the status code.
    failures: Mutex<HashSet<(&'static str, String, Option<u16>)>>,
}

#[derive(Default)]
pub struct Counts {
    pub incidents: AtomicU64,
    pub skipped_incidents: AtomicU64,
    pub reviews: AtomicU64,
    pub refusals: AtomicU64,
}

impl Agent {
    pub fn new(node: String, client: Client, store: &'static SharedStore) -> Self {
        Self {
            node,
            client,
            store,
            counts: Counts::default(),
            workloads: Workloads::default(),
            failures: Mutex::default(),
        }
    }

    /// `None` if a later try may succeed. Where its controller may not be read, the pod's name decides.
    pub async fn workload_of(&self, pod: &Pod) -> Option<ObjectName> {
        let lookup = self.workloads.look_up(&self.client, &pod.metadata);
        match tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await.ok()? {
            Ok(workload) => Some(workload),
            Err(error) => {
                matches!(status_code(&error), Some(400 | 403)).then(|| workload_by_name(&pod.metadata))
            }
        }
    }

    pub async fn publish(&self, event: &NewEvent, pod: &Pod, container: &str) -> kube::Result<()> {
        let list = match pod.container(container).and_then(|(_, role)| role) {
            None => "containers",
            Some(Role::Ephemeral) => "ephemeralContainers",
            Some(Role::Init | Role::Sidecar) => "initContainers",
        };
        let field_path = Some(format!("spec.{list}{{{container}}}"));
        event.publish(&self.client, AGENT, &ObjectReference { field_path, ..pod.object_ref(&()) }).await
    }

    /// Logs each kind of failure once for a namespace, until such a write there succeeds.
    pub fn log<T>(&self, what: &'static str, namespace: &str, outcome: &kube::Result<T>) {
        let mut failures = self.failures.lock();
        let Err(error) = outcome else { return failures.retain(|it| it.0 != what || it.1 != namespace) };
        if failures.len() >= MOST_FAILURES {
            failures.clear();
        }
        let code = status_code(error);
        if failures.insert((what, namespace.to_owned(), code)) {
            let remedy =
                if code == Some(404) { "; install the CRDs with `kubectl apply -k crds`" } else { "" };
            tracing::warn!("cannot write {what} in namespace {namespace}: {}{remedy}", explain(error));
        }
    }
}

pub fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

/// False for a namespace that has opted out, or is gone.
pub async fn may_write_in(client: &Client, namespace: &str) -> kube::Result<bool> {
    let found = Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?;
    Ok(found.is_some_and(|it| it.annotations().get(SWITCH_ANNOTATION).is_none_or(|value| value != "off")))
}
