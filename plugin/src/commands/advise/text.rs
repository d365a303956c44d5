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
const WIDEST: [usize; 5] = [26, 12, 16, 18, 18];

pub struct Text<'a> {
    pub answer: &'a Answer,
    /// It also says how each figure was reached.
    pub explains: bool,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let answer = self.answer;
        let mut rows: Vec<_> = answer.rows().map(|it| (style(it.1), answer.cells(it))).collect();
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
        answer.notes.first().map_or(Ok(()), |_| writeln!(f))?;
        answer.notes.iter().try_for_each(|note| paragraph(f, PLAIN, "", note))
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
    let (mut line, mut start) = (String::new(), 0);
    for (cell, width) in cells.iter().zip(widths.into_iter().chain([0])).filter(|(cell, _)| !cell.is_empty())
    {
        let (length, column) = (display_width(&line), start.min(WIDTH.saturating_sub(display_width(cell))));
        if length > 0 && length + 2 > column {
            paragraph(f, style, "", &std::mem::take(&mut line))?;
        }
        line += &" ".repeat(column.saturating_sub(display_width(&line)));
        line += cell;
        start += width + 2;
    }
    paragraph(f, style, "", &line)
}

fn explain(f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
    let peak = row.peak_bytes.map(|peak| format!(", with a peak of {peak}")).unwrap_or_default();
    heading(
        f,
        &format!("{} was seen for {}{peak}", row.container, duration(Duration::from_secs(row.seconds_seen))),
    )?;
    let sentence = |basis: &String| Vec::from_iter((!basis.is_empty()).then(|| format!("{basis}.")));
    labelled(f, "CPU", &sentence(&row.advice.cpu_basis))?;
    labelled(f, "Memory", &sentence(&row.advice.memory_basis))?;
    labelled(f, "Note", &row.advice.cautions)
}
