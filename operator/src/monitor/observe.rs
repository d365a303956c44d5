//! Gathers all that a plan depends on: from the caches, and from the API server where they may not know.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Api, Client};
use podmonitor_api::conditions::PERSISTENT;
use podmonitor_api::settings::{Invalid, Settings, Storage};
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::Namespaced;

use super::observed::{Child, NameHolder, Observed};
use super::rollout::UpgradePermit;
use super::state::{Monitors, ReconcileState};
use super::{claim, fallback};
use crate::caches::{Cache, Caches};
use crate::children::{Claim, CollectorPod};
use crate::context::Context;
use crate::metadata::Metadata;

pub async fn observe<'a>(
    monitors: &Monitors,
    monitor: &'a StoredMonitor,
    mut settings: Settings,
    state: ReconcileState,
    now: Timestamp,
) -> kube::Result<Observed<'a>> {
    let Context { client, caches, options, .. } = monitors.context;
    let namespace = monitor.namespace();
    let target = monitor.target();

    // The first attempt trusts the cache. If someone else's pod has the name, it fails, and the next one asks the server.
    let names = names::collector_pods(&target.pod, monitor.name());
    let holder = |pod: &CollectorPod| pod_holder(pod, monitor, caches, now);
    let pod = locate(client, &caches.pods, namespace, names, holder, state.has_requested_pod).await?;

    settings.storage = fallback::storage(&settings, monitor, pod.existing(), &options.collectors);
    let is_wanted = matches!(settings.storage, Storage::Made { .. });
    let mut claim = None;
    if is_wanted || monitor.status.condition(PERSISTENT).is_some() {
        let names = names::claims(monitor.name(), &target.to_string());
        let holder = |claim: &Claim| claim::holder(claim, monitor);
        claim = Some(locate(client, &caches.claims, namespace, names, holder, is_wanted).await?);
    }
    let image = &options.collectors.image;
    let upgrade = match pod.existing() {
        Some(pod) if pod.requested_image() == image => UpgradePermit::Wait,
        _ => monitors.rollout.lock().permit(caches, namespace, image),
    };
    let observed = Observed {
        monitor,
        settings,
        pod,
        claim,
        objection: None,
        account: caches.accounts.named(namespace, names::COLLECTOR),
        upgrade,
        collectors: &options.collectors,
        is_openshift: monitors.is_openshift,
        state,
        now,
    };
    Ok(Observed { objection: fallback::ask_server(client, &observed).await?, ..observed })
}

pub fn validate(monitor: &StoredMonitor, operator_namespace: &str) -> Result<Settings, Invalid> {
    let settings = monitor.settings()?;
    let other = monitor.target().namespace;
    if other != monitor.namespace() && monitor.namespace() != operator_namespace {
        let problem = format!(
            "only a monitor in {operator_namespace} may name another namespace; make this one in {other}"
        );
        return Err(Invalid::new("spec.podNamespace", problem));
    }
    Ok(settings)
}

fn pod_holder(pod: &CollectorPod, monitor: &StoredMonitor, caches: &Caches, now: Timestamp) -> NameHolder {
    let is_going = match pod.monitor() {
        Some(_) => caches.monitor_of(pod).is_none_or(|owner| owner.is_terminating()),
        None => pod.is_terminating(),
    };
    // A pod on a dead node keeps its name for as long as that node exists.
    let is_stuck = pod.abandoned_from().is_some_and(|time| time <= now);
    if pod.is_owned_by(monitor) {
        NameHolder::ThisMonitor
    } else if pod.is_managed() && is_going && !is_stuck {
        NameHolder::Terminating
    } else {
        NameHolder::Other
    }
}

/// The cache holds only what carries our label. With `ask`, the server is asked unless the cache has our child.
async fn locate<K: Namespaced>(
    client: &Client,
    cache: &Cache<K>,
    namespace: &str,
    names: Vec<String>,
    holder: impl Fn(&K) -> NameHolder,
    ask: bool,
) -> kube::Result<Child<K>> {
    let cached = names.iter().map(|name| (name.clone(), cache.named(namespace, name))).collect();
    let place = Child::among(cached, &holder);
    if !ask || place.existing().is_some() {
        return Ok(place);
    }
    let (api, mut live) = (Api::<K>::namespaced(client.clone(), namespace), Vec::new());
    for name in names {
        let child = api.get_opt(&name).await?.map(Arc::new);
        live.push((name, child));
    }
    Ok(Child::among(live, holder))
}
