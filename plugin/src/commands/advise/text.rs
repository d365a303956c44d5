//! The answer for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use anstyle::Style;
use itertools::Itertools;
use podmonitor_analysis::readings::{Metric, float, whole};
use podmonitor_analysis::sizing::{Advice, Container};
use podmonitor_analysis::wording::seconds;
use textwrap::core::display_width;

use super::answer::Answer;
use super::{evidence, table};
use crate::render::layout::{WIDTH, heading, labelled, paragraph, style};
use crate::render::table::Table;
use crate::terminal::{BOLD, DIM, PLAIN};

/// A longer cell pushes the rest of its row onto the next line.
const WIDEST: [usize; 7] = [26, 10, 4, 13, 15, 15, 16];
const LONGEST_BAR: f64 = 36.0;

pub fn write(f: &mut Formatter<'_>, answer: &Answer) -> fmt::Result {
    write_table(f, answer)?;
    answer.totals().iter().try_for_each(|total| paragraph(f, BOLD, "", total))?;
    if answer.context.is_named {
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

fn write_table(f: &mut Formatter<'_>, answer: &Answer) -> fmt::Result {
    let Table { headings, rows, total, .. } = table::of(answer);
    let headings = rows.first().map(|_| (DIM, headings.iter().map(ToString::to_string).collect()));
    let rows = rows.into_iter().map(|it| (style(it.verdict), it.cells));
    let mut rows: Vec<_> = headings.into_iter().chain(rows).chain(total.map(|it| (BOLD, it))).collect();
    for (index, (_, cells)) in rows.iter_mut().enumerate() {
        let freed = cells.drain(6..8).filter(|it| !it.is_empty()).join(" ");
        cells.insert(6, if index == 0 { "FREES".to_owned() } else { freed });
    }
    // A workload is named once.
    for same in rows.chunk_by_mut(|a, b| a.1[0] == b.1[0]) {
        same.iter_mut().skip(1).for_each(|(_, cells)| cells[0].clear());
    }
    let widths = std::array::from_fn(|column| {
        let all = rows.iter().map(|(_, cells)| display_width(&cells[column]));
        all.filter(|width| *width <= WIDEST[column]).max().unwrap_or(0)
    });
    let kinds: Vec<_> = answer.rows().map(|(workload, _)| workload.risk().is_some()).collect();
    let has_sections = kinds.iter().dedup().eq(&[true, false]);
    let first_saving = kinds.iter().position(|is_risk| !is_risk).map(|it| it + 1);
    for (index, (style, cells)) in rows.iter().enumerate() {
        if has_sections && (index == 1 || Some(index) == first_saving) {
            paragraph(f, DIM, "", if index == 1 { "At risk:" } else { "Not at risk:" })?;
        }
        write_row(f, *style, cells, widths)?;
    }
    Ok(())
}

fn write_row(f: &mut Formatter<'_>, style: Style, cells: &[String], widths: [usize; 7]) -> fmt::Result {
    let starts = widths.iter().scan(0, |start, width| Some(std::mem::replace(start, *start + width + 2)));
    let note_start = widths.iter().sum::<usize>() + 2 * widths.len();
    let notes = textwrap::wrap(&cells[7], WIDTH - 4);
    // A note that is too long for its column goes below its row.
    let placed =
        cells.iter().map(String::as_str).zip(starts).chain(notes.iter().map(|it| (&**it, note_start)));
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
    labelled(f, "Note", &advice.remarks())?;
    Metric::ALL.into_iter().try_for_each(|metric| bars(f, advice, metric))?;
    evidence::resources_block(advice)
        .map_or(Ok(()), |block| write!(f, "\n# For the container {name}\n{block}"))
}

/// A bar for each day, and on the same scale one for each request and limit.
fn bars(f: &mut Formatter<'_>, advice: &Advice, metric: Metric) -> fmt::Result {
    let days = evidence::days(advice, metric);
    if days.is_empty() {
        return Ok(());
    }
    let days =
        days.into_iter().map(|(start, value)| (start.strftime("%F").to_string(), '█', value, String::new()));
    let bounds = evidence::bounds(advice, metric)
        .into_iter()
        .map(|it| (it.name.to_owned(), '─', it.value, it.how_often));
    let rows: Vec<_> = days.chain(bounds).collect();
    let highest = rows.iter().map(|(_, _, value, _)| *value).fold(1, u64::max);
    writeln!(f, "\n  {DIM}{}, {}{DIM:#}", metric.name(), evidence::caption(advice, metric, "day"))?;
    for (name, sign, value, words) in rows {
        let bar: String =
            (0..whole(float(value) / float(highest) * LONGEST_BAR).max(1)).map(|_| sign).collect();
        writeln!(
            f,
            "{}",
            format!("  {name:<15} {:>7}  {bar:<36}  {words}", table::amount(metric, value)).trim_end()
        )?;
    }
    Ok(())
}
