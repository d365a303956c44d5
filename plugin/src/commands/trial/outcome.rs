//! The result of a trial, in each format. It serializes as the JSON.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use anyhow::Result;
use itertools::Itertools;
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::budget::Verdict;
use podmonitor_analysis::readings::Values;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::trial::{self, Finding};
use podmonitor_analysis::wording::seconds;
use serde::Serialize;

use super::watch::Watched;
use crate::cluster::Cluster;
use crate::commands::advise::{Change, Difference};
use crate::exit::Exit;
use crate::render::layout::{paragraph, style};
use crate::render::markdown::{self, Text};
use crate::render::table::Table;
use crate::terminal::{self, GOOD, PLAIN};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For a pull request
    Markdown,
}

#[derive(Serialize)]
pub struct Outcome {
    #[serde(serialize_with = "trial::by_name")]
    verdict: Verdict,
    #[serde(flatten)]
    workload: WorkloadName,
    seconds: u64,
    containers: Vec<Tried>,
    deaths: Vec<Death>,
    findings: Vec<Finding>,
    notes: Vec<String>,
    /// The command that writes what was tried, if it held.
    write: Option<String>,
    #[serde(skip)]
    differences: Vec<String>,
}

#[derive(Serialize)]
struct Tried {
    container: String,
    current: Values,
    #[serde(rename = "tried")]
    new: Values,
}

/// Such as `app limits.memory 1Gi → 512Mi`.
pub fn differences(changes: &[Change]) -> Vec<String> {
    let of_change = |change: &Change| {
        let line = |Difference { list, metric, old, new }| {
            let old = old.map_or("none".to_owned(), |old| metric.written(old));
            format!("{} {list}.{} {old} → {}", change.container, metric.resource(), metric.written(new))
        };
        change.differences().map(line).collect::<Vec<_>>()
    };
    changes.iter().flat_map(of_change).collect()
}

impl Outcome {
    /// There is at least one change. `kept` are the other containers.
    pub fn new(
        cluster: &Cluster,
        changes: &[Change],
        kept: &[Change],
        Watched { time, deaths, mut findings, mut notes }: Watched,
    ) -> Self {
        findings.sort_by_key(|it| Reverse(it.verdict));
        let (verdict, workload) =
            (findings.first().map_or(Verdict::CannotTell, |it| it.verdict), changes[0].workload.clone());
        if changes.iter().flat_map(Change::differences).all(|it| it.list == "requests") {
            notes.push(
                "Only requests changed. They matter when a node is full, so eviction was not tested."
                    .to_owned(),
            );
        }
        // All values are named, so that advice which has moved since does not get in.
        let sets = changes.iter().chain(kept).flat_map(|change| {
            let all = change.new.entries().into_iter();
            all.filter_map(|(list, metric, new)| {
                Some(format!("{}.{list}.{}={}", change.container, metric.resource(), metric.written(new?)))
            })
        });
        let write = (verdict == Verdict::Within).then(|| {
            format!("kubectl pm advise {workload}{} --set {} --write PATH", cluster.flags(), sets.format(","))
        });
        let containers = changes
            .iter()
            .map(|it| Tried { container: it.container.clone(), current: it.old, new: it.new })
            .collect();
        Self {
            verdict,
            workload,
            seconds: time.as_secs(),
            containers,
            deaths,
            findings,
            notes,
            write,
            differences: differences(changes),
        }
    }

    pub fn print(&self, format: Format) -> Result<Exit> {
        match format {
            Format::Text => terminal::print_styled(fmt::from_fn(|f| self.text(f)))?,
            Format::Json => terminal::print_json(self)?,
            Format::Markdown => terminal::print_styled(fmt::from_fn(|f| self.markdown(f)))?,
        }
        Ok(self.verdict.into())
    }

    fn headline(&self) -> String {
        let (workload, time) = (&self.workload, seconds(self.seconds));
        match self.verdict {
            Verdict::Within => format!("The new resources of {workload} held for {time}."),
            Verdict::Over => format!("The new resources of {workload} did harm within {time}."),
            Verdict::CannotTell => {
                format!("Cannot tell from {time} whether the new resources of {workload} hold.")
            }
        }
    }

    fn text(&self, f: &mut Formatter<'_>) -> fmt::Result {
        paragraph(
            f,
            if self.verdict == Verdict::Within { GOOD } else { style(Some(self.verdict)) },
            "",
            &self.headline(),
        )?;
        for Finding { about, verdict, detail } in &self.findings {
            paragraph(f, style(Some(*verdict)), "  ", &format!("{about}: {detail}"))?;
        }
        self.notes.iter().try_for_each(|note| paragraph(f, PLAIN, "", note))?;
        self.write.iter().try_for_each(|command| writeln!(f, "To put them in your files:\n  {command}"))
    }

    fn markdown(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "### PodMonitor: trial on one pod\n\n**{}**", Text(&self.headline()))?;
        markdown::list(f, &self.differences, |f, line| writeln!(f, "- {}", Text(line)))?;
        let rows = self
            .findings
            .iter()
            .map(|it| [it.about.clone(), trial::name(it.verdict).replace('_', " "), it.detail.clone()]);
        markdown::table(f, &Table::new(&["Check", "Result", "Detail"], 3, rows))?;
        markdown::list(f, &self.notes, |f, note| writeln!(f, "- Note: {}", Text(note)))
    }
}
