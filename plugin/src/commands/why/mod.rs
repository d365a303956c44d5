//! `why`: names the causes of deaths, with or without anything installed in the cluster.
//!
//! The agent's incidents come first. For any other death it turns the pod's status and Events into the events that a
//! collector would have recorded, adds them to any real recording, and has the result analysed like a report. So for those
//! deaths `why` and `report` have the same rules.

mod answer;
mod curves;
mod events;
mod history;
pub(super) mod incidents;
mod json;
mod living;
mod logs;
mod notes;
mod page;
mod pods;
mod recordings;
mod revisions;
mod saved;
mod text;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use podmonitor_analysis::deaths;
use podmonitor_analysis::{Container, Report, Span};
use podmonitor_recording::time::elapsed;

use self::answer::Answer;
use crate::args::subject::{self, Subject};
use crate::cluster::Cluster;
use crate::terminal;

/// A pod's status may hold an end from months ago.
const RECENT: Duration = Duration::from_hours(24);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A pod, or deployment/NAME, statefulset/NAME, daemonset/NAME, job/NAME or cronjob/NAME [default: all that died in the last 24h]
    #[arg(value_name = "POD|KIND/NAME", value_parser = subject::parse)]
    subject: Option<Subject>,

    /// Read incidents that `kubectl get pmi -o yaml` or `-o json` saved, and no cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// The answer's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Add the end of each container's log to -o json or -o html. A log may hold secrets, so only text has it by default
    #[arg(long, conflicts_with = "from")]
    logs: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// One page that needs no network, to attach to a ticket
    Html,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let mut warnings = Vec::new();
    let outcome = match &options.from {
        Some(path) => from_file(path, options, &mut warnings),
        None => from_cluster(cluster, options, &mut warnings),
    };
    for warning in &warnings {
        terminal::warn(warning);
    }
    outcome
}

fn from_file(path: &Path, options: &Options, warnings: &mut Vec<String>) -> Result<()> {
    let (subject, incidents) = (options.subject.as_ref(), saved::read(path, warnings)?);
    let wanted = incidents.iter().filter(|it| it.is_of(subject)).map(incidents::Incident::death);
    let mut answer = Answer::new(subject, deaths::grouped(wanted), &incidents, Timestamp::now());
    answer.scope = format!("in {}", path.display());
    answer.flags = format!(" --from {}", path.display());
    print(&answer, &[], options.output)
}

fn from_cluster(cluster: &Cluster, options: &Options, warnings: &mut Vec<String>) -> Result<()> {
    let subject = options.subject.as_ref();
    let found = pods::find(cluster, subject)?;
    let incidents = incidents::list(cluster, warnings)?;
    let own: Vec<_> = incidents.iter().filter(|it| it.is_of(subject)).collect();
    let mut recording = recordings::read(cluster, subject, &found.pods, warnings)?;
    if let Some(absence) = found.absence.as_ref().filter(|_| recording.events.is_empty() && own.is_empty()) {
        bail!("{absence}");
    }
    let now = Timestamp::now();
    events::add(cluster, &found.pods, &mut recording, now, warnings)?;

    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let all = incidents::merge(&own, deaths::of(&report.containers));
    let (recent, old): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|death| subject.is_some() || elapsed(death.time, now) <= RECENT);
    let mut answer = Answer::new(subject, deaths::grouped(recent), &incidents, now);
    answer.scope =
        format!("in namespace {}", cluster.namespace()?) + subject.map_or(" in the last 24h", |_| "");
    answer.flags = cluster.flags();
    if options.logs || options.output == Format::Text {
        logs::add(cluster, &mut answer.groups, &found.pods, warnings)?;
    }
    revisions::add(cluster, &mut answer.groups)?;
    answer.living = living::warnings(cluster, &found.pods, warnings)?;
    answer.notes.extend(found.job_failure.clone());
    let notes = match subject {
        Some(subject) => notes::on_pods(cluster, subject, &found.pods, &report, &answer)?,
        None if found.pods.is_empty() && own.is_empty() => {
            vec!["It has no pods. Check the namespace's name.".to_owned()]
        }
        None => notes::on_namespace(&report, &answer, old.len()),
    };
    answer.notes.extend(notes);
    print(&answer, &report.containers, options.output)
}

fn print(answer: &Answer<'_>, containers: &[Container<'_>], format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::print_styled(text::Text(answer)),
        Format::Json => {
            terminal::print_json(&json::of(answer))?;
            answer.notes.iter().for_each(terminal::say);
            Ok(())
        }
        Format::Html => {
            let page = page::of(answer, containers)?;
            terminal::print(|out| out.write_all(page.as_bytes()))
        }
    }
}
