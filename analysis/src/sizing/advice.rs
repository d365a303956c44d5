//! The advice for one container: its values, the reasons for them, and how urgent they are.

use podmonitor_recording::Nanocores;
use serde::Serialize;

use super::history::{Doubt, History, Kill};
use super::memory::is_lower_bound;
use super::need::{Keep, LimitReason, Need, NoFigure};
use super::note::Note;
use super::policy::Policy;
use super::values::{METRICS, Values, limit_unless_small, unless_small};
use super::workload::{Container, Workload};
use crate::cause::Cause;
use crate::readings::metric::Metric;
use crate::readings::source::Source;

const DAY_SECONDS: u64 = 86_400;

#[derive(Clone, Debug)]
pub struct Advice {
    /// Where there is no figure, the present value stands.
    pub values: Values,
    pub notes: Vec<Note>,
    pub history: History,
    pub(super) risk: Option<Risk>,
    pub(super) need: Need,
    pub(super) present: Values,
    pub(super) policy: Policy,
}

/// The worst last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    LowRequest,
    Throttled,
    NearLimit,
    Killed,
    Leak,
}

impl Advice {
    /// `rules` are the notes on what held it back from its need.
    pub(super) fn new(
        workload: &Workload,
        container: &Container,
        policy: Policy,
        need: Need,
        values: Values,
        rules: Vec<Note>,
    ) -> Self {
        let cpu_limit = workload.cpu_limit(container);
        let risks = risks(workload, container, &need, cpu_limit);
        let mut advice = Self {
            values,
            notes: Vec::new(),
            history: container.history.clone(),
            risk: risks.iter().map(|(risk, _)| *risk).max(),
            need,
            present: container.present,
            policy,
        };
        let of_risks = risks.into_iter().filter_map(|(_, note)| note);
        let remarks = [advice.on_limit(), advice.on_data(), advice.on_bursts(cpu_limit)];
        for note in of_risks.chain(rules).chain(remarks.into_iter().flatten()).chain(advice.cautions()) {
            if !advice.notes.contains(&note) {
                advice.notes.push(note);
            }
        }
        advice
    }

    /// For a container that a newer pod does not have.
    pub(crate) fn gone() -> Self {
        let limit = (None, LimitReason::Stays(Keep::NotAsked));
        let need = Need { cpu: Err(NoFigure::Gone), memory: Err(NoFigure::Gone), limit };
        Self::new(
            &Workload::default(),
            &Container::default(),
            Policy::default(),
            need,
            Values::default(),
            Vec::new(),
        )
    }

    /// The CPU request, the memory request and the memory limit, where it has a figure.
    pub fn quantities(&self) -> [Option<String>; 3] {
        let [cpu, memory, limit, _] = self.values.quantities();
        let has_memory = self.need.memory.is_ok();
        [cpu.filter(|_| self.need.cpu.is_ok()), memory.filter(|_| has_memory), limit.filter(|_| has_memory)]
    }

    pub fn has_values(&self) -> bool {
        self.need.cpu.is_ok() || self.need.memory.is_ok()
    }

    /// Whether its memory limit falls, or is its first.
    pub fn lowers_limit(&self) -> bool {
        let [old, new] = [self.present, self.values].map(|it| it.limits.memory);
        new.is_some_and(|new| old.is_none_or(|old| new < old))
    }

    fn on_limit(&self) -> Option<Note> {
        self.need.memory.ok().filter(|_| self.policy.lowers_limits)?;
        match &self.need.limit {
            _ if self.lowers_limit() => Some(Note::LowerLimit),
            (_, LimitReason::Need) => None,
            (_, reason) => {
                (self.values.limits == self.present.limits).then(|| Note::LimitKept(reason.clone()))
            }
        }
    }

    fn on_data(&self) -> Option<Note> {
        match self.need.memory {
            Err(NoFigure::AllZero) => Some(Note::AllZero),
            Err(NoFigure::TooLittle) if !self.has_values() => Some(Note::NoData),
            _ => None,
        }
    }

