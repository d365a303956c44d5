//! Paragraphs, tables and findings for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use anstyle::Style;
use podmonitor_analysis::report::findings::Finding;
use textwrap::core::display_width;

use crate::render::phrases;
use crate::terminal::{BAD, BOLD, DIM, PLAIN};

pub const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;

pub fn heading(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f)?;
    paragraph(f, BOLD, "", text)
}

pub fn paragraph(f: &mut Formatter<'_>, style: Style, indent: &str, text: &str) -> fmt::Result {
    wrap(text, WIDTH - indent.len()).iter().try_for_each(|line| writeln!(f, "{indent}{style}{line}{style:#}"))
}

/// The first `labels` columns are set to the left, and the figures to the right.
pub fn table<const N: usize>(
    f: &mut Formatter<'_>,
    headings: [&str; N],
    rows: &[[String; N]],
    labels: usize,
) -> fmt::Result {
    let headings = headings.map(str::to_owned);
    let all = || [&headings].into_iter().chain(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| all().map(|row| display_width(&row[column])).fold(6, usize::max));
    for (index, row) in all().enumerate() {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            if column < labels { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        paragraph(f, if index == 0 { DIM } else { PLAIN }, "  ", &cells.collect::<Vec<_>>().join("  "))?;
    }
    Ok(())
}

pub fn headline(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    paragraph(f, if finding.is_failure() { BAD } else { BOLD }, "", &finding.sentence)
}

/// The cause, the evidence and the remedy, if the finding is about a death.
pub fn details(f: &mut Formatter<'_>, finding: &Finding) -> fmt::Result {
    phrases::details(finding).iter().try_for_each(|(label, texts)| labelled(f, label, texts))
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
