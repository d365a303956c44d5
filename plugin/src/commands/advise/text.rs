//! The answer for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use anstyle::Style;
use itertools::Itertools;
use podmonitor_analysis::sizing::{Advice, Container};
use podmonitor_analysis::wording::seconds;
use textwrap::core::display_width;

use super::answer::Answer;
use crate::render::layout::{WIDTH, heading, labelled, paragraph, style};
use crate::render::table::Table;
use crate::terminal::{BOLD, DIM, PLAIN};

/// A longer cell pushes the rest of its row onto the next line.
const WIDEST: [usize; 5] = [26, 10, 13, 15, 15];

/// With `explains` it also says how each figure was reached.
pub fn write(f: &mut Formatter<'_>, answer: &Answer, explains: bool) -> fmt::Result {
    table(f, answer.table())?;
    answer.totals().iter().try_for_each(|total| paragraph(f, BOLD, "", total))?;
    if explains {
        answer.rows().try_for_each(|(_, advice)| explain(f, advice))?;
    } else {
        block(f, &answer.legend().iter().map(|(tag, words)| format!("{tag}: {words}")).collect_vec())?;
    }
    block(f, &answer.context.notes)
}

fn block(f: &mut Formatter<'_>, texts: &[String]) -> fmt::Result {
    texts.first().map_or(Ok(()), |_| writeln!(f))?;
    texts.iter().try_for_each(|text| paragraph(f, PLAIN, "", text))
}

fn table(f: &mut Formatter<'_>, Table { headings, rows, .. }: Table) -> fmt::Result {
    let headings = rows.first().map(|_| (DIM, headings.iter().map(ToString::to_string).collect()));
    let rows = rows.into_iter().map(|it| (style(it.verdict), it.cells));
    let mut rows: Vec<_> = headings.into_iter().chain(rows).collect();
    // A workload is named once.
    for same in rows.chunk_by_mut(|a, b| a.1[0] == b.1[0]) {
        same.iter_mut().skip(1).for_each(|(_, cells)| cells[0].clear());
    }
    let widths = std::array::from_fn(|column| {
        let all = rows.iter().map(|(_, cells)| display_width(&cells[column]));
        all.filter(|width| *width <= WIDEST[column]).max().unwrap_or(0)
    });
    rows.iter().try_for_each(|(style, cells)| write_row(f, *style, cells, widths))
}

fn write_row(f: &mut Formatter<'_>, style: Style, cells: &[String], widths: [usize; 5]) -> fmt::Result {
    let starts = widths.iter().scan(0, |start, width| Some(std::mem::replace(start, *start + width + 2)));
    let note_start = widths.iter().sum::<usize>() + 2 * widths.len();
    // A note that is too long for its column gives each of its tags a line.
    let fits = note_start + display_width(&cells[5]) <= WIDTH;
    let notes: Vec<_> = if fits { vec![&*cells[5]] } else { cells[5].split_inclusive(", ").collect() };
    let notes = notes.into_iter().map(|it| (it.trim_end(), note_start));
    let placed = cells.iter().map(String::as_str).zip(starts).chain(notes);
    let mut line = String::new();
    for (cell, start) in placed.filter(|(cell, _)| !cell.is_empty()) {
        let column = start.min(WIDTH.saturating_sub(display_width(cell)));
        if !line.is_empty() && display_width(&line) + 2 > column {
            paragraph(f, style, "", &std::mem::take(&mut line))?;
        }
        line += &" ".repeat(column.saturating_sub(display_width(&line)));
        line += cell;
    }
    paragraph(f, style, "", &line)
}

fn explain(f: &mut Formatter<'_>, advice: &Advice) -> fmt::Result {
    let Container { name, history, .. } = &advice.container;
    let peak = history.memory.peak.map(|peak| format!(", with a peak of {peak}")).unwrap_or_default();
    heading(f, &format!("{name} was seen for {}{peak}", seconds(history.seen.seconds)))?;
    labelled(f, "CPU", &[advice.cpu_basis() + "."])?;
    labelled(f, "Memory", &[advice.memory_basis() + "."])?;
    labelled(f, "Note", &advice.remarks())
}
