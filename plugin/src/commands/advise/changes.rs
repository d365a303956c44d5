//! What is to change in each container's template: the advice that is safe now, with the user's own values on top.
//! `try` and `--write` both take these, so that what was tried is what is written.

use anyhow::{Result, ensure};
use itertools::Itertools;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::readings::{Metric, Values};
use podmonitor_analysis::sizing::Note;

use super::answer::Answer;
use crate::args::overrides::{self, Override};

#[derive(Clone, Debug)]
pub struct Change {
    pub workload: WorkloadName,
    pub container: String,
    /// Both as a template has them, without defaults.
    pub old: Values,
    pub new: Values,
    /// Its values are those of its workload's own template, and no operator's or webhook's.
    pub is_of_template: bool,
}

/// One value that changes.
pub struct Difference {
    /// `requests` or `limits`.
    pub list: &'static str,
    pub metric: Metric,
    pub old: Option<u64>,
    pub new: u64,
}

/// There is one for each container, also if nothing changes in it.
pub fn of(answer: &Answer, overrides: &[Override]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for workload in answer.workloads.iter().chain(&answer.unseen) {
        let names = || workload.containers.iter().map(|it| &it.container.name);
        for Override { container, .. } in overrides {
            ensure!(
                names().contains(container),
                "{} has no container {container}; --set takes {}",
                workload.name,
                names().join(", ")
            );
        }
        // Without the live template there is nothing to hold a file against.
        for advice in workload
            .containers
            .iter()
            .filter(|it| !it.notes.iter().any(|it| matches!(it, Note::Gone | Note::Unsaved)))
        {
            let (container, old) = (advice.container.name.clone(), advice.container.declared);
            let new = overrides::apply(overrides, &container, advice.written())?;
            let is_of_template = advice.patch().is_some();
            changes.push(Change { workload: workload.name.clone(), container, old, new, is_of_template });
        }
    }
    Ok(changes)
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.new == self.old
    }

    pub fn differences(&self) -> impl Iterator<Item = Difference> {
        let pairs = self.old.entries().into_iter().zip(self.new.entries());
        pairs.filter_map(|((list, metric, old), (.., new))| {
            Some(Difference { list, metric, old, new: new.filter(|_| new != old)? })
        })
    }
}
