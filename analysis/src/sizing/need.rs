//! What a container's history asks for, and why, before any rule about its workload.

use podmonitor_recording::Bytes;

use super::history::Doubt;
use super::values::Pair;
use crate::readings::metric::Metric;

/// In nanocores and bytes.
#[derive(Clone, Debug)]
pub struct Need {
    pub cpu: Result<(u64, CpuReason), NoFigure>,
    pub memory: Result<(u64, MemoryReason), NoFigure>,
    /// Without a figure for memory it is the present one.
    pub limit: (Option<u64>, LimitReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuReason {
    Percentile,
    Least,
    /// No request may pass it.
    Limit,
    /// The request stays, since the demand is unknown.
    Throttled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryReason {
    Peak(Bytes),
    Kill { limit: Bytes, is_reported: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LimitReason {
    /// It follows the memory that is needed, up or down.
    Need,
    /// Page cache may hide a spike below this high-water mark.
    Mark(Bytes),
    Stays(Keep),
}

/// Why a memory limit does not fall, and none is set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    NotAsked,
    Doubt(Doubt),
    Growing,
    Killed,
    /// By this flag or variable.
    SizesItself(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoFigure {
    /// A newer pod of its workload does not have it.
    Gone,
    TooLittle,
    /// As in a sandbox, whose containers' cgroups are empty.
    AllZero,
    Leak {
        is_of_files: bool,
        per_hour: Option<Bytes>,
        limit: Option<Bytes>,
    },
    /// These three are of an OOM kill that says nothing of how much it needed.
    KilledUnsampled,
    KilledFarBelowLimit,
    KilledSuddenly,
}

impl Need {
    /// Where it has no figure, the present value stands.
    pub fn pair(&self, metric: Metric, present: Pair) -> Pair {
        let (request, limit) = match metric {
            Metric::Cpu => (self.cpu.ok().map(|(request, _)| request), present.limit),
            Metric::Memory => (self.memory.ok().map(|(request, _)| request), self.limit.0),
        };
        Pair { request: request.or(present.request), limit }
    }
}
