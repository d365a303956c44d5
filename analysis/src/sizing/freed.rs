//! What a change frees of the requests that the scheduler counts.

use std::iter::Sum;

use serde::Serialize;

use super::workload::Workload;
use crate::readings::{Metric, Values, float};

/// Over all replicas. A negative figure is what is needed in addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Freed {
    pub cpu_cores: f64,
    pub memory_bytes: f64,
}

impl Freed {
    /// For each container, what it adds to those before it. So they add up, though an init container may free nothing.
    pub(super) fn by_each(workload: &Workload, values: &[Values]) -> Vec<Self> {
        let mut pod = workload.present();
        let of_container = |(index, new): (usize, Values)| {
            let before = pod.clone();
            pod[index] = new;
            let [cpu, memory_bytes] = Metric::ALL.map(|metric| {
                let total = |values: &[Values]| float(workload.total(values, |it| it[metric].request));
                // With a request of the pod's own, that is what the scheduler counts.
                let counts =
                    !workload.is_batch && workload.pod[metric].request.is_none() && workload.replicas > 0;
                if counts { (total(&before) - total(&pod)) * float(workload.replicas) } else { 0.0 }
            });
            Self { cpu_cores: cpu / 1e9, memory_bytes }
        };
        workload.patched(values).into_iter().enumerate().map(of_container).collect()
    }

    /// At these prices for a core and for a GiB.
    pub fn worth(self, [core, gibibyte]: [f64; 2]) -> f64 {
        self.cpu_cores * core + self.memory_bytes / f64::from(1 << 30) * gibibyte
    }
}

impl Sum for Freed {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            cpu_cores: a.cpu_cores + b.cpu_cores,
            memory_bytes: a.memory_bytes + b.memory_bytes,
        })
    }
}
