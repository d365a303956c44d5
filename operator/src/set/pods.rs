//! The pods of each namespace that holds a set, with only their metadata and their phase.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use podmonitor_api::names::{MANAGED_BY_LABEL, OPERATOR};
use serde::Deserialize;
use tokio::task::JoinHandle;

use crate::caches::Cache;
use crate::controller::{Trigger, Triggers};

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = Pod)]
#[serde(default)]
pub struct PodMeta {
    metadata: ObjectMeta,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

impl PodMeta {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn has_ended(&self) -> bool {
        podmonitor_client::pod_status::has_ended(&self.status.phase)
    }
}

pub struct PodWatches {
    client: Client,
    triggers: Triggers,
    running: Mutex<HashMap<String, Watch>>,
}

struct Watch {
    cache: Arc<Cache<PodMeta>>,
    task: JoinHandle<()>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl PodWatches {
    pub fn new(client: Client, triggers: Triggers) -> Self {
        Self { client, triggers, running: Mutex::default() }
    }

    /// Starts the watch if need be. `None` until it has listed, since an empty list would mean that all are gone.
    pub fn of(&self, namespace: &str) -> Option<Vec<Arc<PodMeta>>> {
        let mut running = self.running.lock();
        let watch = running.entry(namespace.to_owned()).or_insert_with(|| self.start(namespace.to_owned()));
        watch.cache.has_listed().then(|| watch.cache.state())
    }

    pub fn keep_only(&self, namespaces: &BTreeSet<&str>) {
        self.running.lock().retain(|namespace, _| namespaces.contains(&**namespace));
    }

    fn start(&self, namespace: String) -> Watch {
        // Collectors and the plugin's reader pods are never seen, so no selector can match them.
        let config = Config::default().labels(&format!("{MANAGED_BY_LABEL} notin ({OPERATOR},kubectl-pm)"));
        let api = Api::namespaced(self.client.clone(), &namespace);
        let triggers = self.triggers.clone();
        let cache = Arc::new(Cache::default());
        let filled = Arc::clone(&cache);
        let fill = async move {
            filled.fill(api, config, |_| triggers.send(Trigger::Namespace(namespace.clone()))).await;
        };
        Watch { cache, task: tokio::spawn(fill) }
    }
}
