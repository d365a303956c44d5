//! Whether each container stayed within a budget. One sample is enough to show that it did not,
//! but it takes enough samples to show that it did.

mod ceiling;
pub mod comparison;
mod eviction;
mod increase;
mod noise;
mod oom;
mod verdict;

use podmonitor_recording::event::Role;
use podmonitor_recording::{Bytes, Nanocores};

use self::comparison::Comparison;
pub(crate) use self::eviction::checks as evictions;
pub use self::increase::MaxIncrease;
use self::verdict::Outcome;
pub use self::verdict::{Check, Judgement, Verdict};
use crate::readings::metric::Metric;
use crate::readings::series::Key;
use crate::readings::source::Source;
use crate::usage::container::Container;

#[derive(Debug)]
pub struct Budget {
    pub max_memory: Option<Bytes>,
    pub max_cpu: Option<Nanocores>,
    pub max_increase: Option<MaxIncrease>,
    pub no_oom: bool,
    /// The container of each OOM kill that an incident holds. The recording may have it too.
    pub incident_kills: Vec<Key>,
    pub min_samples: usize,
}

/// The parts of a report that a budget is about.
pub(crate) struct Subject<'a> {
    pub containers: &'a [Container<'a>],
    /// The user chose the containers.
    pub named: bool,
    pub comparison: Option<&'a Comparison>,
    pub evictions: &'a [Check],
    pub omissions: &'a [String],
    pub lost: bool,
    pub events_known: bool,
}

impl Budget {
    pub(crate) fn judge(&self, subject: &Subject<'_>) -> Judgement {
        // The metrics API does not show a plain init container, but its OOM kills are known like any other's.
        let is_measured = |container: &&Container<'_>| subject.named || container.role != Some(Role::Init);
        let measured: Vec<_> = subject.containers.iter().filter(is_measured).collect();
        let mut checks = subject.evictions.to_vec();
        let mut add = |subject: &str, source: Option<Source>, (verdict, detail): Outcome| {
            checks.push(Check { subject: subject.to_owned(), verdict, detail, source });
        };
        for container in subject.containers {
            let ceilings = [
                (Metric::Memory, self.max_memory.map(|it| it.0)),
                (Metric::Cpu, self.max_cpu.map(|it| it.0)),
            ];
            let ceilings = ceilings
                .into_iter()
                .filter(|_| is_measured(&container) || container.source() == Source::Kernel);
            let outcomes = ceilings
                .filter_map(|(metric, most)| Some(ceiling::check(container, metric, most?, self.min_samples)))
                .chain(
                    self.no_oom.then(|| oom::check(container, &self.incident_kills, subject.events_known)),
                );
            outcomes.for_each(|outcome| add(&container.key.to_string(), Some(container.source()), outcome));
        }
        if let Some(most) = &self.max_increase {
            for (name, outcome) in most.check(&measured, subject.comparison, self.min_samples) {
                let pair = subject
                    .comparison
                    .iter()
                    .flat_map(|it| &it.containers)
                    .find(|pair| pair.container == name);
                add(name, pair.map(|pair| pair.source), outcome);
            }
        }
        for omission in subject.omissions {
            add("recording", None, (Verdict::CannotTell, omission.clone()));
        }
        if subject.lost {
            add("recording", None, (Verdict::CannotTell, "a part of it was lost".to_owned()));
        } else if measured.is_empty() {
            add("recording", None, (Verdict::CannotTell, "it holds no container to judge".to_owned()));
        }
        Judgement {
            verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::CannotTell),
            checks,
        }
    }
}
