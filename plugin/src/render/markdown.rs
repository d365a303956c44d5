//! A short report for a pull request or a CI job's summary.

use std::fmt::{self, Formatter};

use podmonitor_analysis::budget::Check;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Report, Source};

use super::phrases;
use super::table::{Table, changes, known, or_unknown};

/// Of each list and table. GitHub refuses a comment of more than 65,536 characters.
const MOST_ROWS: usize = 30;
const USAGE_HEADINGS: [&str; 6] = ["container", "samples", "CPU p95", "peak memory", "restarts", "OOM kills"];

pub fn write(f: &mut Formatter<'_>, report: &Report<'_>) -> fmt::Result {
    let verdict = report.budget.as_ref().map(|budget| format!(": budget {}", budget.verdict));
    writeln!(f, "### PodMonitor{}\n", verdict.unwrap_or_default())?;
    writeln!(f, "Recording: {}, {}", Text(&report.source), phrases::period(report))?;
    list(f, &report.findings, |f, finding| {
        writeln!(f, "- **{}**", Text(&finding.sentence))?;
        let mut details = phrases::details(finding).into_iter();
        details.try_for_each(|(label, texts)| writeln!(f, "  - {label}: {}", Text(&texts.join(" "))))
    })?;
    let row = |it: &Check| [it.verdict.to_string(), it.subject.clone(), phrases::check(it, report)];
    let checks = report.budget.iter().flat_map(phrases::worst_first).map(row);
    table(f, &Table::new(&["verdict", "of", "check"], 3, checks))?;
    if let Some(comparison) = &report.comparison {
        writeln!(f, "\nCompared with {}:", Text(&comparison.baseline))?;
        table(f, &changes(comparison))?;
    }
    table(f, &Table::new(&USAGE_HEADINGS, 1, report.containers.iter().map(|it| usage(it, report))))?;
    list(f, &report.warnings, |f, warning| writeln!(f, "- Warning: {}", Text(warning)))
}

fn usage(it: &Container<'_>, report: &Report<'_>) -> [String; 6] {
    let samples = it.best_usage().samples;
    let samples =
        if it.source() == Source::Kernel { count(samples, it.source().noun()) } else { samples.to_string() };
    let cpu = or_unknown(it.best_usage().of(Metric::Cpu).map(|cpu| Metric::Cpu.show(cpu.p95)));
    let [restarts, kills] = [it.restarts, it.oom_kills as u64].map(|count| known(count, report));
    [phrases::title(it), samples, cpu, or_unknown(it.highest()), restarts, kills]
}

pub fn table(f: &mut Formatter<'_>, Table { headings, rows, .. }: &Table) -> fmt::Result {
    if !rows.is_empty() {
        write!(f, "\n| {} |\n{}|", headings.join(" | "), "|---".repeat(headings.len()))?;
    }
    list(f, rows, |f, row| {
        row.cells.iter().try_for_each(|cell| write!(f, "| {} ", Text(cell)))?;
        writeln!(f, "|")
    })
}

pub fn list<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    write: impl Fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    if !items.is_empty() {
        writeln!(f)?;
    }
    items.iter().take(MOST_ROWS).try_for_each(|item| write(f, item))?;
    if items.len() > MOST_ROWS {
        writeln!(f, "\nThese are the first {MOST_ROWS} of {}; `-o json` has all.", items.len())?;
    }
    Ok(())
}

/// One line of text that cannot become markup, a link, a mention or an emoji. It must not begin a line.
pub struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // GitHub finds mentions and addresses after it has undone the escapes, so those are split invisibly.
        const WORD_JOINER: &str = "&#8288;";
        for (index, c) in self.0.char_indices() {
            let (before, after) = (&self.0[..index], &self.0[index + c.len_utf8()..]);
            let follows_www =
                before.as_bytes().last_chunk::<3>().is_some_and(|it| it.eq_ignore_ascii_case(b"www"));
            let ends_scheme = c == ':' && after.starts_with(|next: char| next == '/' || next.is_alphabetic());
            match c {
                '.' if follows_www => write!(f, "{WORD_JOINER}.")?,
                _ if ends_scheme || matches!(c, '@' | '#') => write!(f, "{c}{WORD_JOINER}")?,
                _ if r"\`*_[]<>|~&!$".contains(c) => write!(f, "\\{c}")?,
                _ => write!(f, "{c}")?,
            }
        }
        Ok(())
    }
}
