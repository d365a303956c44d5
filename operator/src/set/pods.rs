//! The pods of each namespace that holds a set, with only their metadata and their phase.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Config;
use kube::{Api, Resource};
use parking_lot::Mutex;
use podmonitor_api::agent::TRIAL_LABEL;
use podmonitor_api::names::{MANAGED_BY_LABEL, OPERATOR};
use serde::Deserialize;
use tokio::task::JoinSet;

use crate::caches::Cache;
use crate::context::Context;
use crate::metadata::Metadata;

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

/// By namespace. A watch ends when its `JoinSet` is dropped.
#[derive(Default)]
pub struct PodWatches(Mutex<HashMap<String, Watch>>);

type Watch = (Arc<Cache<PodMeta>>, JoinSet<()>);

impl PodWatches {
    /// Starts the watch if need be. `None` until it has listed, since an empty list would mean that all are gone.
    pub fn of(&self, context: &'static Context, namespace: &str) -> Option<Vec<Arc<PodMeta>>> {
        let mut all = self.0.lock();
        let (cache, _) = all.entry(namespace.to_owned()).or_insert_with(|| start(context, namespace.into()));
        cache.wait_until_ready().now_or_never().map(|_| cache.state())
    }

    pub fn keep_only(&self, namespaces: &BTreeSet<&str>) {
        self.0.lock().retain(|namespace, _| namespaces.contains(&**namespace));
    }
}

fn start(context: &'static Context, namespace: String) -> Watch {
    // Collectors, the plugin's reader pods and trials are never seen, so no selector can match them.
    let config =
        Config::default().labels(&format!("{MANAGED_BY_LABEL} notin ({OPERATOR},kubectl-pm),!{TRIAL_LABEL}"));
    let api = Api::namespaced(context.client.clone(), &namespace);
    let wake_sets = move || context.caches.sets.wake_where(|set| set.namespace_name() == namespace);
    let cache = Arc::new(Cache::default());
    let filled = Arc::clone(&cache);
    (cache, JoinSet::from_iter([async move { filled.fill(api, config, |_| wake_sets()).await }]))
}
