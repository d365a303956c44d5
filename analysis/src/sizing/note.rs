//! What a reader must know beside the figures, and the sentences for it.

use std::fmt;
use std::time::Duration;

use podmonitor_recording::Nanocores;

use super::history::Uneven;
use super::manager::{Manager, Tool};
use super::reason::{Floor, Kept, NoFigure};
use super::setback::Setback;
use crate::cause::Cause;
use crate::kernel::Throttling;
use crate::readings::{Growth, Metric};
use crate::wording::{count, duration};

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    // Risks.
    Died(Box<Setback>),
    NoFigure(NoFigure),
    Killed,
    OutOfHeap,
    NearLimit,
    Rescued(u64),
    Throttled(Throttling),
    LowRequest(Metric),
    // What the figures alone do not show.
    Crashed,
    BelowPeak {
        above: usize,
        hours: usize,
    },
    Uneven(Uneven),
    Managed(Manager),
    // What holds the advice back.
    DiedWithLess(Cause),
    Floor(Floor),
    Vpa,
    Hpa(Metric),
    Guaranteed,
    Burstable,
    RequestIsLimit,
    LimitKept(Kept),
    LimitRange,
    Quota {
        name: String,
        metric: Metric,
        is_of_limits: bool,
        /// `None` if a container lacks the value that the quota counts.
        lacking: Option<u64>,
    },
    PodResources,
    PodLimitsOnly,
    TooFewRuns,
    TooShort(Duration),
    UnseenVersion,
    /// With the time that it lacks, or for a Job with none.
    NewVersion(Option<Duration>),
    NoData,
    AllZero,
    // Why no patch has it.
    Injected,
    Unnamed,
    Gone,
    Unsaved,
    // Cautions, which have no tag.
    LowerLimit,
    ProcessesUnknown,
    MayBeThrottled(Nanocores),
    KilledElsewhere(Cause),
    RoseBeforeKill(Growth),
    LimitNotSeen,
    UnexplainedEnd,
    Growing,
    UnderADay,
    SharedName,
}

