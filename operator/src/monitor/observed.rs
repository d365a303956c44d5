//! Everything that the plan for one monitor depends on.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use podmonitor_api::StoredMonitor;
use podmonitor_api::settings::Settings;

use super::rollout::UpgradePermit;
use super::state::ReconcileState;
use crate::args::Collectors;
use crate::children::{Claim, CollectorPod};

#[derive(Clone)]
pub struct Observed<'a> {
    pub monitor: &'a StoredMonitor,
    /// With the operator's default storage filled in.
    pub settings: Settings,
    pub pod: Child<CollectorPod>,
    /// `None` unless the operator is to make the claim, or has given up on it.
    pub claim: Option<Child<Claim>>,
    /// The condition `Persistent`, if the API server's answers speak against the default claim.
    pub objection: Option<Condition>,
    pub account: Option<Arc<ServiceAccount>>,
    pub upgrade: UpgradePermit,
    pub collectors: &'a Collectors,
    pub is_openshift: bool,
    pub state: ReconcileState,
    pub now: Timestamp,
}

impl Observed<'_> {
    pub fn existing_claim(&self) -> Option<&Arc<Claim>> {
        self.claim.as_ref()?.existing()
    }

    pub fn has_default_storage(&self) -> bool {
        self.monitor.spec.as_ref().is_ok_and(|spec| spec.template.storage.is_none())
    }
}

/// A monitor's collector pod or claim, which has a few possible names.
#[derive(Clone, Debug)]
pub enum Child<K> {
    Exists(Arc<K>),
    /// It is to be created under this name.
    Missing(String),
    /// It can be created once the terminating object of this name is gone.
    NameTerminating(String),
    /// Other objects have every name that it could have.
    NamesTaken(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameHolder {
    ThisMonitor,
    Terminating,
    Other,
}

impl<K> Child<K> {
    pub fn existing(&self) -> Option<&Arc<K>> {
        if let Self::Exists(child) = self { Some(child) } else { None }
    }

    /// Our own child under any of the names, or else the first name that is or will be free.
    pub fn among(names: Vec<(String, Option<Arc<K>>)>, holder: impl Fn(&K) -> NameHolder) -> Self {
        let mut children = names.iter().filter_map(|(_, child)| child.as_ref());
        if let Some(own) = children.find(|child| holder(child) == NameHolder::ThisMonitor) {
            return Self::Exists(Arc::clone(own));
        }
        let usable = names.iter().find_map(|(name, child)| match child.as_deref().map(&holder) {
            None => Some(Self::Missing(name.clone())),
            Some(NameHolder::Terminating) => Some(Self::NameTerminating(name.clone())),
            Some(_) => None,
        });
        usable.unwrap_or_else(|| Self::NamesTaken(names.into_iter().map(|(name, _)| name).collect()))
    }
}
