//! The answer as a table, with a row for each container.

use itertools::Itertools;
use podmonitor_analysis::budget::Verdict;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::sizing::{Advice, Freed, Note, Risk, Seen, Sizing};
use podmonitor_analysis::wording::{count, seconds};

use super::answer::Answer;
use crate::render::table::{Row, Table};

const HEADINGS: [&str; 9] = [
    "WORKLOAD",
    "CONTAINER",
    "PODS",
    "CPU REQUEST",
    "MEMORY REQUEST",
    "MEMORY LIMIT",
    "CPU FREED",
    "MEMORY FREED",
    "NOTE",
];

pub fn of(answer: &Answer) -> Table {
    let rows = answer.rows().map(|(workload, advice)| row(answer.name(workload), workload, advice));
    let mut table = Table::new(&HEADINGS, HEADINGS.len(), rows);
    let [cpu, memory] = freed(answer.freed);
    let total = ["total", "", "", "", "", "", &cpu, &memory, ""].map(str::to_owned).into();
    table.total = (table.rows.len() > 1 && answer.freed != Freed::default()).then_some(total);
    table
}

fn row(name: String, workload: &Sizing, advice: &Advice) -> Row {
    let Advice { container, values: new, notes, risk, .. } = advice;
    let Seen { completed_runs: runs, pod_seconds, .. } = container.history.seen;
    let of_runs = (workload.is_batch && runs > 0 && container.role.is_none())
        .then(|| format!("{}, {} each", count(runs, "run"), seconds(pod_seconds / runs)));
    let tag = |note: &Note| match note {
        Note::BelowPeak { above, hours } => Some(format!("{} in {above} of {hours} h", note.tag()?)),
        _ => note.tag().map(str::to_owned),
    };
    let note = notes.iter().filter_map(tag).dedup().chain(of_runs).join(", ");
    let old = container.present;
    let cpu = change(Metric::Cpu, old.cpu.request, new.cpu.request);
    let memory = change(Metric::Memory, old.memory.request, new.memory.request);
    let limit = change(Metric::Memory, old.memory.limit, new.memory.limit);
    let verdict = risk.map(|risk| if risk > Risk::Throttled { Verdict::Over } else { Verdict::CannotTell });
    let [cpu_freed, memory_freed] = freed(advice.freed);
    let cells = [
        name,
        container.name.clone(),
        workload.replicas.to_string(),
        cpu,
        memory,
        limit,
        cpu_freed,
        memory_freed,
        note,
    ];
    Row { verdict, ..cells.into() }
}

/// In millicores and Mi whatever their size, so that a column adds up. Nothing shows as blank.
fn freed(Freed { cpu_cores, memory_bytes }: Freed) -> [String; 2] {
    [(cpu_cores * 1000.0, "m"), (memory_bytes / f64::from(1 << 20), "Mi")]
        .map(|(amount, unit)| if amount.abs() < 0.5 { String::new() } else { format!("{amount:.0}{unit}") })
}

/// Such as `500m → 120m`, or one value if it stays.
fn change(metric: Metric, old: Option<u64>, new: Option<u64>) -> String {
    let show = |value: Option<u64>| value.map_or("none".to_owned(), |value| amount(metric, value));
    if old == new { show(old) } else { format!("{} → {}", show(old), show(new)) }
}

/// As it is written if that is short, and otherwise rounded.
pub fn amount(metric: Metric, value: u64) -> String {
    if value.is_multiple_of(1 << 30) && value > 0 && metric == Metric::Memory {
        metric.written(value)
    } else {
        metric.show(value)
    }
}
