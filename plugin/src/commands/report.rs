//! `report`: loads a recording, prints its report and picks the exit code. `record --wait` ends here too.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use podmonitor_analysis::sizing::Policy;
use podmonitor_analysis::{Recording, Report, Span, wording};
use podmonitor_recording::text::printable;

use super::kills;
use crate::args::budget::BudgetFlags;
use crate::args::moment;
use crate::args::policy::PolicyFlags;
use crate::args::source::Source;
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::fetch::error::{Lost, NotFound};
use crate::render::{self, Format};
use crate::run_facts::RunFacts;
use crate::{folder, live, load, terminal};

/// What is asked of a recording.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportOptions {
    /// Only from this time on: 2026-12-25T09:00:00Z, a day, or a time ago such as 6h. UTC by default
    #[arg(long, value_name = "TIME", value_parser = moment::parse)]
    since: Option<Timestamp>,

    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = moment::parse)]
    until: Option<Timestamp>,

    /// Only this container; may be repeated
    #[arg(short, long = "container", value_name = "NAME", value_delimiter = ',')]
    containers: Vec<String>,

    /// What to draw on
    #[arg(id = "readings", long = "source", value_enum, value_name = "KIND", default_value_t)]
    readings: Readings,

    /// The report's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    #[command(flatten)]
    policy: PolicyFlags,

    #[command(flatten)]
    baseline: Baseline,

    /// Keep this run in this folder as the next baseline, in place of the last, if it passes
    #[arg(long, value_name = "DIR", help_heading = "Comparison")]
    save: Option<PathBuf>,

    /// Pass if the baseline does not exist yet, or lacks a container, and say so
    #[arg(long, requires = "baseline", help_heading = "Comparison")]
    allow_missing_baseline: bool,

    #[command(flatten)]
    budget: BudgetFlags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Readings {
    /// The node agent's kernel readings where there are any, and samples elsewhere
    #[default]
    Best,
    /// Only the samples of the metrics API, as without the agent
    Metrics,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Comparison")]
struct Baseline {
    /// Compare with a folder, a .tar.gz, a CSV file, pm/NAME, pms/NAME, pvc/NAME or s3://… [default: this recording]
    #[arg(id = "baseline", long, value_name = "SOURCE")]
    source: Option<Source>,

    /// Compare with the samples from this time on
    #[arg(id = "baseline-since", long, value_name = "TIME", value_parser = moment::parse)]
    since: Option<Timestamp>,

    /// Compare with the samples before this time
    #[arg(id = "baseline-until", long, value_name = "TIME", value_parser = moment::parse)]
    until: Option<Timestamp>,
}

impl ReportOptions {
    /// Whether it asks for anything but the plain report.
    pub fn is_specific(&self) -> bool {
        self.budget.is_set()
            || self.has_baseline()
            || self.save.is_some()
            || self.since.or(self.until).is_some()
            || !self.containers.is_empty()
            || self.output != Format::Text
            || self.readings != Readings::Best
            || self.policy.policy() != Policy::default()
    }

    fn load(&self, cluster: &Cluster, source: &Source) -> Result<Recording> {
        // A run that is saved keeps every reading.
        let spans = self.spans();
        let mut recording = load::recording(cluster, source, self.save.is_none().then_some(&spans))?;
        if self.readings == Readings::Metrics {
            recording.kernel.clear();
        }
        Ok(recording)
    }

    fn has_baseline(&self) -> bool {
        self.baseline.source.is_some() || self.baseline.since.or(self.baseline.until).is_some()
    }

    /// Of the run, and of its baseline.
    fn spans(&self) -> [Span; 2] {
        let Baseline { since, until, .. } = self.baseline;
        [Span { since: self.since, until: self.until }, Span { since, until }]
    }

    /// Does all that can fail before there is a recording, so that a long wait does not end in a typo.
    /// It returns what `--baseline` names, unless that does not exist yet.
    pub fn prepare(&self, cluster: &Cluster, source: &Source) -> Result<Option<Recording>> {
        for (Span { since, until }, flags) in self.spans().into_iter().zip(["--", "--baseline-"]) {
            ensure!(until.is_none() || since < until, "{flags}since is not before {flags}until; swap them");
        }
        let baseline = match self.baseline.source.as_ref().map(|it| self.load(cluster, it)) {
            Some(Err(error)) if error.is::<NotFound>() => {
                let remedy = "For a pipeline's first run, add --allow-missing-baseline";
                ensure!(self.allow_missing_baseline, "{error:#}. {remedy}");
                None
            }
            loaded => loaded.transpose()?,
        };
        if let Some(save) = &self.save {
            folder::prepare_to_save(save, source.path())?;
        }
        Ok(baseline)
    }

    pub fn print(
        &self,
        cluster: &Cluster,
        source: &Source,
        baseline: Option<&Recording>,
        facts: &RunFacts,
    ) -> Result<Exit> {
        let Self { containers, budget, output, save, allow_missing_baseline, .. } = self;
        let [span, _] = self.spans();
        let mut recording = match self.load(cluster, source) {
            Err(error) if error.is::<Lost>() && budget.is_set() => {
                terminal::error(&error.context("cannot tell"));
                return Ok(Exit::CannotTell);
            }
            Err(error)
                if error.is::<NotFound>()
                    && facts.began.is_none()
                    && save.is_none()
                    && self.readings == Readings::Best =>
            {
                live::recording::of(cluster, source, error)?
            }
            other => other?,
        };
        facts.apply_to(&mut recording);
        check_names(&recording, containers)?;
        let policy = self.policy.policy();
        let mut report = Report::with_policy(title(source, span), &recording, span, containers, policy);
        report.findings.splice(..0, facts.failure.clone().map(Into::into));
        if self.has_baseline() {
            let baseline = if self.baseline.source.is_some() { baseline } else { Some(&recording) };
            self.compare(&mut report, source, baseline);
        }
        if budget.is_set() {
            let is_live = facts.began.is_some();
            let kills = if budget.no_oom && (is_live || matches!(source, Source::Monitor(_) | Source::Set(_)))
            {
                kills::in_incidents(cluster, &recording, span, is_live, &mut report.warnings)?
            } else {
                Vec::new()
            };
            report.judge(&budget.to_budget(*allow_missing_baseline, kills), !containers.is_empty());
        }
        render::print(&report, *output)?;
        for warning in &report.warnings {
            terminal::warn(warning);
        }
        let exit = report.budget.as_ref().map_or(Exit::Success, |judgement| judgement.verdict.into());
        match save {
            // A run that failed would let the same failure pass the next time.
            Some(path) if exit != Exit::Success || facts.failure.is_some() || facts.is_partial => {
                terminal::say(format!("This run did not pass, so it was not saved to {}", path.display()));
            }
            Some(path) if report.from.is_none() => {
                terminal::say(format!("This run has no samples, so it was not saved to {}", path.display()));
            }
            Some(path) => {
                recording.keep_only_span(span);
                folder::save(&recording, path)?;
                terminal::say(format!("Saved this run to {} as the next baseline", path.display()));
            }
            None => {}
        }
        Ok(exit)
    }

    fn compare(&self, report: &mut Report<'_>, source: &Source, baseline: Option<&Recording>) {
        let [_, span] = self.spans();
        let other = self.baseline.source.as_ref();
        let title = title(other.unwrap_or(source), span);
        let Some(recording) = baseline else {
            report.warnings.push(format!("there is no baseline at {title} yet, so nothing was compared"));
            return;
        };
        let baseline = Report::new(title, recording, span, &self.containers);
        if other.is_some() {
            report.warnings.extend(baseline.warnings.iter().map(|it| format!("in the baseline, {it}")));
        }
        report.compare_with(&baseline);
    }
}

/// A mistyped name must not pass as a container that is within its budget.
fn check_names(recording: &Recording, names: &[String]) -> Result<()> {
    let known = recording.container_names();
    if let Some(name) = names.iter().find(|name| !known.is_empty() && !known.contains(name.as_str())) {
        bail!("the recording has no container {name}; choose from {}", Vec::from_iter(known).join(", "));
    }
    Ok(())
}

fn title(source: &Source, span: Span) -> String {
    let bound = |word, time: Option<_>| {
        time.map(|time| format!(" {word} {}", wording::time(time))).unwrap_or_default()
    };
    printable(&format!("{source}{}{}", bound("since", span.since), bound("until", span.until)))
}
