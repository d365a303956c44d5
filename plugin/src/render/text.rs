//! The report for a terminal, in 100 columns.

use std::fmt::{self, Formatter};

use itertools::Itertools;
use podmonitor_analysis::budget::{Judgement, Verdict};
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::report::{AllPods, Workload};
use podmonitor_analysis::sizing::Advice;
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Container, Report};
use podmonitor_recording::event::Role;

use super::layout::{self, heading, headline, labelled, paragraph, style};
use super::sparkline::sparkline;
use super::{phrases, table};
use crate::terminal::{DIM, DOUBTFUL, GOOD, PLAIN};

/// Of gaps, and of ends of a container. The JSON has all.
const MOST_LISTED: usize = 5;
/// Further findings have only their sentence. The JSON has the evidence of each.
const MOST_EXPLAINED: usize = 10;

pub fn write(f: &mut Formatter<'_>, report: &Report<'_>) -> fmt::Result {
    for (index, finding) in report.findings.iter().enumerate() {
        headline(f, finding)?;
        let details = if index < MOST_EXPLAINED { phrases::details(finding) } else { Vec::new() };
        details.iter().try_for_each(|(label, texts)| labelled(f, label, texts))?;
        if !details.is_empty() || index + 1 == report.findings.len() {
            writeln!(f)?;
        }
    }
    paragraph(f, DIM, "", &format!("{}: {}", report.source, phrases::period(report)))?;
    phrases::without_agent(report).map_or(Ok(()), |note| paragraph(f, DIM, "", note))?;
    // A set may have hundreds of pods, and each can be asked for by itself.
    report.containers.iter().filter(|_| !report.is_of_set).try_for_each(|it| usage(f, it, report))?;
    if let Some(all) = &report.all_pods {
        workloads(f, all, report)?;
    } else {
        let mut seen = report.containers.iter().filter(|it| it.best_usage().samples > 0 || it.oom_kills > 0);
        seen.try_for_each(|it| advice(f, &it.key.to_string(), &it.advice))?;
    }
    if let Some(comparison) = &report.comparison {
        heading(f, &format!("Compared with {}", comparison.baseline))?;
        layout::table(f, &table::changes(comparison))?;
        phrases::doubts(comparison).iter().try_for_each(|doubt| paragraph(f, DOUBTFUL, "  ", doubt))?;
    }
    report.budget.as_ref().map_or(Ok(()), |judgement| budget(f, judgement, report))
}

fn usage(f: &mut Formatter<'_>, container: &Container<'_>, report: &Report<'_>) -> fmt::Result {
    heading(f, &phrases::title(container))?;
    if let Some(absence) = container.absence() {
        paragraph(f, PLAIN, "  ", &absence)?;
    } else {
        layout::table(f, &table::usage(container))?;
        for metric in Metric::ALL {
            writeln!(f, "  {:<8}{}", metric.name(), sparkline(container, metric))?;
        }
    }
    let kernel = phrases::kernel(container).into_iter().map(|(label, text)| format!("{label:<8}{text}"));
    let mut lines =
        kernel.chain([phrases::totals(container, report)]).chain(phrases::timeline(container, MOST_LISTED));
    lines.try_for_each(|line| paragraph(f, PLAIN, "  ", &line))
}

fn workloads(f: &mut Formatter<'_>, all: &AllPods, report: &Report<'_>) -> fmt::Result {
    heading(f, &count(all.pods.len(), "pod"))?;
    layout::table(f, &table::pods(all, report))?;
    paragraph(f, DIM, "  ", &phrases::total_note(all))?;
    for it in report.containers.iter().filter(|it| report.is_of_set && it.role != Some(Role::Init)) {
        let Some(absence) = it.absence() else { continue };
        paragraph(f, PLAIN, "  ", &format!("{}: {absence}", it.key))?;
    }
    let has_namespaces = !report.workloads.iter().map(|it| &it.name.namespace).all_equal();
    for Workload { name, pods, advice: by_name, .. } in &report.workloads {
        let namespace = if has_namespaces { format!(" in {}", name.namespace) } else { String::new() };
        let source = if pods.len() > 1 { ", from its busiest pod" } else { "" };
        for (container, it) in by_name {
            advice(f, &format!("{container} of {name}{namespace}{source}"), it)?;
        }
    }
    Ok(())
}

fn advice(f: &mut Formatter<'_>, subject: &str, advice: &Advice) -> fmt::Result {
    heading(f, &format!("Advice for {subject}"))?;
    phrases::resources(advice).unwrap_or_default().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
    phrases::basis(advice).iter().try_for_each(|line| paragraph(f, PLAIN, "  # ", line))
}

fn budget(f: &mut Formatter<'_>, judgement: &Judgement, report: &Report<'_>) -> fmt::Result {
    let Judgement { verdict, checks } = judgement;
    writeln!(f)?;
    let colour = if *verdict == Verdict::Within { GOOD } else { style(Some(*verdict)) };
    paragraph(f, colour, "", &format!("Budget: {verdict}"))?;
    checks.iter().try_for_each(|check| {
        let line = format!("{:<13}{}: {}", check.verdict, check.subject, phrases::check(check, report));
        paragraph(f, style(Some(check.verdict)), "  ", &line)
    })
}
