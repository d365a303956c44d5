//! The report for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use podmonitor_analysis::budget::{Judgement, Verdict};
use podmonitor_analysis::readings::metric::Metric;
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Report};
use podmonitor_recording::event::Role;

use crate::render::layout::{details, heading, headline, paragraph, table};
use crate::render::sparkline::sparkline;
use crate::render::{kernel, phrases};
use crate::terminal::{BAD, DIM, DOUBTFUL, GOOD, PLAIN};

/// Of gaps, and of ends of a container. The JSON has all.
const MOST_LISTED: usize = 5;

pub struct Text<'a>(pub &'a Report<'a>);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        for (index, finding) in report.findings.iter().enumerate() {
            headline(f, finding)?;
            let is_explained = finding.diagnosis.is_some() && index < phrases::MOST_EXPLAINED;
            if is_explained {
                details(f, finding)?;
            }
            if is_explained || index + 1 == report.findings.len() {
                writeln!(f)?;
            }
        }
        paragraph(f, DIM, "", &format!("{}: {}", report.source, phrases::period(report)))?;
        kernel::absence(report).map_or(Ok(()), |note| paragraph(f, DIM, "", note))?;
        // A set may have hundreds of pods, and each can be asked for by itself.
        for container in report.containers.iter().filter(|_| !report.is_of_set) {
            usage(f, container, report)?;
        }
        if let Some(all) = &report.all_pods {
            heading(f, &count(all.pods.len(), "pod"))?;
            table(f, phrases::POD_HEADINGS, &phrases::pods(all, report), 1)?;
            paragraph(f, DIM, "  ", &phrases::total_note(all))?;
            for container in
                report.containers.iter().filter(|c| report.is_of_set && c.role != Some(Role::Init))
            {
                let Some(absence) = phrases::absence(container) else { continue };
                paragraph(f, PLAIN, "  ", &format!("{}: {absence}", container.key))?;
            }
            for (subject, largest) in phrases::workload_advice(report) {
                advice(f, &subject, largest)?;
            }
        } else {
            for container in
                report.containers.iter().filter(|c| c.best_usage().samples > 0 || c.oom_kills > 0)
            {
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
        report.budget.as_ref().map_or(Ok(()), |judgement| budget(f, judgement, report))
    }
}

fn usage(f: &mut Formatter<'_>, container: &Container<'_>, report: &Report<'_>) -> fmt::Result {
    heading(f, &phrases::title(container))?;
    if let Some(absence) = phrases::absence(container) {
        paragraph(f, PLAIN, "  ", &absence)?;
    } else {
        table(f, phrases::USAGE_HEADINGS, &phrases::usage(container), 1)?;
        for metric in [Metric::Cpu, Metric::Memory] {
            writeln!(f, "  {:<8}{}", metric.name(), sparkline(container, metric))?;
        }
    }
    for (label, text) in kernel::details(container) {
        paragraph(f, PLAIN, "  ", &format!("{label:<8}{text}"))?;
    }
    paragraph(f, PLAIN, "  ", &phrases::totals(container, report))?;
    phrases::timeline(container, MOST_LISTED).iter().try_for_each(|entry| paragraph(f, PLAIN, "  ", entry))
}

fn advice(f: &mut Formatter<'_>, subject: &str, advice: &Advice) -> fmt::Result {
    heading(f, &format!("Advice for {subject}"))?;
    for line in phrases::resources(advice).iter().flat_map(|yaml| yaml.lines()) {
        writeln!(f, "  {line}")?;
    }
    phrases::basis(advice).iter().try_for_each(|line| paragraph(f, PLAIN, "  # ", line))
}

fn budget(f: &mut Formatter<'_>, judgement: &Judgement, report: &Report<'_>) -> fmt::Result {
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
            &format!("{:<13}{}: {}", check.verdict.label(), check.subject, kernel::check(check, report)),
        )
    })
}