    /// A program that works in bursts can be throttled in each of them while its mean stays far below its limit.
    fn on_bursts(&self, cpu_limit: Option<Nanocores>) -> Option<Note> {
        let lowered = self.values.requests.cpu.filter(|new| Some(*new) < self.present.requests.cpu)?;
        let is_unseen = self.history.seen.source == Source::Metrics && self.history.cpu.throttling.is_none();
        cpu_limit.filter(|limit| is_unseen && lowered.0 >= limit.0 / 5).map(Note::MayBeThrottled)
    }

    /// What could make the figures too low.
    fn cautions(&self) -> Vec<Note> {
        let memory = &self.history.memory;
        let is_own = |kill: &&Kill| kill.evidence.limit_hit.is_some();
        let has_reached_it = |Kill { evidence, .. }: &Kill| {
            let is_near = evidence
                .limit_hit
                .zip(evidence.peak)
                .is_some_and(|(limit, peak)| peak.0 >= limit.0 / 100 * 85);
            evidence.is_limit_known || is_near
        };
        let is_elsewhere = |kill: &&Kill| {
            !is_own(kill) && (self.present.limits.memory.is_some() || kill.cause == Cause::PodLimit)
        };
        let mut own = memory.kills.iter().filter(is_own).peekable();
        let on_memory = [
            memory.kills.iter().find(is_elsewhere).map(|kill| Note::KilledElsewhere(kill.cause)),
            memory.kills.iter().rev().find_map(|kill| kill.evidence.rise).map(Note::RoseBeforeKill),
            (own.peek().is_some() && !own.any(has_reached_it)).then_some(Note::LimitNotSeen),
            (memory.doubt == Some(Doubt::UnexplainedEnd)).then_some(Note::UnexplainedEnd),
            memory.is_growing.then_some(Note::Growing),
        ];
        let is_short = self.has_values() && self.history.seen.seconds < DAY_SECONDS;
        let on_memory = on_memory.into_iter().flatten().filter(|_| self.need.memory.is_ok());
        on_memory.chain(is_short.then_some(Note::UnderADay)).collect()
    }
}

/// By what it needs, whether or not the rules let it have that.
fn risks(
    workload: &Workload,
    container: &Container,
    need: &Need,
    cpu_limit: Option<Nanocores>,
) -> Vec<(Risk, Option<Note>)> {
    let rises = |present: Option<u64>, wanted| unless_small(present, wanted) > present;
    let limit = container.present.limits.get(Metric::Memory);
    let of_memory = match need.memory {
        Err(NoFigure::Gone | NoFigure::TooLittle | NoFigure::AllZero) => None,
        Err(leak @ NoFigure::Leak { .. }) => Some((Risk::Leak, Note::NoFigure(leak))),
        Err(kill) => Some((Risk::Killed, Note::NoFigure(kill))),
        Ok(_) if limit.is_none() || limit_unless_small(limit, need.limit.0) <= limit => None,
        Ok(_) if is_lower_bound(&container.history.memory, container.present.limits.memory) => {
            Some((Risk::Killed, Note::Killed))
        }
        Ok(_) => Some((Risk::NearLimit, Note::NearLimit)),
    };
    let throttled =
        cpu_limit.and(container.history.cpu.throttling).map(|it| (Risk::Throttled, Note::Throttled(it)));
    let is_low = |metric: &Metric| {
        let present = container.present.get(*metric);
        rises(present.request, need.pair(*metric, present).request)
    };
    let is_low = METRICS.iter().any(is_low) && !workload.constraints.is_under_vpa;
    let with_notes = of_memory.into_iter().chain(throttled).map(|(risk, note)| (risk, Some(note)));
    with_notes.chain(is_low.then_some((Risk::LowRequest, None))).collect()
}
