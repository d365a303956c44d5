//! `why`: names the causes of deaths, with or without anything installed in the cluster.
//!
//! The agent's incidents come first, then the deaths in any recording, and then those that only a pod's status shows.

mod answer;
mod curves;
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
mod statuses;
mod text;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use podmonitor_analysis::report::deaths::{self, Death};
use podmonitor_analysis::{Container, Report, Span};
use podmonitor_client::explain;
use podmonitor_client::pod::Pod;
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
    print(&answer, &[], &[], options.output)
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
    let (events, refusal) =
        match statuses::list_events(cluster, &found.pods, &recording, warnings)?.transpose() {
            Ok(events) => (events, None),
            Err(error) => (None, Some(error)),
        };
    if let Some(events) = &events {
        statuses::add_events(events, &found.pods, &mut recording, now);
    }

    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let unrecorded = statuses::endings(&found.pods, events.as_ref(), &recording, &report.containers, now);
    let unrecorded = unrecorded.iter().filter_map(|(key, workload, end)| Death::new(key, workload, end));
    let all = incidents::merge(&own, deaths::of(&report.containers).chain(unrecorded));
    let restarts = notes::unexplained_restarts(&found.pods, &report, &all);
    let (recent, old): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|death| subject.is_some() || elapsed(death.time, now) <= RECENT);
    let mut answer = Answer::new(subject, deaths::grouped(recent), &incidents, now);
    answer.scope =
        format!("in namespace {}", cluster.namespace()?) + subject.map_or(" in the last 24h", |_| "");
    answer.flags = cluster.flags();
    if options.logs || options.output == Format::Text {
        logs::add(cluster, &mut answer.groups, &found.pods, events.as_ref(), warnings)?;
    }
    revisions::add(cluster, &mut answer.groups)?;
    let living = living::warnings(cluster, &found.pods)?;
    warnings.extend(refusal.as_ref().or(living.as_ref().err()).map(|error| {
        format!(
            "cannot list events, which show the kubelet's kills and the agent's warnings: {}",
            explain(error)
        )
    }));
    answer.living = living.unwrap_or_default();
    answer.notes.extend(found.job_failure.iter().cloned().chain(restarts));
    let notes = match subject {
        Some(subject) => notes::on_pods(cluster, subject, &found.pods, &report, &answer)?,
        None if found.pods.is_empty() && own.is_empty() => {
            vec!["It has no pods. Check the namespace's name.".to_owned()]
        }
        None => Vec::from_iter(notes::on_old_deaths(old.len())),
    };
    answer.notes.extend(notes);
    print(&answer, &report.containers, &found.pods, options.output)
}

fn print(answer: &Answer<'_>, containers: &[Container<'_>], pods: &[Pod], format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::print_styled(text::Text(answer)),
        Format::Json => {
            terminal::print_json(&json::of(answer))?;
            answer.notes.iter().for_each(terminal::say);
            Ok(())
        }
        Format::Html => {
            let page = page::of(answer, containers, pods)?;
            terminal::print(|out| out.write_all(page.as_bytes()))
        }
    }
}
