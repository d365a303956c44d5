//! Gathers all that a plan depends on: from the caches, and from the API server where they may not know.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use kube::runtime::reflector::Store;
use podmonitor_api::settings::{Invalid, Settings, Storage};
use podmonitor_api::{StoredMonitor, names};
use podmonitor_client::Namespaced;
use podmonitor_recording::Target;

use super::memory::Memory;
use super::rollout::Permit;
use super::{Context, claim};
use crate::args::Collectors;
use crate::cache::find;
use crate::children::{Claim, CollectorPod};
use crate::metadata::Metadata;
use crate::run::World;

pub struct Observed<'a> {
    pub monitor: &'a StoredMonitor,
    pub target: Target,
    /// With the operator's default storage filled in.
    pub settings: Result<Settings, Invalid>,
    pub pod: Place<CollectorPod>,
    /// If the operator is to make one.
    pub claim: Option<Place<Claim>>,
    pub account: Option<Arc<ServiceAccount>>,
    pub binding: Option<Arc<RoleBinding>>,
    /// In the operator's namespace the account is bound cluster-wide by the manifests.
    pub needs_binding: bool,
    pub upgrade: Permit,
    pub collectors: &'a Collectors,
    pub is_openshift: bool,
    pub memory: Memory,
    pub now: Timestamp,
}

/// Where a child is, or is to be.
#[derive(Debug)]
pub enum Place<K> {
    Have(Arc<K>),
    Free(String),
    /// The holder of this name is on its way out.
    Wait(String),
    /// Others hold every name that it could have.
    Taken(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Us,
    Leaving,
    Other,
}

impl<K> Place<K> {
    pub fn child(&self) -> Option<&K> {
        if let Self::Have(child) = self { Some(child) } else { None }
    }

    /// Our own child under any of the names, or else the first name that is or will be free.
    pub fn among(names: Vec<(String, Option<Arc<K>>)>, holder: impl Fn(&K) -> Holder) -> Self {
        if let Some(own) =
            names.iter().filter_map(|(_, child)| child.as_ref()).find(|child| holder(child) == Holder::Us)
        {
            return Self::Have(Arc::clone(own));
        }
        let usable = names.iter().find_map(|(name, child)| match child.as_deref().map(&holder) {
            None => Some(Self::Free(name.clone())),
            Some(Holder::Leaving) => Some(Self::Wait(name.clone())),
            Some(_) => None,
        });
        usable.unwrap_or_else(|| Self::Taken(names.into_iter().map(|(name, _)| name).collect()))
    }
}

pub async fn observe<'a>(
    context: &'a Context,
    monitor: &'a StoredMonitor,
    memory: Memory,
    now: Timestamp,
) -> kube::Result<Observed<'a>> {
    let (world, namespace) = (&*context.world, monitor.namespace());
    let spec = monitor.spec.as_ref().ok();
    let target = Target {
        namespace: spec.and_then(|spec| spec.pod_namespace.clone()).unwrap_or_else(|| namespace.to_owned()),
        pod: spec.map(|spec| spec.pod_name.clone()).unwrap_or_default(),
    };
    let mut settings = validate(monitor, &target, &world.namespace);

    let pod = if settings.is_ok() {
        // The first attempt trusts the cache. If a stranger has the name, the attempt fails and the next one asks.
        let names = names::collector_pods(&target.pod, monitor.name());
        let holder = |pod: &CollectorPod| pod_holder(pod, monitor, &world.monitors);
        locate(world, &world.pods, namespace, names, holder, memory.has_created).await?
    } else {
        let own = world.pods.find(|pod| pod.monitor().is_some_and(|owner| owner.uid == monitor.uid()));
        own.map_or(Place::Taken(Vec::new()), Place::Have)
    };
    let mut claim = None;
    if let Ok(settings) = &mut settings {
        settings.storage = claim::storage(settings, monitor, pod.child(), &world.collectors);
        if let Some(Storage::Made { .. }) = settings.storage {
            let names = names::claims(monitor.name(), &target.to_string());
            let holder = |claim: &Claim| claim::holder(claim, monitor, &target);
            claim = Some(locate(world, &world.claims, namespace, names, holder, true).await?);
        }
    }
    let is_outdated = pod.child().is_some_and(|pod| pod.image() != world.collectors.image);
    Ok(Observed {
        upgrade: if is_outdated {
            context.rollout.permit(&world.pods, &world.collectors.image)
        } else {
            Permit::Wait
        },
        account: find(&world.accounts, namespace, names::COLLECTOR),
        binding: find(&world.bindings, namespace, names::COLLECTOR),
        needs_binding: namespace != world.namespace,
        collectors: &world.collectors,
        is_openshift: world.is_openshift,
        monitor,
        target,
        settings,
        pod,
        claim,
        memory,
        now,
    })
}

pub fn validate(monitor: &StoredMonitor, target: &Target, operators: &str) -> Result<Settings, Invalid> {
    let settings = podmonitor_client::settings(monitor)?;
    if target.namespace != monitor.namespace() && monitor.namespace() != operators {
        let problem = format!(
            "only a monitor in {operators} may name another namespace; make this one in {}",
            target.namespace
        );
        return Err(Invalid::new("spec.podNamespace", problem));
    }
    Ok(settings)
}

fn pod_holder(pod: &CollectorPod, monitor: &StoredMonitor, monitors: &Store<StoredMonitor>) -> Holder {
    let lives = |name: &str, uid: &str| {
        find(monitors, monitor.namespace(), name)
            .is_some_and(|owner| owner.uid() == uid && !owner.is_leaving())
    };
    match pod.monitor() {
        Some(owner) if owner.uid == monitor.uid() => Holder::Us,
        Some(owner) if pod.is_ours() && !lives(&owner.name, &owner.uid) => Holder::Leaving,
        None if pod.is_ours() && pod.is_leaving() => Holder::Leaving,
        _ => Holder::Other,
    }
}

/// The cache holds only what carries our label. With `ask`, the server is asked unless the cache has our child.
async fn locate<K: Namespaced>(
    world: &World,
    cache: &Store<K>,
    namespace: &str,
    names: Vec<String>,
    holder: impl Fn(&K) -> Holder,
    ask: bool,
) -> kube::Result<Place<K>> {
    let cached = names.iter().map(|name| (name.clone(), find(cache, namespace, name))).collect();
    let place = Place::among(cached, &holder);
    if !ask || place.child().is_some() {
        return Ok(place);
    }
    let (api, mut live) = (Api::<K>::namespaced(world.client.clone(), namespace), Vec::new());
    for name in names {
        let child = api.get_opt(&name).await?.map(Arc::new);
        live.push((name, child));
    }
    Ok(Place::among(live, holder))
}
