//! Requests and limits as numbers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podmonitor_recording::event::Resources;
use podmonitor_recording::profile::InForce;
use serde::{Serialize, Serializer};

use super::metric::{ByMetric, Metric, millicores};

/// The request and the limit of one metric, in nanocores or bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair {
    pub request: Option<u64>,
    pub limit: Option<u64>,
}

pub type Values = ByMetric<Pair>;
pub type Amounts = ByMetric<Option<u64>>;

/// To the kubelet, zero is the same as none.
pub fn amounts(quantities: &BTreeMap<String, String>) -> Amounts {
    ByMetric::from_fn(|metric| metric.parse(quantities.get(metric.resource())?).filter(|it| *it > 0))
}

impl Pair {
    pub(crate) fn is_equal(self) -> bool {
        self.limit.is_some() && self.request == self.limit
    }

    /// To set a limit where there is none is to lower it.
    pub fn has_lower_limit_than(self, old: Self) -> bool {
        self.limit.is_some_and(|new| old.limit.is_none_or(|old| new < old))
    }

    /// Those of the `wanted` values that are higher.
    pub(crate) fn raised_to(self, wanted: Self) -> Self {
        Self {
            request: self.request.max(wanted.request),
            limit: self.limit.and(self.limit.max(wanted.limit)),
        }
    }
}

impl Values {
    /// Each value with the two keys that it has in a container's `resources`.
    pub fn entries(self) -> [(&'static str, Metric, Option<u64>); 4] {
        let Self { cpu, memory } = self;
        [
            ("requests", Metric::Cpu, cpu.request),
            ("requests", Metric::Memory, memory.request),
            ("limits", Metric::Cpu, cpu.limit),
            ("limits", Metric::Memory, memory.limit),
        ]
    }

    /// In a template a request of zero is not the same as none, which would default to the limit.
    pub fn declared(Resources { requests, limits, .. }: &Resources) -> Self {
        Self::from_fn(|metric| Pair {
            request: requests.get(metric.resource()).and_then(|text| metric.parse(text)),
            limit: amounts(limits)[metric],
        })
    }

    pub fn of_in_force(it: &InForce) -> Self {
        Self {
            cpu: Pair { request: it.cpu_request, limit: it.cpu_limit },
            memory: Pair { request: it.memory_request, limit: it.memory_limit },
        }
    }

    pub fn in_force(self, first_seen: Timestamp, last_seen: Timestamp) -> InForce {
        let [cpu_request, cpu_limit] = [self.cpu.request, self.cpu.limit];
        let [memory_request, memory_limit] = [self.memory.request, self.memory.limit];
        InForce {
            cpu_request,
            cpu_limit,
            memory_request,
            memory_limit,
            first_seen,
            last_seen,
            ..InForce::default()
        }
    }

    /// The CPU request, the memory request, the memory limit and the CPU limit, as exact quantities.
    pub fn quantities(self) -> [Option<String>; 4] {
        let cpu = |value: Option<u64>| value.map(|it| Metric::Cpu.quantity(it));
        let memory = |value: Option<u64>| value.map(|it| Metric::Memory.quantity(it));
        [cpu(self.cpu.request), memory(self.memory.request), memory(self.memory.limit), cpu(self.cpu.limit)]
    }
}

/// With the keys that advice has.
impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keys = ["cpu_request", "memory_request", "memory_limit", "cpu_limit"];
        serializer.collect_map(keys.into_iter().zip(self.quantities()))
    }
}

/// What is in force for a running container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContainerResources {
    pub own: Values,
    /// Shared by all containers of the pod.
    pub pod_limits: Amounts,
}

impl ContainerResources {
    pub(crate) fn new(Resources { requests, limits, .. }: &Resources, pod_limits: Amounts) -> Self {
        let own = Values::from_fn(|it| Pair { request: amounts(requests)[it], limit: amounts(limits)[it] });
        Self { own, pod_limits }
    }

    /// The lower of the container's and the pod's.
    pub fn limit(&self, metric: Metric) -> Option<u64> {
        self.own[metric].limit.into_iter().chain(self.pod_limits[metric]).min()
    }
}

impl Serialize for ContainerResources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys {
            cpu_millicores: Option<f64>,
            memory_bytes: Option<u64>,
        }
        let keys =
            |cpu: Option<u64>, memory_bytes| Keys { cpu_millicores: cpu.map(millicores), memory_bytes };
        serializer.collect_map([
            ("requests", keys(self.own.cpu.request, self.own.memory.request)),
            ("limits", keys(self.own.cpu.limit, self.own.memory.limit)),
            ("pod_limits", keys(self.pod_limits.cpu, self.pod_limits.memory)),
        ])
    }
}
