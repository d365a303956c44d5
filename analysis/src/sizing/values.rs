//! Requests and limits, as numbers and as Kubernetes quantities.

use podmonitor_recording::{Bytes, Nanocores};
use serde::ser::{Serialize, Serializer};

use crate::readings::metric::Metric;
use crate::readings::resources::Amounts;

pub const METRICS: [Metric; 2] = [Metric::Cpu, Metric::Memory];
pub const MILLICORE: u64 = 1_000_000;
pub const MEBIBYTE: u64 = 1 << 20;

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

impl Pair {
    pub fn is_equal(self) -> bool {
        self.limit.is_some() && self.request == self.limit
    }

    /// Those of the `wanted` values that are higher. To set a limit where there is none is to lower it.
    pub fn raised_to(self, wanted: Self) -> Self {
        Self {
            request: self.request.max(wanted.request),
            limit: self.limit.and(self.limit.max(wanted.limit)),
        }
    }
}

/// A change under 10% is no change.
pub fn unless_small(present: Option<u64>, wanted: Option<u64>) -> Option<u64> {
    let is_small =
        present.zip(wanted).is_some_and(|(present, wanted)| present.abs_diff(wanted) < present.div_ceil(10));
    if is_small { present } else { wanted }
}

/// The same for a limit, which rises from 5% on: by then a third of its margin is gone.
pub fn limit_unless_small(present: Option<u64>, wanted: Option<u64>) -> Option<u64> {
    let is_at_risk =
        present.is_some_and(|present| wanted >= Some(present.saturating_add(present.div_ceil(20))));
    if is_at_risk { wanted } else { unless_small(present, wanted) }
}

/// What advice is rounded to.
pub fn unit(metric: Metric) -> u64 {
    if metric == Metric::Cpu { MILLICORE } else { MEBIBYTE }
}

impl Values {
    pub(super) fn get(self, metric: Metric) -> Pair {
        Pair { request: self.requests.get(metric), limit: self.limits.get(metric) }
    }

    pub(super) fn set(&mut self, metric: Metric, Pair { request, limit }: Pair) {
        match metric {
            Metric::Cpu => {
                self.requests.cpu = request.map(Nanocores);
                self.limits.cpu = limit.map(Nanocores);
            }
            Metric::Memory => {
                self.requests.memory = request.map(Bytes);
                self.limits.memory = limit.map(Bytes);
            }
        }
    }

    /// What a pod gets for these: a missing request is the limit, and then the defaults of LimitRanges fill in the rest.
    #[must_use]
    pub fn with_defaults(mut self, ranges: &[Self]) -> Self {
        for metric in METRICS {
            let Pair { request, limit } = self.get(metric);
            let request = request.or(limit).or_else(|| ranges.iter().find_map(|it| it.requests.get(metric)));
            let limit = limit.or_else(|| ranges.iter().find_map(|it| it.limits.get(metric)));
            self.set(metric, Pair { request, limit });
        }
        self
    }

    /// The CPU request, the memory request, the memory limit and the CPU limit, as exact quantities.
    pub fn quantities(self) -> [Option<String>; 4] {
        let cpu = |cpu: Nanocores| format!("{}m", cpu.millicores());
        let memory = |Bytes(bytes)| match bytes {
            _ if bytes % MEBIBYTE == 0 => format!("{}Mi", bytes / MEBIBYTE),
            _ if bytes % 1_000_000 == 0 => format!("{}M", bytes / 1_000_000),
            _ => bytes.to_string(),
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
        let keys = ["cpu_request", "memory_request", "memory_limit", "cpu_limit"];
        serializer.collect_map(keys.into_iter().zip(self.quantities()))
    }
}
