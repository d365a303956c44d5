//! A container's requests and limits.

use std::collections::BTreeMap;

use podmonitor_recording::{Bytes, Nanocores};
use serde::Serialize;

use super::metric::{Metric, as_millicores};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Amounts {
    #[serde(rename = "cpu_millicores", serialize_with = "as_millicores")]
    pub cpu: Option<Nanocores>,
    #[serde(rename = "memory_bytes")]
    pub memory: Option<Bytes>,
}

impl Amounts {
    pub fn new(quantities: &BTreeMap<String, String>) -> Self {
        let Self { cpu, memory } = Self::with_zeros(quantities);
        // To the kubelet, zero is the same as none.
        Self { cpu: cpu.filter(|cpu| cpu.0 > 0), memory: memory.filter(|memory| memory.0 > 0) }
    }

    pub fn with_zeros(quantities: &BTreeMap<String, String>) -> Self {
        Self {
            cpu: quantities.get("cpu").and_then(|text| text.parse().ok()),
            memory: quantities.get("memory").and_then(|text| text.parse().ok()),
        }
    }

    pub fn get(self, metric: Metric) -> Option<u64> {
        match metric {
            Metric::Cpu => self.cpu.map(|cpu| cpu.0),
            Metric::Memory => self.memory.map(|memory| memory.0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ContainerResources {
    pub requests: Amounts,
    pub limits: Amounts,
    /// Shared by all containers of the pod.
    pub pod_limits: Amounts,
}

impl ContainerResources {
    /// The lower of the container's and the pod's.
    pub fn limit(&self, metric: Metric) -> Option<u64> {
        self.limits.get(metric).into_iter().chain(self.pod_limits.get(metric)).min()
    }
}
