//! Why a row is as it is.

use std::time::Duration;

use crate::metric::Metric;
use crate::wording::duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// With the reason for which there is no figure.
    NoFigure(String),
    Killed,
    NearLimit,
    Throttled,
    Vpa,
    Hpa(Metric),
    SizesItself(String),
    Guaranteed,
    LimitRange,
    PodResources,
    PodLimitsOnly,
    Injected,
    /// With its kind.
    OtherKind(String),
    Unnamed,
    Gone,
    /// The limit stays above the request, for this reason.
    LimitKept(String),
    TooFewRuns,
    TooShort(Duration),
    NoData,
}

impl Note {
    /// A word or two for a table's cell.
    pub fn tag(&self) -> &'static str {
        match self {
            Self::NoFigure(reason) if reason.starts_with("find the leak") => "find the leak",
            Self::NoFigure(_) => "no figure",
            Self::Killed => "OOM killed",
            Self::NearLimit => "near its limit",
            Self::Throttled => "throttled",
            Self::Vpa => "VPA",
            Self::Hpa(_) => "HPA",
            Self::SizesItself(_) => "sizes itself",
            Self::Guaranteed => "Guaranteed",
            Self::LimitRange => "LimitRange",
            Self::PodResources | Self::PodLimitsOnly => "pod resources",
            Self::Injected => "injected",
            Self::OtherKind(_) | Self::Unnamed => "no patch",
            Self::Gone => "gone",
            Self::LimitKept(_) => "limit kept",
            Self::TooFewRuns | Self::TooShort(_) => "provisional",
            Self::NoData => "no data",
        }
    }

    pub fn sentence(&self) -> String {
        let text = match self {
            Self::NoFigure(reason) => {
                return format!(
                    "There is no figure for memory: {reason}. After a fix, use --since to leave out the days before it."
                );
            }
            Self::Killed => "It was OOM killed at its limit, so the advice is only the least that it needs.",
            Self::NearLimit => "Its peak is very close to its memory limit.",
            Self::Throttled => {
                "Its CPU limit holds it back, so its demand is unknown. Raise or remove that limit."
            }
            Self::Vpa => "A VerticalPodAutoscaler sets its resources, so they are left alone.",
            Self::Hpa(metric) => {
                return format!(
                    "An HPA scales on its share of the {} request, so that request is left alone.",
                    metric.name()
                );
            }
            Self::SizesItself(by) => {
                return format!(
                    "It sizes its memory by {by}, so its memory limit is never lowered. Its peak may follow that setting \
                     more than its need: change the two together."
                );
            }
            Self::Guaranteed => {
                "The pod stays Guaranteed. Its CPU is not lowered, since a lower limit could throttle it."
            }
            Self::LimitRange => "The namespace's LimitRange does not allow all of the advice.",
            Self::PodResources => {
                "The pod's own spec.resources leave no room for all of the advice. Raise those first."
            }
            Self::PodLimitsOnly => {
                "The pod is Guaranteed by its own limits. A container's request would end that, so none is set."
            }
            Self::Injected => {
                "It is not in the workload's template, so no patch has it. Change it where it is injected."
            }
            Self::OtherKind(kind) => {
                return format!("No patch is made for a {kind}. Change the values in its spec.");
            }
            Self::Unnamed => {
                "Its pods have generated names, so no patch is made. Change the values in what makes them."
            }
            Self::Gone => "The workload no longer exists, so its present values are unknown.",
            Self::LimitKept(reason) => return format!("{reason}."),
            Self::TooFewRuns => {
                "It has completed under three runs, so what would be lowered is left out of patches."
            }
            Self::TooShort(least) => {
                return format!(
                    "It was seen for under {}, so what would be lowered is left out of patches.",
                    duration(*least)
                );
            }
            Self::NoData => "It has been seen for under a minute, and no run of it was seen to complete.",
        };
        text.to_owned()
    }
}
