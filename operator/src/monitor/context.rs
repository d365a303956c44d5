//! What all reconciles of monitors share.

use kube::Client;

use super::rollout::Rollout;
use super::state::ReconcileStates;
use crate::args::Collectors;
use crate::caches::Caches;

pub struct Config {
    /// The operator's own.
    pub namespace: String,
    pub collectors: Collectors,
    pub is_openshift: bool,
}

pub struct Context {
    pub client: Client,
    pub caches: Caches,
    pub config: Config,
    pub states: ReconcileStates,
    pub rollout: Rollout,
}

impl Context {
    pub fn new(client: Client, caches: Caches, config: Config) -> Self {
        Self { client, caches, config, states: ReconcileStates::default(), rollout: Rollout::default() }
    }
}
