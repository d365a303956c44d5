//! The sentences on how each figure of the advice was reached, and the advice as JSON.

use podmonitor_recording::event::Role;
use podmonitor_recording::program::Runtime;
use podmonitor_recording::{Bytes, Nanocores};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::advice::{Advice, Risk};
use super::container::unless_small;
use super::history::{FEWEST_SAMPLES, History};
use super::memory::{Base, KILL_MARGIN_PERCENT, LEAST, is_lower_bound};
use super::note::{NoFigure, Note};
use crate::readings::{Metric, Source, Values};
use crate::wording::{count, seconds};

const UNMARKED: &str =
    ". This kernel has no high-water mark, so a spike between two readings is not in the peak";

impl Advice {
    /// Words that follow "the request is", or the reason for which there is no figure.
    pub fn cpu_basis(&self) -> String {
        let (needed, bound) = match self.need.cpu {
            Ok(figure) => figure,
            Err(reason) => return self.lack(reason),
        };
        let History { seen, cpu, .. } = &self.container.history;
        let percentile = self.policy.cpu_percentile;
        let how = match bound {
            Some(bound) => format!("{bound}; p{percentile} is {}", Nanocores(cpu.level.unwrap_or(0))),
            None => format!("p{percentile} of the 15 s means of {}, rounded up", seconds(seen.seconds)),
        };
        self.against_need(Metric::Cpu, needed, how)
    }

    /// The same for memory, with a sentence on the limit.
    pub fn memory_basis(&self) -> String {
        let (needed, base) = match self.need.memory {
            Ok(figure) => figure,
            Err(reason) => return self.lack(reason),
        };
        let History { seen, memory, .. } = &self.container.history;
        let times = |percent: u16| format!("× {}.{:02}", 1 + percent / 100, percent % 100);
        let rule = match base {
            Base::Peak(peak) => {
                let pod = memory.pod.as_ref().map(|pod| format!(" (pod {pod})")).unwrap_or_default();
                let source = if seen.source == Source::Kernel { ", from kernel readings" } else { "" };
                format!("the peak of {peak} {}{source}{pod}", times(self.policy.memory_margin_percent))
            }
            Base::Declared(it) => {
                format!("the {} that {} declares, with the program's overhead", it.size, it.pool.0)
            }
            Base::Kill { limit, is_reported } => {
                let probable = if is_reported { "" } else { "probable " };
                format!("the limit of {limit} at the {probable}OOM kill {}", times(KILL_MARGIN_PERCENT))
            }
        };
        let rule =
            if needed == LEAST { format!("the least that is advised; {rule} is no more") } else { rule };
        let how = if is_lower_bound(&self.container) { format!("a lower bound: {rule}") } else { rule };
        format!("{}. {}", self.against_need(Metric::Memory, needed, how), self.limit_basis())
    }

    /// The notes that the two bases do not already give.
    pub fn remarks(&self) -> Vec<String> {
        let is_in_basis =
            |it: &&Note| matches!(it, Note::NoFigure(_) | Note::LimitKept(_) | Note::NoData | Note::AllZero);
        self.notes.iter().filter(|note| !is_in_basis(note)).map(Note::to_string).collect()
    }

    fn limit_basis(&self) -> String {
        let because = self.need.kept.map(|reason| format!(", because {reason}")).unwrap_or_default();
        let unmarked = if self.container.history.memory.mark.is_none() { UNMARKED } else { "" };
        match [self.container.present, self.values].map(|it| it.memory.limit.map(Bytes)) {
            [_, None] => format!("It has no known limit, and none is advised{because}"),
            [Some(old), Some(new)] if new == old => format!("The limit stays at {old}{because}"),
            [Some(old), Some(new)] if new > old => format!("The limit rises from {old} to {new}"),
            _ if self.values.memory.is_equal() && self.need.kept.is_none() => {
                format!("The limit equals the request{unmarked}")
            }
            [_, Some(new)] => format!("The limit is {new} and no less{because}{unmarked}"),
        }
    }

    /// `how` says how the need was reached, which the rules may not have let it have.
    fn against_need(&self, metric: Metric, needed: u64, how: String) -> String {
        let present = self.container.present[metric].request;
        let what = match self.values[metric].request {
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
        let seen = self.container.history.seen;
        let time = seconds(seen.seconds);
        let samples = count(seen.samples, "sample");
        match seen.source {
            _ if reason != NoFigure::TooLittle => reason.to_string(),
            _ if seen.is_enough() || seen.span.is_none() => "it was not measured".to_owned(),
            Source::Metrics => format!("{samples}, and advice needs {FEWEST_SAMPLES}"),
            Source::Kernel => {
                format!("it was seen for {time}, and advice needs a minute, or a run that completed")
            }
        }
    }
}

impl Serialize for Advice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in ["cpu_request", "memory_request", "memory_limit"].iter().zip(self.quantities()) {
            map.serialize_entry(key, &value)?;
        }
        let is_lower_bound = self.need.memory.is_ok() && is_lower_bound(&self.container);
        map.serialize_entry("memory_is_lower_bound", &is_lower_bound)?;
        map.serialize_entry("cpu_basis", &self.cpu_basis())?;
        map.serialize_entry("memory_basis", &self.memory_basis())?;
        map.serialize_entry("cautions", &self.remarks())?;
        map.serialize_entry("source", &self.container.history.seen.source)?;
        map.end()
    }
}

/// Each with what it was made from.
pub fn as_rows<S: Serializer>(all: &[Advice], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Row<'a> {
        container: &'a str,
        role: Option<Role>,
        #[serde(skip_serializing_if = "Option::is_none")]
        runtime: Option<Runtime>,
        seconds_seen: u64,
        runs: u64,
        peak_bytes: Option<Bytes>,
        current: Values,
        provisional: bool,
        risk: Option<Risk>,
        advice: &'a Advice,
    }
    serializer.collect_seq(all.iter().map(|advice @ Advice { container, .. }| Row {
        container: &container.name,
        role: container.role,
        runtime: container.history.program.as_ref().map(|it| it.runtime),
        seconds_seen: container.history.seen.seconds,
        runs: container.history.seen.completed_runs,
        peak_bytes: container.history.memory.peak,
        current: container.present,
        provisional: advice.values != advice.safe,
        risk: advice.risk,
        advice,
    }))
}
