//! `why`: names the causes of deaths, with nothing installed in the cluster.
//!
//! It turns each pod's status and Events into the events that a collector would have recorded, adds them to any
//! real recording, and has the result analysed like a report. So `why` and `report` cannot disagree.

mod events;
mod logs;
mod notes;
mod output;
mod pods;
mod recordings;

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use podmonitor_analysis::deaths::{self, Death};
use podmonitor_analysis::{Report, Span};
use podmonitor_recording::time::elapsed;

use self::output::Answer;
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

    /// The answer's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let (subject, mut warnings) = (options.subject.as_ref(), Vec::new());
    let found = pods::find(cluster, subject)?;
    let mut recording = recordings::read(cluster, subject, &found.pods, &mut warnings)?;
    if let Some(absence) = found.absence.as_ref().filter(|_| recording.events.is_empty()) {
        for warning in &warnings {
            terminal::warn(warning);
        }
        bail!("{absence}");
    }
    let now = Timestamp::now();
    events::add(cluster, &found.pods, &mut recording, now, &mut warnings)?;

    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let is_recent = |death: &Death<'_>| subject.is_some() || elapsed(death.ending.time, now) <= RECENT;
    let groups = deaths::grouped(&report.containers, is_recent);
    let logs = logs::read(cluster, &groups, &found.pods, &mut warnings)?;
    let mut notes = Vec::from_iter(found.job_failure.clone());
    match subject {
        Some(subject) => {
            notes.extend(notes::on_pods(cluster, subject, &found.pods, &report, groups.is_empty())?);
        }
        None if found.pods.is_empty() => notes.push("It has no pods. Check the namespace's name.".to_owned()),
        None => notes.extend(notes::on_namespace(&report, |death| !is_recent(death))),
    }
    let answer =
        Answer { subject, namespace: cluster.namespace()?, flags: cluster.flags(), groups, logs, notes, now };
    match options.output {
        Format::Text => terminal::print_styled(&answer)?,
        Format::Json => {
            terminal::print_json(&answer.to_json())?;
            answer.notes.iter().for_each(terminal::say);
        }
    }
    for warning in &warnings {
        terminal::warn(warning);
    }
    Ok(())
}
