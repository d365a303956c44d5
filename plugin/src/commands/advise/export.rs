//! The answer as CSV and as Markdown.

use std::fmt::{self, Formatter};
use std::io;

use itertools::Itertools;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Container, Note};

use super::answer::Answer;
use crate::render::markdown::{self, Text};
use crate::render::samples::escape_formula;

const CSV_HEADER: &str = "namespace,kind,name,container,replicas,seconds_seen,peak_bytes,\
    cpu_request,memory_request,memory_limit,advised_cpu_request,advised_memory_request,advised_memory_limit,\
    provisional,risk,notes,monthly_saving,freed_cpu_cores,freed_memory_bytes\n";

pub fn csv(answer: &Answer) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::from(CSV_HEADER));
    for workload in &answer.workloads {
        // It is for the whole workload, so only its first row has it, and the column adds up.
        let mut saving = answer.context.prices.map(|prices| format!("{:.2}", workload.freed.worth(prices)));
        let WorkloadName { namespace, object } = &workload.name;
        for advice in &workload.containers {
            let Container { name, present, history, .. } = &advice.container;
            let names = [namespace, &object.kind, &object.name, name].map(|it| escape_formula(it.clone()));
            let seen = (workload.replicas, history.seen.seconds, history.memory.peak);
            let values = (&present.quantities()[..3], advice.quantities(), advice.values != advice.safe);
            let notes = advice.notes.iter().filter_map(Note::tag).join(", ");
            table.serialize((
                names,
                seen,
                values,
                advice.risk,
                notes,
                saving.take(),
                (advice.freed.cpu_cores, advice.freed.memory_bytes),
            ))?;
        }
    }
    table.into_inner().map_err(csv::IntoInnerError::into_error)
}

pub fn markdown(f: &mut Formatter<'_>, answer: &Answer) -> fmt::Result {
    writeln!(f, "### PodMonitor: advice {}\n", Text(&answer.context.scope))?;
    writeln!(f, "**{}**", Text(&answer.totals().join(" ")))?;
    markdown::table(f, &super::table::of(answer))?;
    markdown::list(f, &answer.legend(), |f, (tag, words)| writeln!(f, "- **{tag}**: {}", Text(words)))?;
    markdown::list(f, &answer.context.notes, |f, note| writeln!(f, "- Note: {}", Text(note)))
}
