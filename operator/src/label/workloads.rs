//! Which workloads carry the label: one watch per kind, by label and of metadata only.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::PartialObjectMeta;
use kube::discovery::{Scope, pinned_kind};
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::names;
use podmonitor_api::set::WORKLOAD_LABEL;
use podmonitor_client::watch::persistent;
use podmonitor_client::{Backoff, explain, status_code};
use tokio::sync::Notify;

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

pub struct Labelled(Mutex<Vec<(GroupVersionKind, Workloads)>>);

pub fn parse_kind(text: &str) -> Result<GroupVersionKind, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [group, version, kind]
            if names::is_subdomain(group)
                && names::is_label(version)
                && names::is_label(&kind.to_lowercase()) =>
        {
            Ok(GroupVersionKind::gvk(group, version, kind))
        }
        _ => Err("write GROUP/VERSION/KIND, such as postgresql.cnpg.io/v1/Cluster"),
    }
}

/// `None` if the cluster has no such kind.
pub async fn discover(
    client: &Client,
    kind: &GroupVersionKind,
) -> kube::Result<Option<(ApiResource, Scope)>> {
    match pinned_kind(client, kind).await {
        Ok((resource, capabilities)) => Ok(Some((resource, capabilities.scope))),
        Err(error) if matches!(error, kube::Error::Discovery(_)) || status_code(&error) == Some(404) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

impl Labelled {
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

    /// The kind's CRD may come and go meanwhile.
    pub async fn follow(&self, client: &Client, kind: GroupVersionKind, wake: &Notify) {
        let (mut backoff, mut told) = (Backoff::default(), String::new());
        let mut tell = |trouble: String| {
            if std::mem::replace(&mut told, trouble) != told {
                tracing::warn!(kind = %kind.kind, "{told}");
            }
        };
        loop {
            match discover(client, &kind).await {
                Ok(Some((resource, Scope::Namespaced))) => {
                    self.watch(client, &kind, resource, wake, &mut tell).await;
                }
                Ok(_) => {
                    tell(format!(
                        "{} has no such namespaced kind; it is watched once it does",
                        kind.api_version()
                    ));
                    self.change(&kind, wake, |known| known.replace(BTreeSet::new()) != Some(BTreeSet::new()));
                }
                Err(error) => {
                    tell(format!("cannot look the kind up, and will keep trying: {}", explain(&error)));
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
        tell: &mut impl FnMut(String),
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
                // A change of status adds nothing to the set of names, and so wakes nobody.
                Ok(Event::Apply(object)) => {
                    self.change(kind, wake, |known| known.get_or_insert_default().insert(key(object)));
                }
                Ok(Event::Delete(object)) => {
                    self.change(kind, wake, |known| known.get_or_insert_default().remove(&key(object)));
                }
                Err(failure) if failure.code == Some(404) => return,
                Err(failure) if failure.is_forbidden() => {
                    tell(format!(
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
