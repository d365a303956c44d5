//! The pods of each namespace that holds a set, with only their metadata and their phase.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use kube::runtime::reflector::Store;
use kube::runtime::watcher::Config;
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use podmonitor_api::names::{MANAGED_BY_LABEL, OPERATOR};
use serde::Deserialize;
use tokio::task::JoinHandle;

use crate::reflector::{Change, reflect};
use crate::triggers::Triggers;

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
    store: Store<PodMeta>,
    has_listed: Arc<AtomicBool>,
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
        watch.has_listed.load(Ordering::Relaxed).then(|| watch.store.state())
    }

    pub fn keep_only(&self, namespaces: &BTreeSet<String>) {
        self.running.lock().retain(|namespace, _| namespaces.contains(namespace));
    }

    fn start(&self, namespace: String) -> Watch {
        // Collectors and the plugin's reader pods are never seen, so no selector can match them.
        let config = Config::default().labels(&format!("{MANAGED_BY_LABEL} notin ({OPERATOR},kubectl-pm)"));
        let (triggers, has_listed) = (self.triggers.clone(), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&has_listed);
        let (store, fill) = reflect(
            Api::namespaced(self.client.clone(), &namespace),
            config,
            move |_: Change<'_, PodMeta>| {
                flag.store(true, Ordering::Relaxed);
                triggers.all_in(namespace.clone());
            },
        );
        Watch { store, has_listed, task: tokio::spawn(fill) }
    }
}
