//! Which workloads carry the label: one watch per kind, by label and of metadata only.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::set::WORKLOAD_LABEL;
use podmonitor_client::watch::persistent;
use podmonitor_client::{Backoff, LogOnce, explain};
use tokio::sync::Notify;

use crate::kinds::discover;

const BUILT_IN: [(&str, &str); 5] = [
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "Job"),
    ("batch", "CronJob"),
];
const DISCOVERY_CEILING: Duration = Duration::from_secs(15);

/// Namespaces and names. `None` while they are not known, which is not the same as there being none.
pub type Names = Option<BTreeSet<(String, String)>>;

/// The labelled workloads of one kind.
pub struct Workloads {
    pub kind: GroupVersionKind,
    pub names: Mutex<Names>,
}

impl Workloads {
    pub fn of_each_kind(more: &[GroupVersionKind]) -> Vec<Self> {
        let built_in = BUILT_IN.map(|(group, kind)| GroupVersionKind::gvk(group, "v1", kind));
        let mut all: Vec<Self> = Vec::new();
        for kind in built_in.iter().chain(more) {
            if !all.iter().any(|known| (&known.kind.group, &known.kind.kind) == (&kind.group, &kind.kind)) {
                all.push(Self { kind: kind.clone(), names: Mutex::default() });
            }
        }
        all
    }

    /// Watches them for ever. Their CRD may be installed and removed at any time.
    pub async fn follow(&self, client: &Client, wake: &Notify) {
        let (mut backoff, mut warning) = (Backoff::default(), LogOnce::default());
        let mut warn = |problem: String| warning.update(Some(format!("{}: {problem}", self.kind.kind)));
        loop {
            match discover(client, &self.kind).await {
                Ok(Some(resource)) => self.watch(client, &resource, wake, &mut warn).await,
                Ok(None) => {
                    let version = self.kind.api_version();
                    warn(format!("{version} has no such namespaced kind; it is watched once it does"));
                    self.replace(BTreeSet::new(), wake);
                }
                Err(error) => {
                    warn(format!("cannot look the kind up, and will keep trying: {}", explain(&error)));
                }
            }
            tokio::time::sleep(backoff.next_wait(DISCOVERY_CEILING)).await;
        }
    }

    /// Returns when the kind is gone.
    async fn watch(&self, client: &Client, kind: &ApiResource, wake: &Notify, mut warn: impl FnMut(String)) {
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), kind);
        let config = Config::default().labels(&format!("{WORKLOAD_LABEL}=true"));
        let mut events = persistent(move || watcher(api.clone(), config.clone()));
        let mut listed = BTreeSet::new();
        let key = |object: PartialObjectMeta<_>| {
            (object.metadata.namespace.unwrap_or_default(), object.metadata.name.unwrap_or_default())
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => drop(listed.insert(key(object))),
                Ok(Event::InitDone) => self.replace(std::mem::take(&mut listed), wake),
                // A change of status adds nothing to the set of names, so it triggers no reconcile.
                Ok(Event::Apply(it)) => self.change(wake, |now| now.get_or_insert_default().insert(key(it))),
                Ok(Event::Delete(it)) => {
                    self.change(wake, |now| now.get_or_insert_default().remove(&key(it)));
                }
                Err(failure) if failure.code == Some(404) => return,
                Err(failure) if failure.is_forbidden() => warn(format!(
                    "{}; grant it in a ClusterRole labelled lsalab.nthu/aggregate-to-operator=true",
                    failure.message
                )),
                Err(_) => {}
            }
        }
    }

    fn replace(&self, names: BTreeSet<(String, String)>, wake: &Notify) {
        self.change(wake, |known| known.replace(names) != *known);
    }

    fn change(&self, wake: &Notify, changes: impl FnOnce(&mut Names) -> bool) {
        if changes(&mut self.names.lock()) {
            wake.notify_one();
        }
    }
}
