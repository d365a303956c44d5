//! Paragraphs, tables and findings for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use anstyle::Style;
use itertools::Itertools;
use podmonitor_analysis::budget::Verdict;
use podmonitor_analysis::report::Finding;
use textwrap::core::display_width;

use super::table::Table;
use crate::terminal::{BAD, BOLD, DIM, DOUBTFUL, PLAIN};

pub const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;

pub fn heading(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f)?;
    paragraph(f, BOLD, "", text)
}

pub fn paragraph(f: &mut Formatter<'_>, style: Style, indent: &str, text: &str) -> fmt::Result {
    wrap(text, WIDTH - indent.len()).iter().try_for_each(|line| writeln!(f, "{indent}{style}{line}{style:#}"))
}

/// Its labels are set to the left, and the figures to the right.
pub fn table(f: &mut Formatter<'_>, table: &Table) -> fmt::Result {
    let headings = table.headings.iter().map(ToString::to_string).collect();
    let all = || [&headings].into_iter().chain(table.rows.iter().map(|row| &row.cells)).chain(&table.total);
    let width = |column: usize| all().map(|row| display_width(&row[column])).fold(6, usize::max);
    let widths: Vec<_> = (0..table.headings.len()).map(width).collect();
    for (index, row) in all().enumerate() {
        let mut cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            if column < table.labels { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        paragraph(f, if index == 0 { DIM } else { PLAIN }, "  ", &cells.join("  "))?;
    }
    Ok(())
}

/// What is within its budget does not stand out.
pub fn style(verdict: Option<Verdict>) -> Style {
    match verdict {
        Some(Verdict::Over) => BAD,
        Some(Verdict::CannotTell) => DOUBTFUL,
        Some(Verdict::Within) | None => PLAIN,
    }
}

pub fn headline(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    paragraph(f, if finding.is_failure() { BAD } else { BOLD }, "", &finding.sentence)
}

/// Each text begins a line of its own, beside the label.
pub fn labelled(f: &mut Formatter<'_>, label: &str, texts: &[String]) -> fmt::Result {
    let lines = texts.iter().flat_map(|text| wrap(text, WIDTH - LABEL_WIDTH - 2));
    for (line, label) in lines.zip([label].into_iter().chain(std::iter::repeat(""))) {
        writeln!(f, "  {DIM}{label:<LABEL_WIDTH$}{DIM:#}{line}")?;
    }
    Ok(())
}

fn wrap(text: &str, width: usize) -> Vec<std::borrow::Cow<'_, str>> {
    // Names hold hyphens, and a name that is split cannot be copied.
    textwrap::wrap(text, textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation))
}
