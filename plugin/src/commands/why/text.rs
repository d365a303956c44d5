//! The answer for a terminal.

use std::fmt::{self, Formatter};

use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::wording::time;

use super::answer::{Answer, Group, MOST_EXPLAINED, MOST_ROWS};
use super::curves;
use crate::render::chart::Chart;
use crate::render::layout::{headline, labelled, paragraph, table};
use crate::render::{phrases, sparkline};
use crate::terminal::{BAD, DOUBTFUL, PLAIN};

const CURVE_WIDTH: usize = 48;

impl fmt::Display for Answer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let explained = self.groups.len().min(if self.subject.is_some() { MOST_EXPLAINED } else { 1 });
        let has_overview = explained < self.groups.len();
        self.obstacles(f)?;
        if self.groups.is_empty() && self.obstacles.is_empty() {
            paragraph(f, PLAIN, "", &self.nothing_died())?;
        } else if has_overview {
            table(f, &self.overview(|time| self.ago(time)))?;
        }
        if self.groups.len() > MOST_ROWS {
            let note = format!("These are the worst {MOST_ROWS} of {}; -o json has all.", self.groups.len());
            paragraph(f, PLAIN, "  ", &note)?;
        }
        for (index, group) in self.groups.iter().take(explained).enumerate() {
            if index > 0 || has_overview {
                writeln!(f)?;
            }
            self.explain(f, group)?;
        }
        self.warnings(f)?;
        let namespace = if self.has_namespaces { " -n NAMESPACE" } else { "" };
        let hint = has_overview
            .then(|| format!("`kubectl pm why POD{namespace}{}` explains each of the others.", self.flags));
        if explained + self.obstacles.len() + self.living.len() > 0
            && (has_overview || !self.notes.is_empty())
        {
            writeln!(f)?;
        }
        hint.iter().chain(&self.notes).try_for_each(|note| paragraph(f, PLAIN, "", note))
    }
}

impl Answer<'_> {
    fn obstacles(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, obstacle) in self.obstacles.iter().take(MOST_ROWS).enumerate() {
            if (1..=MOST_EXPLAINED).contains(&index) {
                writeln!(f)?;
            }
            if index < MOST_EXPLAINED {
                paragraph(f, BAD, "", &self.headline(obstacle))?;
                obstacle
                    .details()
                    .iter()
                    .try_for_each(|(label, text)| labelled(f, label, std::slice::from_ref(text)))?;
            } else {
                paragraph(f, PLAIN, "", &format!("{} ({})", self.headline(obstacle), obstacle.reason))?;
            }
        }
        if let rest @ 1.. = self.obstacles.len().saturating_sub(MOST_ROWS) {
            paragraph(f, PLAIN, "", &format!("There are {rest} more; -o json has all."))?;
        }
        if self.obstacles.is_empty() || self.groups.is_empty() { Ok(()) } else { writeln!(f) }
    }

    fn explain(&self, f: &mut Formatter<'_>, group: &Group<'_>) -> fmt::Result {
        let latest = &group.deaths.latest;
        let finding = self.finding(group, &format!(", {} ({})", self.ago(latest.time), time(latest.time)));
        headline(f, &finding)?;
        let mut details = phrases::details(&finding);
        let remedy = details.pop();
        let cause = latest.diagnosis.cause;
        let with_neighbours = matches!(cause, Cause::PodLimit | Cause::Evicted);
        let charts = group.incident.map(|it| curves::of(it, with_neighbours)).unwrap_or_default();
        let drawn = |metric| {
            charts.iter().filter(|it| it.metric == metric && bears_on(it, cause)).map(draw).collect()
        };
        details.push(("Error", group.error.clone()));
        details.extend([("Memory", drawn(Metric::Memory)), ("CPU", drawn(Metric::Cpu))]);
        details.extend([("Before", group.history.clone())].into_iter().chain(remedy));
        details.push(("Its log", group.log.clone()));
        details.iter().try_for_each(|(label, texts)| labelled(f, label, texts))
    }

    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for warning in self.living.iter().take(MOST_EXPLAINED) {
            writeln!(f)?;
            let (key, ago) = (self.name(&warning.key), self.ago(warning.time));
            let state = if warning.time == self.now {
                "is in trouble now".to_owned()
            } else {
                format!("the agent warned of it {ago}")
            };
            paragraph(f, DOUBTFUL, "", &format!("{key} is running, and {state}."))?;
            labelled(f, "Warning", std::slice::from_ref(&warning.message))?;
            labelled(f, "Do this", &[warning.remedy.to_owned()])?;
        }
        match self.living.len().saturating_sub(MOST_EXPLAINED) {
            0 => Ok(()),
            rest => paragraph(f, PLAIN, "", &format!("There are {rest} more warnings; -o json has all.")),
        }
    }
}

/// The page has every chart. A terminal gets those that help with this cause.
fn bears_on(chart: &Chart, cause: Cause) -> bool {
    match chart.metric {
        Metric::Memory => chart.lines[0].points.len() > 2 || cause.is_oom_kill(),
        Metric::Cpu => matches!(cause, Cause::ProbeFailed | Cause::DeadlineExceeded),
    }
}

/// Each bar is the highest of its steps, so no spike is lost.
fn draw(chart: &Chart) -> String {
    let points = &chart.lines[0].points;
    let width = points.len().min(CURVE_WIDTH);
    let top = chart.values().fold(0.0, f64::max);
    let bars = (0..width).map(|bar| {
        let steps = &points[bar * points.len() / width..(bar + 1) * points.len() / width];
        let highest = steps.iter().filter_map(|(_, value)| *value).reduce(f64::max);
        highest.map_or('·', |value| sparkline::bar(value / top))
    });
    format!("{}  {}", bars.collect::<String>(), chart.caption)
}
