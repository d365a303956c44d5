//! A short report for a pull request or a CI job's summary.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use podmonitor_analysis::budget::Check;
use podmonitor_analysis::readings::metric::Metric;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Report, Source};

use crate::render::{kernel, phrases};

/// Of each list and table. GitHub refuses a comment of more than 65,536 characters.
const MOST_ROWS: usize = 30;
const USAGE_HEADINGS: [&str; 6] = ["container", "samples", "CPU p95", "peak memory", "restarts", "OOM kills"];

pub struct Markdown<'a>(pub &'a Report<'a>);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        let verdict = report.budget.as_ref().map(|budget| format!(": budget {}", budget.verdict.label()));
        writeln!(f, "### PodMonitor{}\n", verdict.unwrap_or_default())?;
        writeln!(f, "Recording: {}, {}", Text(&report.source), phrases::period(report))?;
        list(f, &report.findings, |f, finding| {
            writeln!(f, "- **{}**", Text(&finding.sentence))?;
            let details = phrases::details(finding);
            details
                .iter()
                .try_for_each(|(label, texts)| writeln!(f, "  - {label}: {}", Text(&texts.join(" "))))
        })?;
        if let Some(budget) = &report.budget {
            let mut checks: Vec<_> = budget.checks.iter().collect();
            checks.sort_by_key(|check| Reverse(check.verdict));
            let row =
                |it: &&Check| [it.verdict.label().to_owned(), it.subject.clone(), kernel::check(it, report)];
            table(f, ["verdict", "of", "check"], &checks.iter().map(row).collect::<Vec<_>>())?;
        }
        if let Some(comparison) = &report.comparison {
            writeln!(f, "\nCompared with {}:", Text(&comparison.baseline))?;
            table(f, phrases::COMPARISON_HEADINGS, &phrases::changes(comparison))?;
        }
        table(f, USAGE_HEADINGS, &usage(report))?;
        list(f, &report.warnings, |f, warning| writeln!(f, "- Warning: {}", Text(warning)))
    }
}

fn usage(report: &Report<'_>) -> Vec<[String; 6]> {
    let rows = report.containers.iter().map(|container| {
        let known = |count: u64| phrases::or_dash((report.events_known || count > 0).then_some(count));
        [
            phrases::title(container),
            match container.source() {
                Source::Metrics => container.usage.samples.to_string(),
                source @ Source::Kernel => count(container.best_usage().samples, source.noun()),
            },
            phrases::or_dash(container.best_usage().of(Metric::Cpu).map(|cpu| Metric::Cpu.show(cpu.p95))),
            phrases::or_dash(
                container.best_usage().of(Metric::Memory).map(|memory| Metric::Memory.show(memory.max)),
            ),
            known(container.restarts),
            known(container.oom_kills as u64),
        ]
    });
    rows.collect()
}

pub fn table<const N: usize>(
    f: &mut Formatter<'_>,
    headings: [&str; N],
    rows: &[[String; N]],
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    write!(f, "\n| {} |\n{}|", headings.join(" | "), "|---".repeat(N))?;
    list(f, rows, |f, row| {
        row.iter().try_for_each(|cell| write!(f, "| {} ", Text(cell)))?;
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
            let starts_link = matches!(c, '@' | '#')
                || (c == ':' && after.starts_with(|next: char| next == '/' || next.is_alphabetic()))
                || (c == '.'
                    && before
                        .as_bytes()
                        .last_chunk()
                        .is_some_and(|end: &[u8; 3]| end.eq_ignore_ascii_case(b"www")));
            match c {
                '.' if starts_link => write!(f, "{WORD_JOINER}.")?,
                _ if starts_link => write!(f, "{c}{WORD_JOINER}")?,
                '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '!' | '$' => {
                    write!(f, "\\{c}")?;
                }
                _ => write!(f, "{c}")?,
            }
        }
        Ok(())
    }
}
