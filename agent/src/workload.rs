//! Finds a pod's workload: its controller, followed through a ReplicaSet or a Job and no further.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use kube::api::ObjectMeta;
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::incident::KindAndName;
use podmonitor_api::names::is_subdomain;
use podmonitor_collector::describe;
use podmonitor_collector::pod::Pod;

const MOST_REMEMBERED: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(2);

/// By the namespace and the UID of a ReplicaSet or a Job.
#[derive(Default)]
pub struct Workloads(Mutex<HashMap<String, KindAndName>>);

impl Workloads {
    /// If the controller is gone or cannot be read, the rules by which Deployments and CronJobs name things decide.
    pub async fn of(&self, client: &Client, pod: &Pod) -> KindAndName {
        let found = tokio::time::timeout(TIMEOUT, self.look_up(client, pod)).await;
        let KindAndName { kind, name } = found.ok().flatten().unwrap_or_else(|| {
            let by_name = describe::workload(pod);
            KindAndName { kind: by_name.kind, name: by_name.name }
        });
        // An owner reference can hold any text.
        let cut = |text: &str, most| text[..text.floor_char_boundary(most)].to_owned();
        KindAndName { kind: cut(&kind, 63), name: cut(&name, 253) }
    }

    async fn look_up(&self, client: &Client, pod: &Pod) -> Option<KindAndName> {
        let (owner, namespace) =
            (pod.controller().filter(|it| is_subdomain(&it.name))?, pod.metadata.namespace.as_ref()?);
        // A pod can claim any owner's UID, and must not learn of another namespace's workload by that.
        let key = format!("{namespace}/{}", owner.uid);
        if let Some(known) = self.0.lock().get(&key) {
            return Some(known.clone());
        }
        let metadata: ObjectMeta = match (&*owner.api_version, &*owner.kind) {
            ("apps/v1", "ReplicaSet") => {
                Api::<ReplicaSet>::namespaced(client.clone(), namespace)
                    .get_metadata(&owner.name)
                    .await
                    .ok()?
                    .metadata
            }
            ("batch/v1", "Job") => {
                Api::<Job>::namespaced(client.clone(), namespace)
                    .get_metadata(&owner.name)
                    .await
                    .ok()?
                    .metadata
            }
            _ => return None,
        };
        let top = metadata
            .owner_references
            .iter()
            .flatten()
            .find(|it| it.controller == Some(true))
            .unwrap_or(owner);
        let (workload, mut known) =
            (KindAndName { kind: top.kind.clone(), name: top.name.clone() }, self.0.lock());
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, workload.clone());
        Some(workload)
    }
}