impl Note {
    /// A word or two for a table's cell.
    pub fn tag(&self) -> Option<&'static str> {
        Some(match self {
            Self::NoFigure(NoFigure::Leak(_)) => "find the leak",
            Self::NoFigure(_) => "no figure",
            Self::Killed => "OOM killed",
            Self::OutOfHeap => "out of heap",
            Self::Crashed => "crashed",
            Self::NearLimit => "near its limit",
            Self::Rescued(_) => "rescued",
            Self::Throttled(_) => "throttled",
            Self::Died(_) => "died since a change",
            Self::LowRequest(_) => "low request",
            Self::BelowPeak { .. } => "below its peak",
            Self::Uneven(_) => "pods differ",
            Self::Managed(manager) => manager.tool.into(),
            Self::DiedWithLess(_) => "died with less",
            Self::Floor(Floor::CacheInUse(_)) => "cache in use",
            Self::Floor(Floor::Declared(_)) => "declared size",
            Self::Floor(Floor::UnknownSize) => "size unknown",
            Self::Vpa => "VPA",
            Self::Hpa(_) => "HPA",
            Self::Guaranteed => "Guaranteed",
            Self::Burstable => "Burstable",
            Self::RequestIsLimit => "request = limit",
            Self::LimitKept(Kept::SizesItself(_)) => "sizes itself",
            Self::LimitKept(_) => "limit kept",
            Self::LimitRange => "LimitRange",
            Self::Quota { .. } => "quota",
            Self::PodResources | Self::PodLimitsOnly => "pod resources",
            Self::TooFewRuns | Self::TooShort(_) | Self::UnseenVersion | Self::NewVersion(_) => "provisional",
            Self::NoData | Self::AllZero => "no data",
            Self::Injected => "injected",
            Self::Unnamed | Self::Unsaved => "no patch",
            Self::Gone => "gone",
            _ => return None,
        })
    }

    pub(super) fn bars_patch(&self) -> bool {
        matches!(
            self,
            Self::Injected
                | Self::Managed(Manager { tool: Tool::Operator, .. })
                | Self::Unnamed
                | Self::Gone
                | Self::Unsaved
        )
    }

    /// Whether its sentence holds only for the row that has it.
    pub fn is_of_one_row(&self) -> bool {
        matches!(
            self,
            Self::NoFigure(_)
                | Self::Throttled(_)
                | Self::LimitKept(_)
                | Self::Quota { .. }
                | Self::AllZero
                | Self::Rescued(_)
                | Self::Died(_)
                | Self::DiedWithLess(_)
                | Self::BelowPeak { .. }
                | Self::Uneven(_)
                | Self::Floor(_)
        )
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoFigure(reason) => return write!(f,
                "There is no figure for memory: {reason}. After a fix, use --since to leave out the days before it."
            ),
            Self::Died(setback) => return setback.fmt(f),
            Self::DiedWithLess(cause) => return write!(f, "It died ({cause}) after values were lowered, so those do not fall again."),
            Self::LowRequest(Metric::Cpu) => "It uses more CPU than it asks for, so it would slow down on a full node.",
            Self::LowRequest(Metric::Memory) => "Its memory request leaves too little room, so a full node may evict it.",
            Self::BelowPeak { above, hours } => return write!(f,
                "It was above the advised memory request in {above} of {}. A full node may evict one replica then.", count(*hours, "hour")
            ),
            Self::Uneven(Uneven { busiest, others }) => return write!(f,
                "Its busiest pod takes {} of CPU where others take {}. They share a template, so the request is for the busiest.",
                Nanocores(*busiest), Nanocores(*others)
            ),
            Self::Floor(floor) => return floor.fmt(f),
            Self::UnseenVersion => "Its present image, command and variables were not seen yet, so what would be lowered is left out of patches.",
            Self::NewVersion(lacking) => return write!(f,
                "Its present image, command and variables were seen for under {}, so not all that would be lowered is in patches.",
                lacking.map_or("three runs".to_owned(), duration)
            ),
            Self::Killed => "It was OOM killed at its limit, so the advice is only the least that it needs.",
            Self::Rescued(times) => return write!(f, "A pod's limit was raised {} to rescue it. Each new pod begins with too little again.", count(*times, "time")),
            Self::OutOfHeap => "It has run out of its own heap with these resources. `kubectl pm why` says what to set.",
            Self::Crashed => "It has crashed with these resources. If its heap was full, only its log shows that; see `kubectl pm why`.",
            Self::NearLimit => "Its peak is very close to its memory limit.",
            Self::Throttled(throttling) => return write!(f,
                "{}, so the demand is unknown. Raise the limit, or remove it.",
                throttling.describe().map_or("Its CPU is at its limit".to_owned(), |it| format!("It was {it}"))
            ),
            Self::Vpa => "A VerticalPodAutoscaler sets its resources, so they are left alone.",
            Self::Hpa(metric) => {
                return write!(f, "An HPA scales on its share of the {} request, so that request is left alone.", metric.name())
            }
            Self::Guaranteed => "The pod stays Guaranteed, and its CPU as it is: a lower limit could throttle it.",
            Self::Burstable => "A request stays below its limit, or the pod would become Guaranteed.",
            Self::RequestIsLimit => "Its memory request was set equal to its limit, so it falls only if that does.",
            Self::LimitKept(reason) => return write!(f, "Its memory limit is not lowered, because {reason}."),
            Self::LimitRange => "The namespace's LimitRange does not allow all of the advice.",
            Self::Quota { name, metric, is_of_limits, lacking } => {
                let list = if *is_of_limits { "limits" } else { "requests" };
                let resource = format!("{list}.{}", metric.resource());
                return match lacking.map(|lacking| metric.show(lacking)) {
                    Some(lacking) => write!(
                        f,
                        "A change is left out: the ResourceQuota {name} lacks {lacking} of {resource}, with room for \
                         rollouts and CronJobs. Raise the quota, or ask again once other changes have freed that much."
                    ),
                    None => write!(
                        f,
                        "Nothing changes, since the ResourceQuota {name} refuses a new pod without {resource}. Set that first."
                    ),
                };
            }
            Self::PodResources => "The pod's own spec.resources leave no room for all of the advice. Raise those first.",
            Self::PodLimitsOnly => {
                "The pod is Guaranteed by its own limits. Other requests for its containers would end that."
            }
            Self::TooFewRuns => "It has completed under three runs, so what would be lowered is left out of patches.",
            Self::TooShort(least) => {
                return write!(f, "It was seen for under {}, so what would be lowered is left out of patches.", duration(*least))
            }
            Self::NoData => "Too little of it was seen for any advice.",
            Self::AllZero => return write!(f, "There is no advice: {}.", NoFigure::AllZero),
            Self::Injected => "It is not in the workload's template, so no patch has it. Change it where it is injected.",
            Self::Managed(manager) => return manager.fmt(f),
            Self::Unnamed => "Its pods have generated names, so no patch is made. Change the values in what makes them.",
            Self::Gone => "The workload no longer exists, so its present values are unknown.",
            Self::Unsaved => "What its template says now is unknown, so no patch is made. Add the saved workload with --from.",
            Self::LowerLimit => {
                "A lower limit kills a program with a cache that fills later, and a release that needs more. Readings \
                 show neither, so try it on one pod first."
            }
            Self::ProcessesUnknown => {
                "Its processes are unknown, so it may be a JVM, Node or a cache, which a lower limit would kill. The \
                 node agent tells, unless agent.processes is false."
            }
            Self::MayBeThrottled(limit) => return write!(f,
                "Samples do not show throttling. If it works in bursts, its limit of {limit} may be holding it back."
            ),
            Self::KilledElsewhere(cause) => return write!(f,
                "It was OOM killed ({cause}), but not known to be at its own limit, so that is no reason to raise it."
            ),
            Self::RoseBeforeKill(rise) => {
                return write!(f, "Before the kill its memory rose {rise}. If it never levels off, no limit is enough.")
            }
            Self::LimitNotSeen => {
                "No sample shows that it reached its limit. If the node ran out, a higher limit does not help."
            }
            Self::UnexplainedEnd => "It ended for an unknown reason. If that was memory, it needs more.",
            Self::Growing => "Its memory was still growing when it was last seen. It may need more.",
            Self::UnderADay => "Under a day of data: a daily peak may be missing.",
            Self::SharedName => "Several workloads have a container of this name. The key workloads has advice for each.",
        })
    }
}
