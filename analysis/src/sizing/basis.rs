//! The sentences on how each figure of the advice was reached, and the advice as JSON.

use std::time::Duration;

use podmonitor_recording::Nanocores;
use serde::{Serialize, Serializer};

use super::advice::Advice;
use super::history::FEWEST_SAMPLES;
use super::memory::{KILL_MARGIN_PERCENT, LEAST, is_lower_bound};
use super::need::{CpuReason, LimitReason, MemoryReason, NoFigure};
use super::note::Note;
use super::values::unless_small;
use crate::readings::metric::Metric;
use crate::readings::source::Source;
use crate::wording::{count, duration};

impl Advice {
    /// Words that follow "the request is", or the reason for which there is no figure.
    pub fn cpu_basis(&self) -> String {
        let (needed, reason) = match self.need.cpu {
            Ok(figure) => figure,
            Err(reason) => return self.lack(reason),
        };
        let percentile = self.policy.cpu_percentile;
        let fact = format!("p{percentile} is {}", Nanocores(self.history.cpu.level.unwrap_or(0)));
        let how = match reason {
            CpuReason::Percentile => {
                format!("p{percentile} of the 15 s means of {}, rounded up", self.time_seen())
            }
            CpuReason::Least => format!("the least that is advised; {fact}"),
            CpuReason::Limit => format!("its limit, which no request may pass; {fact}"),
            CpuReason::Throttled => format!("its present request, as it was throttled; {fact}"),
        };
        self.against_need(Metric::Cpu, needed, how)
    }

    /// The same for memory, with a sentence on the limit.
    pub fn memory_basis(&self) -> String {
        let (needed, reason) = match self.need.memory {
            Ok(figure) => figure,
            Err(reason) => return self.lack(reason),
        };
        let times = |percent: u16| format!("× {}.{:02}", 1 + percent / 100, percent % 100);
        let rule = match reason {
            MemoryReason::Peak(peak) => {
                let pod =
                    self.history.memory.pod.as_ref().map(|pod| format!(" (pod {pod})")).unwrap_or_default();
                let source =
                    if self.history.seen.source == Source::Kernel { ", from kernel readings" } else { "" };
                format!("the peak of {peak} {}{source}{pod}", times(self.policy.memory_margin_percent))
            }
            MemoryReason::Kill { limit, is_reported } => {
                let probable = if is_reported { "" } else { "probable " };
                format!("the limit of {limit} at the {probable}OOM kill {}", times(KILL_MARGIN_PERCENT))
            }
        };
        let rule =
            if needed == LEAST { format!("the least that is advised; {rule} is no more") } else { rule };
        let bound = if self.is_lower_bound() { "a lower bound: " } else { "" };
        format!(
            "{}. {}",
            self.against_need(Metric::Memory, needed, format!("{bound}{rule}")),
            self.limit_basis()
        )
    }

    /// The notes that the two bases do not already give.
    pub fn remarks(&self) -> Vec<String> {
        let is_in_basis = |note: &&Note| {
            matches!(note, Note::NoFigure(_) | Note::LimitKept(_) | Note::NoData | Note::AllZero)
        };
        self.notes.iter().filter(|note| !is_in_basis(note)).map(Note::to_string).collect()
    }

    fn limit_basis(&self) -> String {
        let reason = &self.need.limit.1;
        let because =
            if *reason == LimitReason::Need { String::new() } else { format!(", because {reason}") };
        let unmarked = match self.history.memory.mark {
            None => {
                ". This kernel has no high-water mark, so a spike between two readings is not in the peak"
            }
            Some(_) => "",
        };
        match (self.present.limits.memory, self.values.limits.memory) {
            (_, None) => format!("It has no known limit, and none is advised{because}"),
            (Some(old), Some(new)) if new == old => format!("The limit stays at {old}{because}"),
            (Some(old), Some(new)) if new > old => format!("The limit rises from {old} to {new}"),
            (_, Some(new)) if Some(new) == self.values.requests.memory && because.is_empty() => {
                format!("The limit equals the request{unmarked}")
            }
            (_, Some(new)) => format!("The limit is {new} and no less{because}{unmarked}"),
        }
    }

    /// `how` says how the need was reached, which the rules may not have let it have.
    fn against_need(&self, metric: Metric, needed: u64, how: String) -> String {
        let present = self.present.requests.get(metric);
        let what = match self.values.requests.get(metric) {
            Some(advised) if advised == needed => return how,
            None => "no request is set",
            advised if advised != present => "the nearest that is allowed",
            _ if unless_small(present, Some(needed)) == present => {
                "its present request, as a change under 10% is none"
            }
            _ => "its present request",
        };
        format!("{what}. It needs {}, which is {how}", metric.show(needed))
    }

    fn lack(&self, reason: NoFigure) -> String {
        let seen = self.history.seen;
        match (reason, seen.source) {
            (NoFigure::TooLittle, _) if seen.is_enough() || seen.span.is_none() => {
                "it was not measured".to_owned()
            }
            (NoFigure::TooLittle, Source::Metrics) => {
                format!("{}, and advice needs {FEWEST_SAMPLES}", count(seen.samples, "sample"))
            }
            (NoFigure::TooLittle, Source::Kernel) => {
                format!(
                    "it was seen for {}, and advice needs a minute, or a run that completed",
                    self.time_seen()
                )
            }
            _ => reason.to_string(),
        }
    }

    fn time_seen(&self) -> String {
        duration(Duration::from_secs(self.history.seen.seconds))
    }

    fn is_lower_bound(&self) -> bool {
        self.need.memory.is_ok() && is_lower_bound(&self.history.memory, self.present.limits.memory)
    }
}

impl Serialize for Advice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys {
            cpu_request: Option<String>,
            memory_request: Option<String>,
            memory_limit: Option<String>,
            memory_is_lower_bound: bool,
            cpu_basis: String,
            memory_basis: String,
            cautions: Vec<String>,
            source: Source,
        }
        let [cpu_request, memory_request, memory_limit] = self.quantities();
        let keys = Keys {
            cpu_request,
            memory_request,
            memory_limit,
            memory_is_lower_bound: self.is_lower_bound(),
            cpu_basis: self.cpu_basis(),
            memory_basis: self.memory_basis(),
            cautions: self.remarks(),
            source: self.history.seen.source,
        };
        keys.serialize(serializer)
    }
}
