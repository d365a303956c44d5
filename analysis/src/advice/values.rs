//! The advice for one container, put together from its CPU request, its memory request and its memory limit.

use podmonitor_recording::Bytes;
use serde::Serialize;

use super::observed::Observed;
use super::{cpu, limit, memory};
use crate::resources::ContainerResources;
use crate::source::Source;

const DAY_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Advice {
    pub cpu_request: Option<String>,
    pub memory_request: Option<String>,
    /// From samples it is never lower than the present limit, and `None` where there is none.
    pub memory_limit: Option<String>,
    /// The container was killed, so it needs at least this much, and perhaps more.
    pub(crate) memory_is_lower_bound: bool,
    /// How each value was reached, or why there is none.
    pub cpu_basis: String,
    pub memory_basis: String,
    pub cautions: Vec<String>,
    pub(crate) source: Source,
    /// No figure for memory is known to be enough, and `memory_basis` says why.
    #[serde(skip)]
    pub(crate) is_withheld: bool,
    #[serde(skip)]
    pub(crate) is_throttled: bool,
}

impl Advice {
    /// `present` holds the requests and limits in force, if they are known.
    pub(crate) fn for_one(observed: &Observed<'_>, present: Option<ContainerResources>) -> Self {
        Self::largest(std::slice::from_ref(observed), present, |_| String::new())
    }

    /// For containers of one name in several pods, which share one template. Each value is the largest of theirs.
    pub(crate) fn for_replicas(all: &[Observed<'_>], present: Option<ContainerResources>) -> Self {
        Self::largest(all, present, |observed| format!(" (pod {})", observed.pod))
    }

    pub(crate) fn for_gone() -> Self {
        let basis = "a newer pod no longer has this container";
        Self { cpu_basis: basis.to_owned(), memory_basis: basis.to_owned(), ..Self::default() }
    }

    pub fn has_values(&self) -> bool {
        self.cpu_request.is_some() || self.memory_request.is_some()
    }

    fn largest(
        all: &[Observed<'_>],
        present: Option<ContainerResources>,
        source: impl Fn(&Observed<'_>) -> String,
    ) -> Self {
        let resources = present.unwrap_or_default();
        let cpus: Vec<_> = all.iter().map(|it| (cpu::request(it, &resources), it)).collect();
        let memories: Vec<_> = all.iter().map(|it| (memory::request(it, &resources), it)).collect();
        let by_cpu = cpus.iter().max_by_key(|(cpu, it)| (cpu.millicores, it.usage.samples));
        // No figure from the other pods is known to be enough for a leak or a sudden allocation.
        let by_memory =
            memories.iter().max_by_key(|(memory, it)| (memory.withheld, memory.mebibytes, it.usage.samples));
        let (Some((cpu, cpu_pod)), Some((memory, memory_pod))) = (by_cpu, by_memory) else {
            return Self::default();
        };

        let limit = memory.mebibytes.map(|request| limit::limit(request, all, present));
        let mut advice = Self {
            cpu_request: cpu.millicores.map(|request| format!("{request}m")),
            memory_request: memory.mebibytes.map(|request| format!("{request}Mi")),
            memory_limit: limit.as_ref().and_then(|(limit, _)| *limit).map(|limit| format!("{limit}Mi")),
            memory_is_lower_bound: memory.mebibytes.is_some()
                && memories.iter().any(|(it, _)| it.is_lower_bound),
            cpu_basis: format!("{}{}", cpu.basis, source(cpu_pod)),
            memory_basis: format!("{}{}", memory.basis, source(memory_pod)),
            cautions: Vec::new(),
            source: memory_pod.source(),
            is_withheld: memory.withheld,
            is_throttled: all.iter().any(|it| it.usage.cpu_at_limit),
        };
        advice.memory_basis.extend(limit.iter().flat_map(|(_, reason)| [". ", reason]));

        let of_pods = cpus
            .iter()
            .flat_map(|(it, _)| &it.cautions)
            .chain(memories.iter().flat_map(|(it, _)| &it.cautions));
        let of_whole = [
            cpu.millicores.and_then(|request| cpu::throttling_caution(request, cpu_pod, &resources)),
            memories.iter().find_map(|(_, it)| memory::growth_caution(it)).filter(|_| !memory.withheld),
            memory.mebibytes.and_then(|request| higher_peak(all, request)),
            advice.has_values().then(|| guaranteed_caution(&resources)).flatten(),
            (advice.has_values() && all.iter().any(|it| it.covered_seconds < DAY_SECONDS))
                .then(|| "Under a day of data: a daily peak may be missing.".to_owned()),
        ];
        for caution in of_pods.chain(of_whole.iter().flatten()) {
            if !advice.cautions.contains(caution) {
                advice.cautions.push(caution.clone());
            }
        }
        advice
    }
}

fn higher_peak(all: &[Observed<'_>], request_mebibytes: u64) -> Option<String> {
    let (peak, pod) = all.iter().filter_map(|it| Some((it.peak?.0, it.pod))).max()?;
    (peak.div_ceil(1 << 20) > request_mebibytes)
        .then(|| format!("Pod {pod} reached {}, with too few samples for advice.", Bytes(peak)))
}

fn guaranteed_caution(present: &ContainerResources) -> Option<String> {
    let ContainerResources { requests, limits, .. } = present;
    (requests == limits && limits.cpu.is_some() && limits.memory.is_some()).then(|| {
        "Its requests equal its limits. With a lower request, the pod is no longer Guaranteed.".to_owned()
    })
}
