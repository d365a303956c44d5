//! What is advised for a workload, what of that is safe to apply now, and how urgent it is.

use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::event::Role;
use serde::Serialize;

use super::container::{raises_only, settle, unless_small, wanted};
use super::note::Note;
use super::pod;
use super::workload::{Container, METRICS, Seen, Values, Workload};
use crate::advice::Advice;
use crate::history::WorkloadName;
use crate::metric::{Metric, float};
use crate::resources::ContainerResources;

const FEWEST_RUNS: u64 = 3;

#[derive(Debug, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub name: WorkloadName,
    pub replicas: u64,
    pub containers: Vec<Row>,
    /// By the changes that are safe now, over all replicas.
    pub freed: Freed,
    /// The same, with the provisional ones too.
    pub freed_later: Freed,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub container: String,
    pub role: Option<Role>,
    pub seconds_seen: u64,
    pub runs: u64,
    pub peak_bytes: Option<Bytes>,
    pub current: Values,
    pub advice: Advice,
    /// A part of the advice lowers something, and waits for more history.
    pub provisional: bool,
    pub risk: Option<Risk>,
    /// The values that `advice` stands for.
    #[serde(skip)]
    pub advised: Values,
    /// What to write into the template now. Only what is to be written is set.
    #[serde(skip)]
    pub patch: Values,
    #[serde(skip)]
    pub notes: Vec<Note>,
}

impl Row {
    pub fn is_injected(&self) -> bool {
        self.notes.contains(&Note::Injected)
    }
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

/// Of requests. A negative figure is what is needed in addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Freed {
    pub cpu_cores: f64,
    pub memory_bytes: f64,
}

impl Freed {
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            cpu_cores: self.cpu_cores + other.cpu_cores,
            memory_bytes: self.memory_bytes + other.memory_bytes,
        }
    }

    /// At these prices for a core and for a GiB.
    pub fn worth(self, [core, gibibyte]: [f64; 2]) -> f64 {
        self.cpu_cores * core + self.memory_bytes / f64::from(1 << 30) * gibibyte
    }
}

impl Sizing {
    /// `look_up` gives the evidence about a container, from its name and its present values.
    pub fn of(
        workload: &Workload,
        min_history: Duration,
        look_up: impl Fn(&str, &ContainerResources) -> Option<Seen>,
    ) -> Self {
        let seen = |it: &Container| look_up(&it.name, &workload.resources(it)).unwrap_or_default();
        let seen: Vec<_> = workload.containers.iter().map(seen).collect();
        let waits: Vec<_> = workload
            .containers
            .iter()
            .zip(&seen)
            .map(|(it, own)| wait(workload, it, own, &seen, min_history))
            .collect();
        let (advised, notes) = plan(workload, &seen, |_| true);
        let (safe, _) = plan(workload, &seen, |index| waits[index].is_none());
        let [freed, freed_later] = [&safe, &advised].map(|values| freed(workload, values));
        let rows = seen.into_iter().zip(notes).enumerate().map(|(index, (seen, mut notes))| {
            let provisional = advised[index] != safe[index];
            notes.extend(waits[index].clone().filter(|_| provisional));
            row(workload, &workload.containers[index], seen, [advised[index], safe[index]], notes)
        });
        Self {
            name: workload.name.clone(),
            replicas: workload.replicas,
            containers: rows.collect(),
            freed,
            freed_later,
        }
    }

    pub fn risk(&self) -> Option<Risk> {
        self.containers.iter().filter_map(|row| row.risk).max()
    }

    /// Whether a patch would lower a request now.
    pub fn has_waste(&self) -> bool {
        self.containers.iter().any(|row| {
            METRICS.iter().any(|it| {
                row.patch.requests.get(*it).is_some_and(|new| Some(new) < row.current.requests.get(*it))
            })
        })
    }
}

/// Why nothing of this container may be lowered yet.
fn wait(
    workload: &Workload,
    container: &Container,
    own: &Seen,
    all: &[Seen],
    min_history: Duration,
) -> Option<Note> {
    // An init container runs only for a moment in each pod, and a Job's sidecar never completes.
    let shares = container.role == Some(Role::Init) || (workload.is_batch && container.role.is_some());
    let most =
        |value: fn(&Seen) -> u64| if shares { all.iter().map(value).max().unwrap_or(0) } else { value(own) };
    if min_history.is_zero() {
        None
    } else if workload.is_batch {
        (most(|it| it.completed_runs) < FEWEST_RUNS).then_some(Note::TooFewRuns)
    } else {
        (most(|it| it.seconds) < min_history.as_secs()).then_some(Note::TooShort(min_history))
    }
}

/// The values and the notes of each container.
fn plan(
    workload: &Workload,
    seen: &[Seen],
    may_lower: impl Fn(usize) -> bool,
) -> (Vec<Values>, Vec<Vec<Note>>) {
    let mut values: Vec<_> = workload.containers.iter().map(|it| workload.in_force(it)).collect();
    let mut notes = vec![Vec::new(); values.len()];
    for metric in METRICS {
        let present: Vec<_> = values.iter().map(|it| it.get(metric)).collect();
        let settled = workload.containers.iter().enumerate().map(|(index, container)| {
            let pair = wanted(&seen[index].advice, metric, present[index]);
            let pair = if may_lower(index) { pair } else { raises_only(present[index], pair) };
            settle(workload, container, metric, pair, &mut notes[index])
        });
        let settled: Vec<_> = settled.collect();
        // A patch leaves an injected container as it is, so the others must fit beside that.
        let is_injected = |index: usize| workload.containers[index].is_injected;
        let mut fitted = (0..values.len())
            .map(|index| if is_injected(index) { present[index] } else { settled[index] })
            .collect();
        let refusal = pod::fit(workload, metric, &present, &mut fitted);
        for (index, values) in values.iter_mut().enumerate() {
            let pair = if is_injected(index) { settled[index] } else { fitted[index] };
            notes[index].extend(refusal.clone().filter(|_| pair != settled[index]));
            values.set(metric, pair);
        }
    }
    (values, notes)
}

