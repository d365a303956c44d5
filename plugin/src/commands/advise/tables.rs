//! The answer as CSV and as Markdown.

use std::fmt::{self, Formatter};
use std::io;

use podmonitor_analysis::sizing::Note;

use super::answer::{Answer, HEADINGS};
use crate::render::markdown::{self, Text};
use crate::render::samples::escape_formula;

const CSV_HEADINGS: [&str; 17] = [
    "namespace",
    "kind",
    "name",
    "container",
    "replicas",
    "seconds_seen",
    "peak_bytes",
    "cpu_request",
    "memory_request",
    "memory_limit",
    "advised_cpu_request",
    "advised_memory_request",
    "advised_memory_limit",
    "provisional",
    "risk",
    "notes",
    "monthly_saving",
];

pub fn csv(answer: &Answer) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(CSV_HEADINGS)?;
    for workload in &answer.workloads {
        // It is for the whole workload, so only its first row has it, and the column adds up.
        let mut saving = answer.context.prices.map(|prices| workload.freed.worth(prices));
        for row in &workload.containers {
            let (name, advice) = (&workload.name, &row.advice);
            let [namespace, kind, name, container] =
                [&name.namespace, &name.object.kind, &name.object.name, &row.container]
                    .map(|it| escape_formula(it.clone()));
            let [cpu, memory, limit, _] = row.current.quantities();
            let notes = advice.notes.iter().filter_map(Note::tag).collect::<Vec<_>>().join(", ");
            table.serialize((
                (
                    namespace,
                    kind,
                    name,
                    container,
                    workload.replicas,
                    row.seconds_seen,
                    row.peak_bytes.map(|peak| peak.0),
                ),
                (cpu, memory, limit, advice.quantities()),
                (row.provisional, row.risk, notes, saving.take().map(|it| format!("{it:.2}"))),
            ))?;
        }
    }
    table.into_inner().map_err(csv::IntoInnerError::into_error)
}

pub struct Markdown<'a>(pub &'a Answer);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(answer) = self;
        writeln!(
            f,
            "### PodMonitor: advice {}\n\n**{}**",
            Text(&answer.context.scope),
            Text(&answer.totals().join(" "))
        )?;
        markdown::table(f, HEADINGS, &answer.rows().map(|row| answer.cells(row)).collect::<Vec<_>>())?;
        markdown::list(f, &answer.legend(), |f, (tag, sentence)| {
            writeln!(f, "- **{tag}**: {}", Text(sentence))
        })?;
        markdown::list(f, &answer.context.notes, |f, note| writeln!(f, "- Note: {}", Text(note)))
    }
}
