//! What sizing takes: a workload as it is now, what it used, what its changes must stay within, and the user's choices.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::event::Role;
use podmonitor_recording::profile::Version;
use podmonitor_recording::program::Program;

use super::history::History;
use super::manager::Manager;
use super::note::Note;
use crate::cause::Cause;
use crate::readings::{ByMetric, Metric, Pair, Values};
use crate::timeline::WorkloadName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The percentile of CPU, over means of 15 s, that becomes the request.
    pub cpu_percentile: u8,
    /// What is added to the peak of memory for both the request and the limit, in place of the margins of the rules.
    pub memory_margin_percent: Option<u16>,
    /// A memory limit may fall, or be set where there is none.
    pub lowers_limits: bool,
    /// Nothing falls before a container was seen for this long, or a Job for three runs. Zero lowers at once.
    pub min_history: Duration,
}

impl Default for Policy {
    /// The percentile is Robusta KRR's.
    fn default() -> Self {
        Self {
            cpu_percentile: 95,
            memory_margin_percent: None,
            lowers_limits: false,
            min_history: Duration::ZERO,
        }
    }
}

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
    /// As far as its command and its variables show.
    pub program_by_spec: Option<Program>,
    /// A variable gives it its memory limit.
    pub reads_limit: bool,
    /// As its history names the version that it runs now. `None` is for the newest there.
    pub version: Option<String>,
    pub history: History,
}

#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// From the namespace's LimitRanges.
    pub container_ranges: Vec<ByMetric<Range>>,
    pub pod_ranges: Vec<ByMetric<Range>>,
    pub quotas: Vec<Quota>,
    /// A rollout stops no old pod before a new one runs.
    pub must_surge: bool,
    /// What an HPA measures against its request: of one container, or else of all.
    pub scaled_on: Vec<(Metric, Option<String>)>,
    pub is_under_vpa: bool,
    pub manager: Option<Manager>,
    /// Why no patch can change it.
    pub unpatchable: Option<Note>,
}

/// What one entry of a LimitRange says of one metric.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub min: Option<u64>,
    pub max: Option<u64>,
    pub defaults: Pair,
    /// The most that a limit may be over its request, in thousandths, and at least 1,000.
    pub ratio: Option<u64>,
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

impl Container {
    /// A template's size is newer than one that was seen.
    pub(super) fn program(&self) -> Option<&Program> {
        let by_spec = self.program_by_spec.as_ref();
        let seen = self.history.program.as_ref().filter(|it| it.sized_by().is_some());
        by_spec.filter(|it| !it.declared.is_empty()).or(seen).or(by_spec)
    }

    /// `None` if all of its history counts as of its present version, and `Some(None)` if none does.
    #[expect(clippy::option_option, reason = "both callers go on only with the inner one")]
    pub(super) fn version_among_others(&self) -> Option<Option<&Version>> {
        let all = &self.history.versions;
        let id = self.version.as_ref().or(all.iter().max_by_key(|it| it.first_seen).map(|it| &it.id))?;
        all.iter().any(|it| it.id != *id).then(|| all.iter().find(|it| it.id == *id))
    }

    /// Whether that was its last death with its present version and resources.
    pub(super) fn last_died_of(&self, cause: Cause) -> bool {
        let since = self.version_among_others().map(|it| it.map_or(Timestamp::MAX, |it| it.first_seen));
        self.history.resources.iter().any(|it| {
            Values::of_in_force(it) == self.present
                && it.died >= since
                && it.cause.as_ref().is_some_and(|it| it.parse() == Ok(cause))
        })
    }
}

impl Workload {
    /// With no containers yet.
    pub fn new(name: WorkloadName) -> Self {
        Self { is_batch: name.object.is_batch(), name, ..Self::default() }
    }

    /// Gives the containers what their pods get: a missing request is the limit, and LimitRanges fill in the rest.
    pub fn apply_defaults(&mut self) {
        for container in &mut self.containers {
            container.present = Values::from_fn(|metric| {
                let Pair { request, limit } = container.declared[metric];
                let defaults = || self.constraints.container_ranges.iter().map(|it| it[metric].defaults);
                Pair {
                    request: request.or(limit).or_else(|| defaults().find_map(|it| it.request)),
                    limit: limit.or_else(|| defaults().find_map(|it| it.limit)),
                }
            });
        }
    }

    pub(super) fn present(&self) -> Vec<Values> {
        self.containers.iter().map(|it| it.present).collect()
    }

    /// What its pods get from a patch with these values, which leaves an injected container as it is.
    pub(super) fn patched(&self, values: &[Values]) -> Vec<Values> {
        let all = self.containers.iter().zip(values);
        all.map(|(it, new)| if it.is_injected { it.present } else { *new }).collect()
    }

    /// Others do its work while an evicted pod is replaced, and nothing is lost with it.
    pub(super) fn shrugs_off_eviction(&self, container: &Container) -> bool {
        let is_stateful = self.name.object.kind.starts_with("StatefulSet");
        self.replicas > 1 && !self.is_batch && !is_stateful && container.role != Some(Role::Init)
    }

    /// The lower of the container's and the pod's.
    pub(super) fn cpu_limit(&self, container: &Container) -> Option<u64> {
        container.present.cpu.limit.into_iter().chain(self.pod.cpu.limit).min()
    }

    /// What the scheduler counts: the containers that run side by side, or an init container if that is more.
    pub(super) fn total(&self, values: &[Values], pick: impl Fn(&Values) -> Option<u64>) -> u64 {
        let mut running = 0_u64;
        let mut starting = 0;
        for (container, values) in self.containers.iter().zip(values) {
            let sum = running.saturating_add(pick(values).unwrap_or(0));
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
            let own = self.pod[metric];
            let sum = self.total(&self.present(), |it| it[metric].request);
            Pair { request: own.request.or((sum > 0).then_some(sum)).or(own.limit), ..own }.is_equal()
        };
        Metric::ALL.into_iter().all(is_equal) && self.pod.cpu.request.and(self.pod.memory.request).is_none()
    }

    /// By its template. What looks injected may be a container that only an old pod still has.
    pub(super) fn is_guaranteed_with(&self, values: &[Values]) -> bool {
        let mut own = self.containers.iter().zip(values).filter(|(container, _)| !container.is_injected);
        own.all(|(_, values)| values.cpu.is_equal() && values.memory.is_equal())
    }
}
