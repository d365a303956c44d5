//! The answer for a terminal, in 100 columns.

use std::fmt::{self, Formatter};
use std::time::Duration;

use anstyle::Style;
use podmonitor_analysis::sizing::{Risk, Row};
use podmonitor_analysis::wording::duration;
use textwrap::core::display_width;

use super::answer::{Answer, HEADINGS};
use crate::render::layout::{WIDTH, heading, labelled, paragraph};
use crate::terminal::{BAD, BOLD, DIM, DOUBTFUL, PLAIN};

/// A longer cell pushes the rest of its row onto the next line.
const WIDEST: [usize; 5] = [26, 10, 13, 15, 15];

pub struct Text<'a> {
    pub answer: &'a Answer,
    /// It also says how each figure was reached.
    pub explains: bool,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let answer = self.answer;
        let mut rows: Vec<_> = answer.rows().map(|it| (style(it.1), answer.cells(it))).collect();
        // A workload is named once.
        for index in (1..rows.len()).rev() {
            if rows[index].1[0] == rows[index - 1].1[0] {
                rows[index].1[0].clear();
            }
        }
        if !rows.is_empty() {
            rows.insert(0, (DIM, HEADINGS.map(str::to_owned)));
        }
        let widths: [usize; 5] = std::array::from_fn(|column| {
            rows.iter()
                .map(|(_, cells)| display_width(&cells[column]))
                .filter(|width| *width <= WIDEST[column])
                .max()
                .unwrap_or(0)
        });
        rows.iter().try_for_each(|(style, cells)| write_row(f, *style, cells, widths))?;
        answer.totals().iter().try_for_each(|total| paragraph(f, BOLD, "", total))?;
        if self.explains {
            answer.rows().try_for_each(|(_, row)| explain(f, row))?;
        } else {
            let legend = answer.legend();
            legend.first().map_or(Ok(()), |_| writeln!(f))?;
            legend
                .iter()
                .try_for_each(|(tag, sentence)| paragraph(f, PLAIN, "", &format!("{tag}: {sentence}")))?;
        }
        answer.context.notes.first().map_or(Ok(()), |_| writeln!(f))?;
        answer.context.notes.iter().try_for_each(|note| paragraph(f, PLAIN, "", note))
    }
}

fn style(row: &Row) -> Style {
    match row.risk {
        Some(Risk::Leak | Risk::Killed | Risk::NearLimit) => BAD,
        Some(Risk::Throttled) => DOUBTFUL,
        _ => PLAIN,
    }
}

fn write_row(f: &mut Formatter<'_>, style: Style, cells: &[String; 6], widths: [usize; 5]) -> fmt::Result {
    let starts = widths.iter().scan(0, |start, width| Some(std::mem::replace(start, *start + width + 2)));
    let note_start = widths.iter().sum::<usize>() + 2 * widths.len();
    // A note that is too long for its column gives each of its tags a line.
    let fits = note_start + display_width(&cells[5]) <= WIDTH;
    let notes: Vec<_> = if fits { vec![&*cells[5]] } else { cells[5].split_inclusive(", ").collect() };
    let placed = cells
        .iter()
        .map(String::as_str)
        .zip(starts)
        .chain(notes.into_iter().map(|it| (it.trim_end(), note_start)));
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

fn explain(f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
    let peak = row.peak_bytes.map(|peak| format!(", with a peak of {peak}")).unwrap_or_default();
    heading(
        f,
        &format!("{} was seen for {}{peak}", row.container, duration(Duration::from_secs(row.seconds_seen))),
    )?;
    labelled(f, "CPU", &[row.advice.cpu_basis() + "."])?;
    labelled(f, "Memory", &[row.advice.memory_basis() + "."])?;
    labelled(f, "Note", &row.advice.remarks())
}
