//! The advice for one container: its values, the reasons for them, and how urgent they are.

use podmonitor_recording::Nanocores;
use podmonitor_recording::program::Runtime;
use serde::Serialize;

use super::container::unless_small;
use super::freed::Freed;
use super::history::{Doubt, Kill};
use super::need::Need;
use super::note::Note;
use super::reason::NoFigure;
use super::workload::{Container, Policy, Workload};
use super::{limit, memory};
use crate::cause::{Cause, MemoryKill};
use crate::readings::{Metric, Pair, Source, Values};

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
    /// Its share of what the workload frees: by the values that are safe now, and by all.
    pub freed: Freed,
    pub freed_later: Freed,
    pub(super) need: Need,
    pub policy: Policy,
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
    /// Since a request or a limit was lowered.
    Died,
}

impl Advice {
    /// The CPU request, the memory request and the memory limit, where it has a figure.
    pub fn quantities(&self) -> [Option<String>; 3] {
        let [cpu, memory, limit, _] = self.values.quantities();
        let goes_back = self.risk == Some(Risk::Died);
        let [has_cpu, has_memory] =
            [self.need.cpu.is_ok(), self.need.memory.is_ok()].map(|it| it || goes_back);
        [cpu.filter(|_| has_cpu), memory.filter(|_| has_memory), limit.filter(|_| has_memory)]
    }

    /// The values that it had before it began to die, if it has not gone back to them.
    pub fn go_back_to(&self) -> Option<Values> {
        self.need.setback.filter(|it| it.stands(self.container.present)).map(|it| it.before)
    }

    pub fn has_values(&self) -> bool {
        self.need.cpu.is_ok() || self.need.memory.is_ok()
    }

    /// Whether its memory limit falls, or is its first.
    pub fn lowers_limit(&self) -> bool {
        self.values.memory.has_lower_limit_than(self.container.present.memory)
    }

    /// All that its template should say now, changed or not. A default that does not change stays a default.
    pub fn written(&self) -> Values {
        let Container { declared, present, .. } = self.container;
        let pair = |metric: Metric| {
            let [declared, old, new] = [declared, present, self.safe].map(|it| it[metric]);
            Pair {
                // A request that is not written would follow a new limit.
                request: if new == old { declared.request } else { new.request },
                limit: if new.limit == old.limit { declared.limit } else { new.limit },
            }
        };
        Values::from_fn(pair)
    }

    /// The same, unless no patch can change it.
    pub fn patch(&self) -> Option<Values> {
        (!self.notes.iter().any(Note::bars_patch)).then(|| self.written())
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
        let setback = self.need.setback.filter(|it| it.stands(*present));
        let died = setback.map(|it| (Risk::Died, Note::Died(Box::new(it))));
        let is_out_of_heap = self.container.last_died_of(Cause::HeapExhausted);
        let died = died.or(is_out_of_heap.then_some((Risk::Killed, Note::OutOfHeap)));
        let mut risks: Vec<_> = [died, self.memory_risk(), throttled].into_iter().flatten().collect();
        let is_too_low = |it: &Metric| {
            unless_small(present[*it].request, self.need.values[*it].request) > present[*it].request
        };
        let is_unknown = *present == Values::default()
            && matches!(workload.constraints.unpatchable, Some(Note::Gone | Note::Unsaved));
        if risks.is_empty() && !workload.constraints.is_under_vpa && !is_unknown {
            risks.extend(
                Metric::ALL.into_iter().filter(is_too_low).map(|it| (Risk::LowRequest, Note::LowRequest(it))),
            );
        }
        let (risks, warnings): (Vec<_>, Vec<_>) = risks.into_iter().unzip();
        self.risk = risks.into_iter().max();

        let unpatchable = is_injected.then_some(Note::Injected).or(workload.constraints.unpatchable.clone());
        let unknown = (self.lowers_limit() && history.program.is_none()).then_some(Note::ProcessesUnknown);
        // The agent reads no log, and so has only the exit code of most programs that run out of heap.
        let has_heap = self
            .container
            .program()
            .is_some_and(|it| matches!(it.runtime, Runtime::Jvm | Runtime::Node | Runtime::Dotnet));
        let remarks = [
            (has_heap && self.container.last_died_of(Cause::Crashed)).then_some(Note::Crashed),
            self.need.setback.filter(|_| setback.is_none()).map(|it| Note::DiedWithLess(it.cause)),
            self.need.floor.filter(|_| !self.values.memory.is_equal()).map(Note::Floor),
            self.on_request(),
            self.on_limit(),
            history.cpu.uneven.filter(|_| workload.replicas > 1).map(Note::Uneven),
            unpatchable,
            workload.constraints.manager.clone().filter(|_| !is_injected).map(Note::Managed),
            unknown,
            self.on_data(),
            self.on_bursts(cpu_limit),
        ];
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
        let is_enough = !self.need.least_limit.is_some_and(|least| limit::is_at_risk(limit, least));
        // A kill under an earlier, lower limit says nothing of a peak near this one.
        let is_of_kill = |base| match base {
            memory::Base::Peak(_) => {
                self.container.history.own_kills().any(|it| it.limit_hit.map(|it| it.0) >= limit)
            }
            _ => memory::is_lower_bound(&self.container),
        };
        match self.need.memory {
            Err(NoFigure::Gone | NoFigure::TooLittle | NoFigure::AllZero) => None,
            Err(leak @ NoFigure::Leak(_)) => Some((Risk::Leak, Note::NoFigure(leak))),
            Err(kill) => Some((Risk::Killed, Note::NoFigure(kill))),
            Ok(_) if is_enough => None,
            Ok((_, base)) if is_of_kill(base) => Some((Risk::Killed, Note::Killed)),
            Ok(_) => {
                let rescues = self.container.history.memory.rescues.filter(|(_, from)| Some(from.0) >= limit);
                Some((Risk::NearLimit, rescues.map_or(Note::NearLimit, |(times, _)| Note::Rescued(times))))
            }
        }
    }

    fn on_request(&self) -> Option<Note> {
        let (Container { history, .. }, request) = (&self.container, self.values.memory.request?);
        let above = history.past.hours_above(request);
        let is_below_peak = above > 0 && matches!(self.need.memory, Ok((_, memory::Base::Usual(_))));
        is_below_peak.then(|| Note::BelowPeak { above, hours: history.past.hourly_peaks().len() })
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
            history.grows_anew().then_some(Note::Growing),
        ];
        let is_short = self.has_values() && history.seen.is_under_a_day();
        let on_memory = on_memory.into_iter().flatten().filter(|_| self.need.memory.is_ok());
        on_memory.chain(is_short.then_some(Note::UnderADay)).collect()
    }
}
