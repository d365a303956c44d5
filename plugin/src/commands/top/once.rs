//! One table, for a pipe or a script.

use anyhow::Result;
use itertools::Itertools;
use podmonitor_analysis::live::Trouble;
use podmonitor_analysis::readings::millicores;
use serde_json::{Value, json};

use super::cells::{self, FIGURES};
use super::model::{Line, Model};
use super::view::View;
use crate::terminal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn print(model: &Model, format: Format) -> Result<()> {
    let lines = View::default().arrange(model.lines(false));
    match format {
        Format::Text => {
            terminal::print(|out| out.write_all(table(&lines, model.extent.namespace.is_none()).as_bytes()))?;
        }
        Format::Json => {
            terminal::print_json(&json!({"containers": lines.iter().map(to_json).collect::<Value>()}))?;
        }
    }
    model.notes().iter().for_each(terminal::say);
    Ok(())
}

/// Only a note is ever empty, so that `awk` finds each column.
fn table(lines: &[Line], has_namespaces: bool) -> String {
    let headings =
        ["CONTAINER", "NODE"].into_iter().chain(FIGURES).chain(["NOTE"]).map(str::to_owned).collect();
    let row = |line: &Line| {
        let cells =
            [cells::name(line, has_namespaces), line.node.clone()].into_iter().chain(cells::figures(line));
        cells.map(|it| if it.is_empty() { "-".to_owned() } else { it }).chain([cells::note(line)]).collect()
    };
    let rows: Vec<Vec<String>> = [headings].into_iter().chain(lines.iter().map(row)).collect();
    let widths: Vec<_> = (0..rows[0].len())
        .map(|column| rows.iter().map(|it| it[column].chars().count()).fold(0, usize::max))
        .collect();
    let text = |row: &Vec<String>| {
        let is_figure = |column| (2..2 + FIGURES.len()).contains(&column);
        let mut cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            if is_figure(column) { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(text).collect()
}

fn to_json(Line { row, node, source, is_node_silent }: &Line) -> Value {
    json!({
        "namespace": row.key.namespace,
        "pod": row.key.pod,
        "container": row.key.container,
        "node": node,
        "node_silent": is_node_silent,
        "source": source,
        "cpu_millicores": row.cpu.used.map(millicores),
        "cpu_request_millicores": row.cpu.request.map(millicores),
        "cpu_limit_millicores": row.cpu.limit.map(millicores),
        "throttled_percent": row.throttled_percent,
        "memory_bytes": row.memory.used,
        "memory_request_bytes": row.memory.request,
        "memory_limit_bytes": row.memory.limit,
        "restarts": row.restarts,
        "warnings": row.troubles.iter().map(Trouble::tag).collect::<Value>(),
    })
}
