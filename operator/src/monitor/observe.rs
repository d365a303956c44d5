//! Gathers all that a plan depends on: from the caches, and from the API server where they may not know.

use std::sync::Arc;

use jiff::Timestamp;
use kube::runtime::reflector::Store;
use kube::{Api, Client};
use podmonitor_api::conditions::PERSISTENT;
use podmonitor_api::settings::{Invalid, Settings, Storage};
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::Namespaced;
use podmonitor_recording::Target;

use super::context::Context;
use super::observed::{Child, NameHolder, Observed};
use super::rollout::UpgradePermit;
use super::state::ReconcileState;
use super::{claim, fallback};
use crate::caches::Caches;
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::reflector::find;

pub async fn observe<'a>(
    context: &'a Context,
    monitor: &'a StoredMonitor,
    state: ReconcileState,
    now: Timestamp,
) -> kube::Result<Observed<'a>> {
    let (Context { client, caches, config, .. }, namespace) = (context, monitor.namespace());
    let spec = monitor.spec.as_ref().ok();
    let target = Target {
        namespace: spec.and_then(|spec| spec.pod_namespace.clone()).unwrap_or_else(|| namespace.to_owned()),
        pod: spec.map(|spec| spec.pod_name.clone()).unwrap_or_default(),
    };
    let mut settings = validate(monitor, &target, &config.namespace);

    let pod = if settings.is_ok() {
        // The first attempt trusts the cache. If someone else's pod has the name, it fails, and the next one asks the server.
        let names = names::collector_pods(&target.pod, monitor.name());
        let holder = |pod: &CollectorPod| pod_holder(pod, monitor, caches, now);
        locate(client, &caches.pods, namespace, names, holder, state.has_requested_pod).await?
    } else {
        let own = caches.pods.find(|pod| pod.is_owned_by(monitor));
        own.map_or(Child::NamesTaken(Vec::new()), Child::Exists)
    };
    let mut claim = None;
    if let Ok(settings) = &mut settings {
        settings.storage = fallback::storage(settings, monitor, pod.existing(), &config.collectors);
        let is_wanted = matches!(settings.storage, Storage::Made { .. });
        if is_wanted || monitor.status.condition(PERSISTENT).is_some() {
            let names = names::claims(monitor.name(), &target.to_string());
            let holder = |claim: &Claim| claim::holder(claim, monitor, &target);
            claim = Some(locate(client, &caches.claims, namespace, names, holder, is_wanted).await?);
        }
    }
    let is_current = pod.existing().is_some_and(|pod| pod.requested_image() == config.collectors.image);
    let observed = Observed {
        upgrade: if is_current {
            UpgradePermit::Wait
        } else {
            context.rollout.permit(caches, namespace, &config.collectors.image)
        },
        account: find(&caches.accounts, namespace, names::COLLECTOR),
        binding: find(&caches.bindings, namespace, names::COLLECTOR),
        config,
        monitor,
        target,
        settings,
        pod,
        claim,
        objection: None,
        state,
        now,
    };
    Ok(Observed { objection: fallback::ask_server(client, &observed).await?, ..observed })
}

pub fn validate(
    monitor: &StoredMonitor,
    target: &Target,
    operator_namespace: &str,
) -> Result<Settings, Invalid> {
    let settings = monitor.settings()?;
    if target.namespace != monitor.namespace() && monitor.namespace() != operator_namespace {
        let problem = format!(
            "only a monitor in {operator_namespace} may name another namespace; make this one in {}",
            target.namespace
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
    cache: &Store<K>,
    namespace: &str,
    names: Vec<String>,
    holder: impl Fn(&K) -> NameHolder,
    ask: bool,
) -> kube::Result<Child<K>> {
    let cached = names.iter().map(|name| (name.clone(), find(cache, namespace, name))).collect();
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
