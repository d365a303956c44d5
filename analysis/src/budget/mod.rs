//! Whether each container stayed within a budget. One sample is enough to show that it did not,
//! but it takes enough samples to show that it did.

mod ceiling;
mod comparison;
mod eviction;
mod increase;
mod noise;
mod oom;
mod verdict;

use podmonitor_recording::event::Role;

pub use self::comparison::{Comparison, Pair};
pub(crate) use self::eviction::checks as evictions;
pub use self::verdict::{Budget, Check, Judgement, Verdict};
use crate::readings::{Amounts, Metric, Source};
use crate::usage::Container;

/// The metrics API does not show a plain init container, but its OOM kills are known like any other's.
pub(crate) fn is_measured(container: &Container<'_>, named: bool) -> bool {
    named || container.role != Some(Role::Init)
}

impl Budget {
    /// `named` says that the user chose the containers.
    pub(crate) fn check(
        &self,
        containers: &[Container<'_>],
        named: bool,
        comparison: Option<&Comparison>,
        events_known: bool,
    ) -> Vec<Check> {
        let mut checks = Vec::new();
        for it in containers {
            let mut add = |outcome| checks.push(Check::new(&it.key.to_string(), Some(it.source()), outcome));
            let has_figures = is_measured(it, named) || it.source() == Source::Kernel;
            for metric in [Metric::Memory, Metric::Cpu] {
                if let Some(most) = self.max[metric].filter(|_| has_figures) {
                    add(ceiling::check(it, metric, most, self.min_samples));
                }
            }
            if self.no_oom {
                add(oom::check(it, &self.incident_kills, events_known));
            }
        }
        if self.max_increase != Amounts::default() {
            let measured = containers.iter().filter(|it| is_measured(it, named));
            checks.extend(increase::checks(self, measured, comparison));
        }
        checks
    }
}
