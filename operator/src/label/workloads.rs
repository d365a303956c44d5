//! Which workloads carry the label: one watch per kind, by label and of metadata only.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::PartialObjectMeta;
use kube::discovery::Scope;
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
pub type Workloads = Option<BTreeSet<(String, String)>>;

pub struct LabelledWorkloads(Mutex<Vec<(GroupVersionKind, Workloads)>>);

impl LabelledWorkloads {
    pub fn new(more: &[GroupVersionKind]) -> Self {
        let mut kinds: Vec<(GroupVersionKind, Workloads)> = Vec::new();
        for kind in
            BUILT_IN.iter().map(|(group, kind)| GroupVersionKind::gvk(group, "v1", kind)).chain(more.to_vec())
        {
            if !kinds.iter().any(|(known, _)| (&known.group, &known.kind) == (&kind.group, &kind.kind)) {
                kinds.push((kind, None));
            }
        }
        Self(Mutex::new(kinds))
    }

    pub fn kinds(&self) -> impl Iterator<Item = GroupVersionKind> {
        self.view().into_iter().map(|(kind, _)| kind)
    }

    pub fn view(&self) -> Vec<(GroupVersionKind, Workloads)> {
        self.0.lock().clone()
    }

    /// Watches one kind for ever. Its CRD may be installed and removed at any time.
    pub async fn follow(&self, client: &Client, kind: GroupVersionKind, wake: &Notify) {
        let (mut backoff, mut warning) = (Backoff::default(), LogOnce::default());
        let mut warn = |problem: String| warning.update(Some(format!("{}: {problem}", kind.kind)));
        loop {
            match discover(client, &kind).await {
                Ok(Some((resource, Scope::Namespaced))) => {
                    self.watch(client, &kind, resource, wake, &mut warn).await;
                }
                Ok(_) => {
                    warn(format!(
                        "{} has no such namespaced kind; it is watched once it does",
                        kind.api_version()
                    ));
                    self.change(&kind, wake, |known| known.replace(BTreeSet::new()) != Some(BTreeSet::new()));
                }
                Err(error) => {
                    warn(format!("cannot look the kind up, and will keep trying: {}", explain(&error)));
                }
            }
            tokio::time::sleep(backoff.next_wait(DISCOVERY_CEILING)).await;
        }
    }

    /// Returns when the kind is gone.
    async fn watch(
        &self,
        client: &Client,
        kind: &GroupVersionKind,
        resource: ApiResource,
        wake: &Notify,
        warn: &mut impl FnMut(String),
    ) {
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &resource);
        let config = Config::default().labels(&format!("{WORKLOAD_LABEL}=true"));
        let (mut events, mut listed) =
            (persistent(move || watcher(api.clone(), config.clone())), BTreeSet::new());
        let key = |object: PartialObjectMeta<_>| {
            (object.metadata.namespace.unwrap_or_default(), object.metadata.name.unwrap_or_default())
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(object)) => drop(listed.insert(key(object))),
                Ok(Event::InitDone) => {
                    self.change(kind, wake, |known| known.replace(listed.clone()).as_ref() != Some(&listed));
                }
                // A change of status adds nothing to the set of names, so it triggers no reconcile.
                Ok(Event::Apply(object)) => {
                    self.change(kind, wake, |known| known.get_or_insert_default().insert(key(object)));
                }
                Ok(Event::Delete(object)) => {
                    self.change(kind, wake, |known| known.get_or_insert_default().remove(&key(object)));
                }
                Err(failure) if failure.code == Some(404) => return,
                Err(failure) if failure.is_forbidden() => {
                    warn(format!(
                        "{}; grant it in a ClusterRole labelled lsalab.nthu/aggregate-to-operator=true",
                        failure.message
                    ));
                }
                Err(_) => {}
            }
        }
    }

    fn change(&self, kind: &GroupVersionKind, wake: &Notify, changes: impl FnOnce(&mut Workloads) -> bool) {
        if self
            .0
            .lock()
            .iter_mut()
            .find(|(known, _)| known == kind)
            .is_some_and(|(_, workloads)| changes(workloads))
        {
            wake.notify_one();
        }
    }
}
