//! Deaths by the size that a program gives its heap or its cache: too small for the program, or too large for its limit.

use std::time::Duration;

use podmonitor_recording::Bytes;
use podmonitor_recording::program::{Program, Runtime};

use super::evidence::{Evidence, STARTUP, peak};
use super::types::{Cause, Diagnosis};
use crate::program::{Capacity, Pool};
use crate::readings::{Growth, Point};
use crate::wording::duration;

/// With `-XX:+ExitOnOutOfMemoryError`.
const JVM_EXIT: i32 = 3;
/// Node aborts. As a container's first process it cannot get SIGABRT, and ends by a trap or a fault.
const NODE_EXITS: [i32; 3] = [133, 134, 139];

/// What is known of a run whose heap was full.
#[derive(Clone, Debug, Default)]
pub struct HeapEvidence {
    pub program: Program,
    pub limit: Option<Bytes>,
    pub lifetime: Option<Duration>,
    pub readings: Vec<Point>,
}

/// For a kill at its own limit. It is certain only if the size alone is more than the limit.
pub fn sized_above_limit(it: &Evidence<'_>, limit: Bytes) -> Option<Diagnosis> {
    let capacity = Capacity::declared(it.program.as_ref()?, Some(limit)).filter(|it| it.limit() > limit)?;
    let (pool, needed, is_above) = (capacity.pool, capacity.limit(), capacity.size >= limit);
    let fact = if is_above {
        format!("{capacity}, which does not fit in its limit of {limit}.")
    } else {
        format!(
            "{capacity}. With the program's overhead that takes about {needed}, and its limit is {limit}."
        )
    };
    let remedy = match pool.written_within(limit) {
        // A share of the limit grows with it.
        Some(fitting) if Capacity::declared(it.program.as_ref()?, None).is_none() => {
            format!("Set {fitting}, which fits in its limit.")
        }
        Some(fitting) => format!("Set {fitting}, which fits in its limit, or raise the limit to {needed}."),
        None => format!("Raise the limit to {needed}: no {} of any use fits in {limit}.", pool.noun()),
    };
    let if_soft =
        if pool.is_soft() { " If it is still killed, that much is live: look for what grows." } else { "" };
    Some(Diagnosis::new(Cause::SizedAboveLimit, is_above && !pool.is_soft(), vec![fact], remedy + if_soft))
}

/// For steady growth to the limit in a program whose heap or cache may simply have been filling.
pub fn remedy_for_growth(it: &Evidence<'_>, limit: Bytes) -> Option<String> {
    let program = it.program.as_ref()?;
    let pool = Pool::of(program).filter(|pool| !pool.is_soft())?;
    let noun = pool.noun();
    Some(match (Capacity::declared(program, Some(limit)), pool.written_within(limit)) {
        (Some(capacity), _) => {
            format!("{capacity}, so look for what grows outside the {noun}, such as buffers or threads.")
        }
        (None, Some(fitting)) => format!(
            "If that was its {noun} filling up, set {fitting}, which fits in its limit, or raise the limit until it \
             levels off. If it never does, look for what grows."
        ),
        (None, None) => format!(
            "If that was its {noun} filling up, raise the limit until it levels off. If it never does, look for what grows."
        ),
    })
}

/// Without the log: the runtime ended as it does for a full heap, and held about that much.
pub fn probable_exhaustion(it: &Evidence<'_>) -> Option<Diagnosis> {
    let (program, limit) = (it.program.clone()?, it.container.memory_limit);
    let name = match program.runtime {
        Runtime::Jvm if it.exit_code() == JVM_EXIT => "a JVM",
        Runtime::Node if NODE_EXITS.contains(&it.exit_code()) => "Node",
        _ => return None,
    };
    let heap =
        Capacity::likely(&program, limit).map(|it| it.size).or(limit.map(|limit| Bytes(limit.0 / 2)))?;
    let held = peak(it.container.readings).filter(|held| held.0 >= heap.0 / 4 * 3)?;
    let fact =
        format!("{} That is how {name} ends when its heap is full, and it held {held}.", it.how_it_ended());
    let heap =
        HeapEvidence { program, limit, lifetime: it.lifetime(), readings: it.container.readings.to_vec() };
    heap.exhausted(vec![fact])
}

impl HeapEvidence {
    /// `evidence` says that the heap was full. This adds its size, and whether it is too small or leaks.
    pub(super) fn exhausted(&self, mut evidence: Vec<String>) -> Option<Diagnosis> {
        let (pool, peak) = (Pool::of(&self.program)?, peak(&self.readings));
        // One that held far more has a size that is set where it cannot be seen.
        let capacity = Capacity::likely(&self.program, self.limit)
            .filter(|it| !it.is_default || peak <= Some(it.limit()));
        let within = self.limit.map(|limit| format!(", and its limit is {limit}")).unwrap_or_default();
        evidence.extend(capacity.map(|capacity| format!("{capacity}{within}.")));
        // Without its size, all that the program held is an upper bound of its heap.
        let size = capacity.map(|it| it.size).or(peak);
        let may_have_xmx = self.program.runtime == Runtime::Jvm && self.program.declared.is_empty();
        let larger = self.larger(pool, size)
            + if may_have_xmx { ", in place of any -Xmx in its image or its variables" } else { "" };
        let growth =
            size.and_then(|size| Growth::find(&self.readings, size)).filter(|it| it.span() > STARTUP);
        let remedy = match (growth, self.lifetime) {
            (Some(growth), _) => {
                evidence.push(format!("Its memory grew steadily {growth}, as it does when the heap leaks."));
                let dump = match self.program.runtime {
                    Runtime::Jvm => "-XX:+HeapDumpOnOutOfMemoryError",
                    Runtime::Node => "--heapsnapshot-near-heap-limit=1",
                    _ => "dotnet-gcdump",
                };
                format!(
                    "Find what grows in the heap: {dump} shows it. A larger heap only delays the end of a leak. To gain that time, {larger}."
                )
            }
            (None, Some(lifetime)) if lifetime > STARTUP => format!(
                "Give it a larger heap: {larger}. If it then only lasts longer than {}, find what grows in the heap.",
                duration(lifetime)
            ),
            (None, _) => format!("Its heap is too small for it to start: {larger}."),
        };
        Some(Diagnosis::probable(Cause::HeapExhausted, evidence, remedy))
    }

    /// How to give it a larger heap, as words that follow a colon.
    fn larger(&self, pool: Pool, size: Option<Bytes>) -> String {
        let is_worth_it = |fitting: &Bytes| size.is_none_or(|size| fitting.0 / 5 * 4 >= size.0);
        let fitting = self.limit.and_then(|limit| pool.size_within(limit)).filter(is_worth_it);
        match (fitting, size.map(|size| Bytes(size.0.saturating_mul(2))), self.limit) {
            (Some(fitting), ..) => {
                format!("set {}, which fits in its limit", pool.written(fitting, self.limit))
            }
            (None, Some(twice), Some(_)) => {
                let limit = pool.limit_for(twice);
                format!("set {}, and raise the limit to {limit}", pool.written(twice, Some(limit)))
            }
            (None, Some(twice), None) => format!("set {}", pool.written(twice, None)),
            (None, None, _) => format!("raise {}, and any limit with it", pool.0),
        }
    }
}
