//! The advice for one container: its values, the reasons for them, and how urgent they are.

use podmonitor_recording::Nanocores;
use serde::Serialize;

use super::container::{limit_unless_small, unless_small};
use super::history::{Doubt, Kill};
use super::note::{Kept, NoFigure, Note};
use super::workload::{Container, Policy, Workload};
use super::{cpu, limit, memory};
use crate::cause::{Cause, MemoryKill};
use crate::readings::{Metric, Pair, Source, Values};

const DAY_SECONDS: u64 = 86_400;

/// The default is for a container that a newer pod does not have.
#[derive(Clone, Debug, Default)]
pub struct Advice {
    pub container: Container,
    /// Where there is no figure, the present value stands.
    pub values: Values,
    /// Without what would be lowered, if that waits for more history.
    pub safe: Values,
    pub notes: Vec<Note>,
    pub risk: Option<Risk>,
    pub(super) need: Need,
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

/// What a container's history asks for, and why, before any rule about its workload.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// Where there is no figure, the present value stands.
    pub values: Values,
    pub cpu: Result<(u64, Option<cpu::Bound>), NoFigure>,
    pub memory: Result<(u64, memory::Base), NoFigure>,
    pub kept: Option<Kept>,
}

impl Default for Need {
    fn default() -> Self {
        Self { values: Values::default(), cpu: Err(NoFigure::Gone), memory: Err(NoFigure::Gone), kept: None }
    }
}

impl Need {
    pub fn new(workload: &Workload, container: &Container, policy: Policy) -> Self {
        let mut need = Self {
            values: container.present,
            cpu: cpu::request(container, workload.cpu_limit(container)),
            memory: memory::request(container, policy),
            kept: None,
        };
        if let Ok((request, _)) = need.cpu {
            need.values.cpu.request = Some(request);
        }
        if let Ok((request, _)) = need.memory {
            need.values.memory.request = Some(request);
            (need.values.memory.limit, need.kept) = limit::limit(container, request, policy);
        }
        need
    }
}

