//! A workload as it is now, what it used, and what its changes must stay within.

use podmonitor_recording::Nanocores;
use podmonitor_recording::event::Role;

use super::history::History;
use super::note::Note;
use super::values::{METRICS, Pair, Values};
use crate::readings::metric::Metric;
use crate::readings::resources::Amounts;
use crate::timeline::WorkloadName;

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub name: WorkloadName,
    pub replicas: u64,
    /// Its pods run to an end, so its history counts in runs, and it reserves nothing in between.
    pub is_batch: bool,
    /// Init containers first.
    pub containers: Vec<Container>,
    /// From the pod's own `spec.resources`.
    pub pod: Values,
    pub constraints: Constraints,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub name: String,
    pub role: Option<Role>,
    /// As written, without defaults.
    pub declared: Values,
    /// What its pods get.
    pub present: Values,
    /// Its pods have it, and its template does not.
    pub is_injected: bool,
    /// The flag or the variable by which the program sizes its memory.
    pub sized_by: Option<String>,
    pub history: History,
}

#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// From the namespace's LimitRanges.
    pub container_ranges: Vec<Range>,
    pub pod_ranges: Vec<Range>,
    pub quotas: Vec<Quota>,
    /// A rollout stops no old pod before a new one runs.
    pub must_surge: bool,
    /// What an HPA measures against its request: of one container, or else of all.
    pub scaled_on: Vec<(Metric, Option<String>)>,
    pub is_under_vpa: bool,
    /// Why no patch can change it.
    pub unpatchable: Option<Note>,
}

/// One entry of a LimitRange.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub min: Amounts,
    pub max: Amounts,
    pub defaults: Values,
    /// The most that a limit may be over its request, in thousandths, for CPU and for memory.
    pub ratios: [Option<u64>; 2],
}

/// One entry of a ResourceQuota, in nanocores or bytes.
#[derive(Clone, Debug)]
pub struct Quota {
    pub name: String,
    pub metric: Metric,
    /// It counts limits, and not requests.
    pub is_of_limits: bool,
    pub hard: u64,
    pub used: u64,
    /// What must stay free for a pod that comes and goes.
    pub spare: u64,
}

impl Range {
    pub(super) fn ratio(self, metric: Metric) -> Option<u64> {
        self.ratios[usize::from(metric == Metric::Memory)].filter(|ratio| *ratio >= 1000)
    }
}

impl Workload {
    pub(super) fn present(&self) -> Vec<Values> {
        self.containers.iter().map(|it| it.present).collect()
    }

    /// The lower of the container's and the pod's.
    pub(super) fn cpu_limit(&self, container: &Container) -> Option<Nanocores> {
        container.present.limits.cpu.into_iter().chain(self.pod.limits.cpu).min()
    }

    /// What the scheduler counts: the containers that run side by side, or an init container if that is more.
    pub(super) fn total(&self, values: impl Iterator<Item = Option<u64>>) -> u64 {
        let mut running = 0_u64;
        let mut starting = 0;
        for (container, value) in self.containers.iter().zip(values) {
            let sum = running.saturating_add(value.unwrap_or(0));
            if container.role == Some(Role::Init) {
                starting = sum.max(starting);
            } else {
                running = sum;
            }
        }
        running.max(starting)
    }

    /// A pod's own request defaults to its containers' sum, or while they have none, to its limit.
    pub(super) fn is_guaranteed_by_its_limits(&self) -> bool {
        let is_equal = |metric: Metric| {
            let own = self.pod.get(metric);
            let sum = self.total(self.containers.iter().map(|it| it.present.requests.get(metric)));
            Pair { request: own.request.or((sum > 0).then_some(sum)).or(own.limit), ..own }.is_equal()
        };
        METRICS.into_iter().all(is_equal) && METRICS.iter().any(|it| self.pod.requests.get(*it).is_none())
    }

    /// By its template. What looks injected may be a container that only an old pod still has.
    pub(super) fn is_guaranteed_with(&self, values: &[Values]) -> bool {
        let mut own = self.containers.iter().zip(values).filter(|(container, _)| !container.is_injected);
        own.all(|(_, values)| METRICS.iter().all(|metric| values.get(*metric).is_equal()))
    }
}
