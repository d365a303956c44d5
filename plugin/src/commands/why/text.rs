//! The answer for a terminal.

use std::fmt::{self, Formatter};

use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::readings::Metric;
use podmonitor_analysis::wording::time;

use super::answer::{Answer, Group, HEADINGS, MOST_EXPLAINED, MOST_ROWS};
use super::curves::{self, Plot};
use crate::render::layout::{headline, labelled, paragraph, table};
use crate::render::table::Table;
use crate::render::{phrases, sparkline};
use crate::terminal::{DOUBTFUL, PLAIN};

const CURVE_WIDTH: usize = 48;

impl fmt::Display for Answer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let explained = self.groups.len().min(if self.subject.is_some() { MOST_EXPLAINED } else { 1 });
        let has_overview = explained < self.groups.len();
        if self.groups.is_empty() {
            paragraph(f, PLAIN, "", &self.nothing_died())?;
        } else if has_overview {
            table(f, &Table::new(&HEADINGS, 2, self.overview()))?;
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
        let hint =
            has_overview.then(|| format!("`kubectl pm why POD{}` explains each of the others.", self.flags));
        if explained + self.living.len() > 0 && (has_overview || !self.notes.is_empty()) {
            writeln!(f)?;
        }
        hint.iter().chain(&self.notes).try_for_each(|note| paragraph(f, PLAIN, "", note))
    }
}

impl Answer<'_> {
    fn explain(&self, f: &mut Formatter<'_>, group: &Group<'_>) -> fmt::Result {
        let latest = &group.deaths.latest;
        let finding = group.finding(&format!(", {} ({})", self.ago(latest.time), time(latest.time)));
        headline(f, &finding)?;
        let mut details = phrases::details(&finding);
        let remedy = details.pop();
        let plots = group.incident.map(curves::of).unwrap_or_default();
        let drawn = |metric| {
            let wanted =
                plots.iter().filter(|plot| plot.metric == metric && bears_on(plot, latest.diagnosis.cause));
            wanted.map(draw).collect()
        };
        details.extend([("Memory", drawn(Metric::Memory)), ("CPU", drawn(Metric::Cpu))]);
        details.extend([("Before", group.history.clone())].into_iter().chain(remedy));
        details.push(("Its log", group.log.clone()));
        details.iter().try_for_each(|(label, texts)| labelled(f, label, texts))
    }

    fn warnings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for warning in self.living.iter().take(MOST_EXPLAINED) {
            writeln!(f)?;
            let (key, ago) = (&warning.key, self.ago(warning.time));
            paragraph(f, DOUBTFUL, "", &format!("{key} is running, and the agent warned of it {ago}."))?;
            labelled(f, "Warning", std::slice::from_ref(&warning.message))?;
            labelled(f, "Do this", &[warning.remedy.to_owned()])?;
        }
        match self.living.len().saturating_sub(MOST_EXPLAINED) {
            0 => Ok(()),
            rest => paragraph(f, PLAIN, "", &format!("There are {rest} more warnings; -o json has all.")),
        }
    }
}

/// The page has every plot. A terminal gets those that help with this cause.
fn bears_on(plot: &Plot<'_>, cause: Cause) -> bool {
    match plot.metric {
        Metric::Memory if plot.neighbour.is_some() => matches!(cause, Cause::PodLimit | Cause::Evicted),
        Metric::Memory => plot.values.len() > 2 || cause.is_oom_kill(),
        Metric::Cpu => matches!(cause, Cause::ProbeFailed | Cause::DeadlineExceeded),
    }
}

/// Each bar is the highest of its steps, so no spike is lost.
fn draw(plot: &Plot<'_>) -> String {
    let (length, width) = (plot.values.len(), plot.values.len().min(CURVE_WIDTH));
    let highest =
        |bar: usize| plot.values[bar * length / width..(bar + 1) * length / width].iter().flatten().max();
    let bars = (0..width).map(|bar| highest(bar).map_or('·', |value| sparkline::bar(*value, plot.top())));
    format!("{}  {}", bars.collect::<String>(), plot.caption())
}
