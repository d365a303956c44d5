//! The report for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use anstyle::Style;
use podmonitor_recording::event::Role;
use podmonitor_recording::time::elapsed;
use textwrap::core::display_width;

use super::phrases;
use crate::metric::{Metric, float};
use crate::report::advice::Advice;
use crate::report::budget::{Judgement, Verdict};
use crate::report::{Container, Report};
use crate::terminal::{BAD, BOLD, DIM, DOUBTFUL, GOOD};
use crate::wording::count;

const WIDTH: usize = 100;
const SPARKLINE_WIDTH: usize = 72;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const PLAIN: Style = Style::new();

pub struct Text<'a>(pub &'a Report<'a>);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        for finding in &report.findings {
            paragraph(f, BAD, "", finding)?;
        }
        if !report.findings.is_empty() {
            writeln!(f)?;
        }
        paragraph(f, DIM, "", &format!("{}: {}", report.source, phrases::period(report)))?;
        // A set may have hundreds of pods, and each can be asked for by itself.
        for container in report.containers.iter().filter(|_| !report.is_of_set) {
            usage(f, container, report)?;
        }
        if let Some(workload) = &report.workload {
            heading(f, &count(workload.pods.len(), "pod"))?;
            table(f, phrases::POD_HEADINGS, &phrases::pods(workload, report), 1)?;
            paragraph(f, DIM, "  ", &phrases::workload_note(workload))?;
            for container in
                report.containers.iter().filter(|c| report.is_of_set && c.role != Some(Role::Init))
            {
                let Some(absence) = container.absence() else { continue };
                paragraph(f, PLAIN, "  ", &format!("{}: {absence}", container.key))?;
            }
            for (name, largest) in &workload.advice {
                advice(f, &format!("{name}, the largest of its pods'"), largest)?;
            }
        } else {
            for container in report.containers.iter().filter(|c| c.usage.samples > 0 || c.oom_kills > 0) {
                advice(f, &container.key.to_string(), &container.advice)?;
            }
        }
        if let Some(comparison) = &report.comparison {
            heading(f, &format!("Compared with {}", comparison.baseline))?;
            table(f, phrases::COMPARISON_HEADINGS, &phrases::changes(comparison), 2)?;
            for doubt in phrases::doubts(comparison) {
                paragraph(f, DOUBTFUL, "  ", &doubt)?;
            }
        }
        report.budget.as_ref().map_or(Ok(()), |judgement| budget(f, judgement))
    }
}

fn usage(f: &mut Formatter<'_>, container: &Container<'_>, report: &Report<'_>) -> fmt::Result {
    heading(f, &phrases::title(container))?;
    if let Some(absence) = container.absence() {
        paragraph(f, PLAIN, "  ", &absence)?;
    } else {
        table(f, phrases::USAGE_HEADINGS, &phrases::usage(container), 1)?;
        for metric in [Metric::Cpu, Metric::Memory] {
            writeln!(f, "  {:<8}{}", metric.name(), sparkline(container, metric))?;
        }
    }
    paragraph(f, PLAIN, "  ", &phrases::totals(container, report))?;
    phrases::timeline(container).iter().try_for_each(|entry| paragraph(f, PLAIN, "  ", entry))
}

fn advice(f: &mut Formatter<'_>, subject: &str, advice: &Advice) -> fmt::Result {
    heading(f, &format!("Advice for {subject}"))?;
    for line in phrases::resources(advice).iter().flat_map(|yaml| yaml.lines()) {
        writeln!(f, "  {line}")?;
    }
    phrases::basis(advice).iter().try_for_each(|line| paragraph(f, PLAIN, "  # ", line))
}

fn budget(f: &mut Formatter<'_>, judgement: &Judgement) -> fmt::Result {
    let style = |verdict| match verdict {
        Verdict::Within => GOOD,
        Verdict::CannotTell => DOUBTFUL,
        Verdict::Over => BAD,
    };
    writeln!(f)?;
    paragraph(f, style(judgement.verdict), "", &format!("Budget: {}", judgement.verdict.label()))?;
    judgement.checks.iter().try_for_each(|check| {
        let style = if check.verdict == Verdict::Within { PLAIN } else { style(check.verdict) };
        paragraph(
            f,
            style,
            "  ",
            &format!("{:<13}{}: {}", check.verdict.label(), check.subject, check.detail),
        )
    })
}

fn heading(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f)?;
    paragraph(f, BOLD, "", text)
}

fn paragraph(f: &mut Formatter<'_>, style: Style, indent: &str, text: &str) -> fmt::Result {
    // Names hold hyphens, and a name that is split cannot be copied.
    let options =
        textwrap::Options::new(WIDTH - indent.len()).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).iter().try_for_each(|line| writeln!(f, "{indent}{style}{line}{style:#}"))
}

/// The first `labels` columns are set to the left, and the figures to the right.
fn table<const N: usize>(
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

/// Each bar is the highest sample of its slice of time, on a scale from zero. A slice in a gap is blank.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "shares from 0 to 1 become indices"
)]
fn sparkline(container: &Container<'_>, metric: Metric) -> String {
    let Container { points, coverage, usage, .. } = container;
    let (Some(first), Some(last), Some(figures)) = (points.first(), points.last(), usage.of(metric)) else {
        return String::new();
    };
    let index = |share: f64, count: usize| ((share * float(count as u64)) as usize).min(count - 1);
    let (width, length) = (points.len().min(SPARKLINE_WIDTH), elapsed(first.time, last.time));
    let slice = |time| index(elapsed(first.time, time).div_duration_f64(length), width);
    let mut peaks = vec![None; width];
    for point in *points {
        let peak = &mut peaks[slice(point.time)];
        *peak = (*peak).max(Some(point.value(metric)));
    }
    let mut is_missing = vec![false; width];
    for gap in coverage.gaps.iter().chain(&coverage.pauses) {
        is_missing[slice(gap.from)..=slice(gap.to)].fill(true);
    }
    // Unevenly spaced samples can leave a slice empty where none is missing.
    let mut bar = ' ';
    let bars = peaks.iter().zip(is_missing).map(|(peak, is_missing)| {
        bar = match peak {
            Some(peak) => BARS[index(float(*peak) / float(figures.max), BARS.len())],
            None if is_missing => ' ',
            None => bar,
        };
        bar
    });
    bars.collect()
}
