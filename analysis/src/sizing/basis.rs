//! The sentences on how each figure of the advice was reached.

use podmonitor_recording::{Bytes, Nanocores};

use super::advice::Advice;
use super::container::unless_small;
use super::history::{FEWEST_SAMPLES, History};
use super::memory::{
    Base, KILL_MARGIN_PERCENT, LEAST, RESCUE_MARGIN_PERCENT, is_lower_bound, peak_margin_percent, with_margin,
};
use super::note::Note;
use super::reason::NoFigure;
use super::request::{USUAL_MARGIN_PERCENT, USUAL_PERCENTILE};
use crate::readings::{Metric, Source};
use crate::wording::{count, seconds};

const UNMARKED: &str =
    ". This kernel has no high-water mark, so a spike between two readings is not in the peak";

fn times(percent: u16) -> String {
    format!("× {}.{:02}", 1 + percent / 100, percent % 100)
}

impl Advice {
    /// Words that follow "the request is", or the reason for which there is no figure.
    pub fn cpu_basis(&self) -> String {
        let (needed, bound) = match self.need.cpu {
            Ok(figure) => figure,
            Err(reason) => return self.lack(reason),
        };
        let seen = self.container.history.seen;
        let percentile = self.policy.cpu_percentile;
        let how = match bound {
            Some(bound) => {
                format!("{bound}; p{percentile} is {}", Nanocores(self.need.cpu_level.unwrap_or(0)))
            }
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
        let pod = memory.pod.as_ref().map(|pod| format!(" (pod {pod})")).unwrap_or_default();
        let source = if seen.source == Source::Kernel { ", from kernel readings" } else { "" };
        let rule = match base {
            Base::Peak(peak) => {
                format!("the peak of {peak} {}{source}{pod}", times(peak_margin_percent(self.policy)))
            }
            Base::Usual(usual) => {
                let margin = times(USUAL_MARGIN_PERCENT);
                format!("the p{USUAL_PERCENTILE} of its hourly peaks, {usual}, {margin}{source}{pod}")
            }
            Base::Rescue(limit) => {
                format!("the limit of {limit} that it was rescued from {}", times(RESCUE_MARGIN_PERCENT))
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
        let is_in_basis = |it: &&Note| {
            matches!(
                it,
                Note::NoFigure(_) | Note::LowRequest(_) | Note::LimitKept(_) | Note::NoData | Note::AllZero
            )
        };
        self.notes.iter().filter(|note| !is_in_basis(note)).map(Note::to_string).collect()
    }

    fn limit_basis(&self) -> String {
        let because = self.need.kept.map(|reason| format!(", because {reason}")).unwrap_or_default();
        let unmarked = if self.container.history.memory.mark.is_none() { UNMARKED } else { "" };
        let (peak, margin) =
            (self.container.history.memory.peak.unwrap_or_default(), self.need.limit_margin_percent);
        let by_margin = with_margin(peak, margin);
        let how = format!("the peak of {peak} {}", times(margin));
        match [self.container.present, self.values].map(|it| it.memory.limit.map(Bytes)) {
            [_, None] => format!("It has no known limit, and none is advised{because}"),
            [Some(old), Some(new)] if new == old => format!("The limit stays at {old}{because}"),
            [Some(old), Some(new)] if new > old && new.0 == by_margin => {
                format!("The limit rises from {old} to {new}, {how}")
            }
            [Some(old), Some(new)] if new > old => format!("The limit rises from {old} to {new}"),
            [_, Some(new)] if new.0 == by_margin => format!("The limit of {new} is {how}{unmarked}"),
            [_, Some(new)] => format!("The limit is {new} and no less{because}{unmarked}"),
        }
    }

    /// `how` says how the need was reached, which the rules may not have let it have.
    fn against_need(&self, metric: Metric, needed: u64, how: String) -> String {
        let present = self.container.present[metric].request;
        let what = match self.values[metric].request {
            Some(advised) if advised == needed => return how,
            None => "no request is set",
            advised
                if advised > present && self.go_back_to().is_some_and(|it| it[metric].request == advised) =>
            {
                "what it had before it died"
            }
            advised if metric == Metric::Memory && advised != present && self.values.memory.is_equal() => {
                "its limit"
            }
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