fn freed(workload: &Workload, values: &[Values]) -> Freed {
    let [cpu, memory_bytes] = METRICS.map(|metric| {
        let present = || workload.containers.iter().map(|it| workload.in_force(it).requests.get(metric));
        let new = workload.containers.iter().zip(present()).zip(values);
        let new =
            new.map(|((it, present), new)| if it.is_injected { present } else { new.requests.get(metric) });
        // With a request of the pod's own, that is what the scheduler counts.
        let counts = !workload.is_batch && workload.pod.requests.get(metric).is_none();
        let each = float(pod::total(workload, present())) - float(pod::total(workload, new));
        if counts { each * float(workload.replicas) } else { 0.0 }
    });
    Freed { cpu_cores: cpu / 1e9, memory_bytes }
}

fn row(
    workload: &Workload,
    container: &Container,
    seen: Seen,
    [advised, safe]: [Values; 2],
    rules: Vec<Note>,
) -> Row {
    let (current, mut advice) = (workload.in_force(container), seen.advice);
    let (risk, mut notes) =
        risks(&advice, current).into_iter().fold((None, Vec::new()), |(worst, mut notes), (risk, note)| {
            notes.extend(note);
            (worst.max(Some(risk)), notes)
        });
    let unpatchable = container.is_injected.then_some(Note::Injected).or(workload.unpatchable.clone());
    let wanted_memory = wanted(&advice, Metric::Memory, current.get(Metric::Memory));
    let kept = advice
        .memory_basis
        .split_once(". ")
        .filter(|_| advice.memory_request.is_some() && wanted_memory.limit != wanted_memory.request);
    let kept = kept.map(|(_, reason)| Note::LimitKept(reason.to_owned()));
    let no_data = (!advice.has_values() && !advice.is_withheld).then_some(Note::NoData);
    for note in rules.into_iter().chain(unpatchable.clone()).chain(kept).chain(no_data) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    let [cpu_request, memory_request, memory_limit, _] = advised.quantities();
    advice.cpu_request = advice.cpu_request.and(cpu_request);
    advice.memory_limit = advice.memory_request.as_ref().and(memory_limit);
    advice.memory_request = advice.memory_request.and(memory_request);
    // The rules above have seen to this.
    advice.cautions.retain(|caution| !caution.contains("Guaranteed"));
    advice.cautions.extend(
        notes
            .iter()
            .filter(|note| !matches!(note, Note::NoFigure(_) | Note::Throttled | Note::LimitKept(_)))
            .map(Note::sentence),
    );
    Row {
        container: container.name.clone(),
        role: container.role,
        seconds_seen: seen.seconds,
        runs: seen.completed_runs,
        peak_bytes: seen.peak,
        provisional: advised != safe,
        patch: if unpatchable.is_some() {
            Values::default()
        } else {
            patch(container.declared, current, safe)
        },
        risk: risk.filter(|risk| !workload.is_under_vpa || *risk > Risk::LowRequest),
        current,
        advice,
        advised,
        notes,
    }
}

fn risks(advice: &Advice, current: Values) -> Vec<(Risk, Option<Note>)> {
    let rises = |present: Option<u64>, wanted| unless_small(present, wanted) > present;
    let [cpu, memory] =
        METRICS.map(|metric| (current.get(metric), wanted(advice, metric, current.get(metric))));
    let needs_higher_limit = memory.0.limit.is_some() && rises(memory.0.limit, memory.1.limit);
    let is_leak = advice.memory_basis.starts_with("find ");
    let all = [
        (
            advice.is_withheld,
            if is_leak { Risk::Leak } else { Risk::Killed },
            Some(Note::NoFigure(advice.memory_basis.clone())),
        ),
        (needs_higher_limit && advice.memory_is_lower_bound, Risk::Killed, Some(Note::Killed)),
        (needs_higher_limit && !advice.memory_is_lower_bound, Risk::NearLimit, Some(Note::NearLimit)),
        (advice.is_throttled && cpu.0.limit.is_some(), Risk::Throttled, Some(Note::Throttled)),
        (
            [cpu, memory].iter().any(|(present, wanted)| rises(present.request, wanted.request)),
            Risk::LowRequest,
            None,
        ),
    ];
    all.into_iter().filter(|(applies, ..)| *applies).map(|(_, risk, note)| (risk, note)).collect()
}

fn patch(declared: Values, current: Values, safe: Values) -> Values {
    let mut patch = Values::default();
    for metric in METRICS {
        let (old, mut new) = (current.get(metric), safe.get(metric));
        new.limit = new.limit.filter(|_| new.limit != old.limit);
        // A request that is not written would follow the new limit.
        let must_be_written = new.limit.is_some() && declared.get(metric).request.is_none();
        new.request = new.request.filter(|_| new.request != old.request || must_be_written);
        patch.set(metric, new);
    }
    patch
}