impl Advice {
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
        let [old, new] = [self.container.present, self.values].map(|it| it.memory.limit);
        new.is_some_and(|new| old.is_none_or(|old| new < old))
    }

    /// All that its template should say now, changed or not. A default that does not change stays a default.
    pub fn patch(&self) -> Option<Values> {
        let Container { declared, present, .. } = self.container;
        let pair = |metric: Metric| {
            let [declared, old, new] = [declared, present, self.safe].map(|it| it[metric]);
            Pair {
                // A request that is not written would follow a new limit.
                request: if new == old { declared.request } else { new.request },
                limit: if new.limit == old.limit { declared.limit } else { new.limit },
            }
        };
        (!self.notes.iter().any(Note::bars_patch)).then(|| Values::from_fn(pair))
    }

    /// What its pods get from that patch.
    pub(super) fn patched(&self) -> Values {
        self.patch().map_or(self.container.present, |_| self.safe)
    }

    /// Adds the risk, and all notes but those of the rules.
    pub(super) fn assess(mut self, workload: &Workload) -> Self {
        let Container { present, history, is_injected, .. } = &self.container;
        let cpu_limit = workload.cpu_limit(&self.container);
        let throttled =
            cpu_limit.and(history.cpu.throttling).map(|it| (Risk::Throttled, Note::Throttled(it)));
        let (risks, warnings): (Vec<_>, Vec<_>) = self.memory_risk().into_iter().chain(throttled).unzip();
        let is_too_low = |it: Metric| {
            unless_small(present[it].request, self.need.values[it].request) > present[it].request
        };
        let is_low = Metric::ALL.into_iter().any(is_too_low) && !workload.constraints.is_under_vpa;
        self.risk = risks.into_iter().max().or(is_low.then_some(Risk::LowRequest));

        let unpatchable = is_injected.then_some(Note::Injected).or(workload.constraints.unpatchable.clone());
        let unknown = (self.lowers_limit() && history.program.is_none()).then_some(Note::ProcessesUnknown);
        let remarks = [unpatchable, self.on_limit(), unknown, self.on_data(), self.on_bursts(cpu_limit)];
        let remarks = remarks.into_iter().flatten().chain(self.cautions());
        for note in std::mem::replace(&mut self.notes, warnings).into_iter().chain(remarks) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self
    }

    /// By what it needs, whether or not the rules let it have that.
    fn memory_risk(&self) -> Option<(Risk, Note)> {
        let limit = self.container.present.memory.limit;
        let is_enough = limit.is_none() || limit_unless_small(limit, self.need.values.memory.limit) <= limit;
        match self.need.memory {
            Err(NoFigure::Gone | NoFigure::TooLittle | NoFigure::AllZero) => None,
            Err(leak @ NoFigure::Leak(_)) => Some((Risk::Leak, Note::NoFigure(leak))),
            Err(kill) => Some((Risk::Killed, Note::NoFigure(kill))),
            Ok(_) if is_enough => None,
            Ok(_) if memory::is_lower_bound(&self.container) => Some((Risk::Killed, Note::Killed)),
            Ok(_) => Some((Risk::NearLimit, Note::NearLimit)),
        }
    }

    fn on_limit(&self) -> Option<Note> {
        let stays = self.values.memory.limit == self.container.present.memory.limit;
        let kept = self.need.kept.filter(|_| stays).map(Note::LimitKept);
        let note = if self.lowers_limit() { Some(Note::LowerLimit) } else { kept };
        note.filter(|_| self.need.memory.is_ok() && self.policy.lowers_limits)
    }

    fn on_data(&self) -> Option<Note> {
        match self.need.memory {
            Err(NoFigure::AllZero) => Some(Note::AllZero),
            Err(NoFigure::TooLittle) if !self.has_values() => Some(Note::NoData),
            _ => None,
        }
    }

    /// A program that works in bursts can be throttled in each of them while its mean stays far below its limit.
    fn on_bursts(&self, cpu_limit: Option<u64>) -> Option<Note> {
        let Container { present, history, .. } = &self.container;
        let lowered = self.values.cpu.request.filter(|new| Some(*new) < present.cpu.request)?;
        let is_unseen = history.seen.source == Source::Metrics && history.cpu.throttling.is_none();
        cpu_limit.filter(|limit| is_unseen && lowered >= limit / 5).map(Nanocores).map(Note::MayBeThrottled)
    }

    /// What could make the figures too low.
    fn cautions(&self) -> Vec<Note> {
        let Container { present, history, .. } = &self.container;
        let memory = &history.memory;
        let has_reached_it = |kill: MemoryKill| {
            let is_near = kill.limit_hit.zip(kill.peak).is_some_and(|(hit, peak)| peak.0 >= hit.0 / 100 * 85);
            kill.is_limit_known || is_near
        };
        let is_elsewhere = |kill: &&Kill| {
            kill.evidence.limit_hit.is_none()
                && (present.memory.limit.is_some() || kill.cause == Cause::PodLimit)
        };
        let on_memory = [
            memory.kills.iter().find(is_elsewhere).map(|kill| Note::KilledElsewhere(kill.cause)),
            memory.kills.iter().rev().find_map(|kill| kill.evidence.rise).map(Note::RoseBeforeKill),
            (history.own_kills().map(has_reached_it).max() == Some(false)).then_some(Note::LimitNotSeen),
            (memory.doubt == Some(Doubt::Failed { is_unexplained: true })).then_some(Note::UnexplainedEnd),
            memory.is_growing.then_some(Note::Growing),
        ];
        let is_short = self.has_values() && history.seen.seconds < DAY_SECONDS;
        let on_memory = on_memory.into_iter().flatten().filter(|_| self.need.memory.is_ok());
        on_memory.chain(is_short.then_some(Note::UnderADay)).collect()
    }
}
