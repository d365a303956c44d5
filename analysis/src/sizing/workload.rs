//! A workload as it is now, and what its changes must stay within.

use podmonitor_recording::event::Role;
use podmonitor_recording::{Bytes, Nanocores};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::note::Note;
use crate::advice::Advice;
use crate::history::WorkloadName;
use crate::metric::Metric;
use crate::resources::{Amounts, ContainerResources};

pub const METRICS: [Metric; 2] = [Metric::Cpu, Metric::Memory];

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
    /// From the namespace's LimitRanges.
    pub container_ranges: Vec<Range>,
    pub pod_ranges: Vec<Range>,
    /// What an HPA measures against its request: of one container, or else of all.
    pub scaled_on: Vec<(Metric, Option<String>)>,
    pub is_under_vpa: bool,
    /// Why no patch can change it.
    pub unpatchable: Option<Note>,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub name: String,
    pub image: Option<String>,
    pub role: Option<Role>,
    /// As written, without defaults.
    pub declared: Values,
    /// Its pods have it, and its template does not.
    pub is_injected: bool,
    /// The flag or the variable by which the program sizes its memory.
    pub sized_by: Option<String>,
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

/// The evidence about one container.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub advice: Advice,
    pub seconds: u64,
    pub completed_runs: u64,
    pub peak: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values {
    pub requests: Amounts,
    pub limits: Amounts,
}

/// The request and the limit of one metric, in nanocores or bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair {
    pub request: Option<u64>,
    pub limit: Option<u64>,
}

impl Values {
    pub(super) fn get(self, metric: Metric) -> Pair {
        Pair { request: self.requests.get(metric), limit: self.limits.get(metric) }
    }

    pub(super) fn set(&mut self, metric: Metric, Pair { request, limit }: Pair) {
        match metric {
            Metric::Cpu => {
                (self.requests.cpu, self.limits.cpu) = (request.map(Nanocores), limit.map(Nanocores));
            }
            Metric::Memory => {
                (self.requests.memory, self.limits.memory) = (request.map(Bytes), limit.map(Bytes));
            }
        }
    }

    /// The CPU request, the memory request, the memory limit and the CPU limit, as exact quantities.
    pub fn quantities(self) -> [Option<String>; 4] {
        let cpu = |cpu: Nanocores| format!("{}m", cpu.millicores());
        let memory = |Bytes(bytes)| {
            if bytes % (1 << 20) == 0 { format!("{}Mi", bytes >> 20) } else { bytes.to_string() }
        };
        [
            self.requests.cpu.map(cpu),
            self.requests.memory.map(memory),
            self.limits.memory.map(memory),
            self.limits.cpu.map(cpu),
        ]
    }
}

/// With the keys that advice has.
impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(4))?;
        for (key, value) in
            ["cpu_request", "memory_request", "memory_limit", "cpu_limit"].iter().zip(self.quantities())
        {
            map.serialize_entry(key, &value)?;
        }
        map.end()
    }
}

impl Range {
    pub(super) fn ratio(self, metric: Metric) -> Option<u64> {
        self.ratios[usize::from(metric == Metric::Memory)].filter(|ratio| *ratio >= 1000)
    }
}

impl Workload {
    /// What its pods get: a missing request is the limit, and then a LimitRange fills in the rest.
    pub(super) fn in_force(&self, container: &Container) -> Values {
        let mut values = container.declared;
        for metric in METRICS {
            let defaults = || self.container_ranges.iter().map(|range| range.defaults.get(metric));
            let Pair { request, limit } = values.get(metric);
            let request = request.or(limit).or_else(|| defaults().find_map(|it| it.request));
            values.set(metric, Pair { request, limit: limit.or_else(|| defaults().find_map(|it| it.limit)) });
        }
        values
    }

    pub(super) fn resources(&self, container: &Container) -> ContainerResources {
        let Values { requests, limits } = self.in_force(container);
        ContainerResources { requests, limits, pod_limits: self.pod.limits }
    }

    /// A pod's own requests default to its limits only while no container has a request.
    pub(super) fn is_guaranteed_by_its_limits(&self) -> bool {
        METRICS
            .map(|metric| self.pod.get(metric))
            .iter()
            .all(|own| own.limit.is_some() && own.request.is_none())
            && self.containers.iter().all(|it| self.in_force(it).requests == Amounts::default())
    }

    /// By its template. What looks injected may be a container that only an old pod still has.
    pub(super) fn is_guaranteed(&self) -> bool {
        self.containers.iter().filter(|it| !it.is_injected).map(|it| self.in_force(it)).all(
            |Values { requests, limits }| {
                requests == limits && limits.cpu.is_some() && limits.memory.is_some()
            },
        )
    }
}
