//! What is advised for a workload, and what of that is safe to apply now.

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use serde::Serialize;

use super::advice::{Advice, Risk};
use super::values::{METRICS, Pair, Values};
use super::workload::{Container, Workload};
use crate::readings::metric::float;
use crate::timeline::WorkloadName;

#[derive(Debug, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub replicas: u64,
    pub containers: Vec<Row>,
    /// By the changes that are safe now, over all replicas.
    pub freed: Freed,
    /// The same, with the provisional ones too.
    pub freed_later: Freed,
    /// What that would be if limits were lowered too.
    pub freed_with_lower_limits: Freed,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub container: String,
    pub role: Option<Role>,
    pub seconds_seen: u64,
    pub runs: u64,
    pub peak_bytes: Option<Bytes>,
    pub current: Values,
    /// A part of the advice lowers something, and waits for more history.
    pub provisional: bool,
    pub risk: Option<Risk>,
    /// The advice without that part.
    #[serde(skip)]
    pub safe: Values,
    /// All that its template should say now, changed or not. `None` if no patch can change it.
    #[serde(skip)]
    pub patch: Option<Values>,
    pub advice: Advice,
}

/// Of requests. A negative figure is what is needed in addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Freed {
    pub cpu_cores: f64,
    pub memory_bytes: f64,
}

impl Sizing {
    pub fn risk(&self) -> Option<Risk> {
        self.containers.iter().filter_map(|row| row.risk).max()
    }

    /// Whether a patch would change anything now.
    pub fn has_changes(&self) -> bool {
        self.containers.iter().any(|row| row.patch.is_some() && row.safe != row.current)
    }

    /// Whether a patch would lower a request now.
    pub fn has_waste(&self) -> bool {
        let lowers =
            |row: &Row| METRICS.iter().any(|it| row.safe.requests.get(*it) < row.current.requests.get(*it));
        self.containers.iter().any(|row| row.patch.is_some() && lowers(row))
    }

    pub fn has_data(&self) -> bool {
        self.containers.iter().any(|row| row.advice.history.has_data())
    }
}

impl Row {
    pub(super) fn new(container: &Container, advice: Advice, safe: Values, is_patched: bool) -> Self {
        let history = &container.history;
        Self {
            container: container.name.clone(),
            role: container.role,
            seconds_seen: history.seen.seconds,
            runs: history.seen.completed_runs,
            peak_bytes: history.memory.peak,
            current: container.present,
            provisional: advice.values != safe,
            risk: advice.risk,
            safe,
            patch: is_patched.then(|| patch(container, safe)),
            advice,
        }
    }
}

/// A default that does not change stays a default.
fn patch(container: &Container, safe: Values) -> Values {
    let mut patch = Values::default();
    for metric in METRICS {
        let [declared, old, new] = [container.declared, container.present, safe].map(|it| it.get(metric));
        // A request that is not written would follow a new limit.
        let request = if new == old { declared.request } else { new.request };
        patch.set(
            metric,
            Pair { request, limit: if new.limit == old.limit { declared.limit } else { new.limit } },
        );
    }
    patch
}

impl Freed {
    pub(super) fn by(workload: &Workload, values: &[Values]) -> Self {
        let [cpu, memory_bytes] = METRICS.map(|metric| {
            let old = workload.total(workload.containers.iter().map(|it| it.present.requests.get(metric)));
            let patched = workload
                .containers
                .iter()
                .zip(values)
                .map(|(it, new)| if it.is_injected { it.present } else { *new });
            let new = workload.total(patched.map(|it| it.requests.get(metric)));
            // With a request of the pod's own, that is what the scheduler counts.
            let counts = !workload.is_batch && workload.pod.requests.get(metric).is_none();
            if counts { (float(old) - float(new)) * float(workload.replicas) } else { 0.0 }
        });
        Self { cpu_cores: cpu / 1e9, memory_bytes }
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            cpu_cores: self.cpu_cores + other.cpu_cores,
            memory_bytes: self.memory_bytes + other.memory_bytes,
        }
    }

    /// At these prices for a core and for a GiB.
    pub fn worth(self, [core, gibibyte]: [f64; 2]) -> f64 {
        self.cpu_cores * core + self.memory_bytes / f64::from(1 << 30) * gibibyte
    }
}
