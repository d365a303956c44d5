//! `why`: names the causes of deaths, with or without anything installed in the cluster.
//!
//! The agent's incidents come first, then the deaths in any recording, and then those that only a pod's status shows.

mod answer;
mod curves;
mod history;
pub(super) mod incidents;
mod inquiry;
mod levels;
mod living;
mod logs;
mod notes;
mod obstacles;
mod page;
mod recordings;
mod revisions;
mod statuses;
mod text;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use askama::Template;
use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::cause::Log;
use podmonitor_analysis::report::deaths::{self, Death};
use podmonitor_analysis::{Container, Recording, Report, Span};
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;

use self::answer::Answer;
use self::inquiry::Inquiry;
use self::logs::Shown;
use crate::args::subject::{Scope, Subject};
use crate::cluster::Cluster;
use crate::terminal;

/// A pod's status may hold an end from months ago.
const RECENT: Duration = Duration::from_hours(24);

#[derive(Debug, Default, clap::Args)]
pub struct Options {
    /// A pod, or deployment/NAME, statefulset/NAME, daemonset/NAME, job/NAME, cronjob/NAME or node/NAME [default: all that died in the last 24h]
    #[arg(value_name = "POD|KIND/NAME", value_parser = Scope::parse)]
    subject: Option<Scope>,

    /// In every namespace
    #[arg(short = 'A', long, conflicts_with = "subject")]
    all_namespaces: bool,

    /// Read incidents that `kubectl get pmi -o yaml` or `-o json` saved, and no cluster
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// The answer's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Add each container's error, or the end of its log, to -o json or -o html. A log may hold secrets, so only text has it by default
    #[arg(long, conflicts_with = "from")]
    logs: bool,

    /// Show this many of the last lines of each log [default: 10, and only where no error is found]
    #[arg(long, value_name = "LINES", conflicts_with = "from")]
    tail: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// One page that needs no network, to attach to a ticket
    Html,
}

impl Options {
    pub fn of(pod: String) -> Self {
        Self { subject: Some(Scope::Subject(Subject::Pod(pod))), ..Self::default() }
    }

    fn node(&self) -> Option<&str> {
        self.subject.as_ref()?.node()
    }

    fn shown(&self) -> Shown {
        if self.logs || self.output == Format::Text {
            return self.tail.map_or(Shown::Error, Shown::ErrorAndTail);
        }
        if self.tail.is_some() {
            terminal::warn("this format has no log lines without --logs, so --tail adds none");
        }
        Shown::Nothing
    }
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<()> {
    let Some(path) = &options.from else { return from_cluster(cluster, options) };
    let subject = options.subject.as_ref().and_then(Scope::subject);
    let mut incidents = incidents::read(path)?;
    let namespace = cluster.named_namespace().filter(|_| !options.all_namespaces);
    incidents.retain(|it| namespace.is_none_or(|namespace| it.death.key.namespace == namespace));
    incidents.retain(|it| options.node().is_none_or(|node| it.spec.node_name == node));
    for incident in &mut incidents {
        logs::review(&mut incident.death, &Log::NotSaved);
    }
    let mut answer = Answer::new(subject, incidents::merge(&incidents, subject, []), &incidents);
    let (file, within) = (path.display().to_string(), namespace.map(|it| format!("namespace {it} of ")));
    answer.scope = format!("in {}{}", within.unwrap_or_default(), printable(&file));
    answer.flags = format!(
        "{} --from {}",
        namespace.map(|it| format!(" -n {it}")).unwrap_or_default(),
        shell_words::quote(&printable(&file))
    );
    answer.has_namespaces = !incidents.iter().map(|it| &it.death.key.namespace).all_equal();
    print(&answer, &[], &[], options.output)
}

fn from_cluster(cluster: &Cluster, options: &Options) -> Result<()> {
    let subject = options.subject.as_ref().and_then(Scope::subject);
    let is_of_all =
        options.all_namespaces || (options.node().is_some() && cluster.named_namespace().is_none());
    let namespace = if is_of_all { None } else { Some(cluster.namespace()?) };
    let inquiry = Inquiry::new(cluster, namespace, subject, options.node())?;
    let mut incidents = incidents::list(&inquiry.objects(), |it| terminal::warn(&it))?;
    incidents.retain(|it| options.node().is_none_or(|node| it.spec.node_name == node));
    let has_incidents = incidents.iter().any(|it| it.is_of(subject));
    let mut recording = recordings::read(&inquiry)?;
    if recording.events.is_empty()
        && !has_incidents
        && let Some(absence) = inquiry.absence()?
    {
        bail!("{absence}");
    }
    let events = statuses::events(&inquiry, &mut recording)?;

    let report = Report::new(String::new(), &recording, Span::default(), &[]);
    let unrecorded = statuses::deaths(&inquiry.pods, events.as_ref(), &recording, &report.containers);
    let mut others: Vec<_> = deaths::of(&report.containers).chain(unrecorded).collect();
    levels::review(cluster, incidents.iter_mut().map(|it| &mut it.death).chain(&mut others))?;
    let mut deaths = incidents::merge(&incidents, subject, others);
    let restarts = notes::unexplained_restarts(&inquiry.pods, &report, &deaths);
    let old =
        deaths.extract_if(.., |it| subject.is_none() && elapsed(it.time, Timestamp::now()) > RECENT).count();

    let mut answer = Answer::new(subject, deaths, &incidents);
    let on_node = options.node().map(|node| format!("on node {node}, ")).unwrap_or_default();
    answer.scope = on_node + &inquiry.objects().to_string() + subject.map_or(" in the last 24h", |_| "");
    answer.flags = cluster.flags();
    answer.has_namespaces = is_of_all;
    answer.obstacles = obstacles::find(&inquiry)?;
    logs::add(&inquiry, &mut answer.groups, events.as_ref(), options.shown())?;
    answer.regroup(&incidents);
    revisions::add(&inquiry, &mut answer.groups)?;
    living::add(&inquiry, &mut answer)?;
    answer.notes.extend(notes::job_failure(&inquiry)?.into_iter().chain(restarts));
    answer.notes.extend(match subject {
        Some(subject) => notes::on_pods(subject, &inquiry.pods, &report, &answer),
        None if inquiry.pods.is_empty() && !has_incidents && answer.obstacles.is_empty() => {
            vec![format!(
                "It has no pods. Check the {}'s name.",
                options.node().map_or("namespace", |_| "node")
            )]
        }
        None => Vec::from_iter(notes::on_old_deaths(old)),
    });
    print(&answer, &report.containers, &inquiry.pods, options.output)
}

/// Those that one pod's status shows, reviewed by its log.
pub fn deaths_of(cluster: &Cluster, pod: &str) -> Result<Vec<Death>> {
    let subject = Subject::Pod(pod.to_owned());
    let (inquiry, mut recording) =
        (Inquiry::new(cluster, Some(cluster.namespace()?), Some(&subject), None)?, Recording::default());
    let events = statuses::events(&inquiry, &mut recording)?;
    let mut answer =
        Answer::new(Some(&subject), statuses::deaths(&inquiry.pods, events.as_ref(), &recording, &[]), &[]);
    logs::add(&inquiry, &mut answer.groups, events.as_ref(), Shown::Nothing)?;
    Ok(answer.groups.into_iter().map(|group| group.deaths.latest).collect())
}

fn print(answer: &Answer<'_>, containers: &[Container<'_>], pods: &[Pod], format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::print_styled(answer),
        Format::Json => {
            terminal::print_json(&answer.json())?;
            answer.notes.iter().for_each(terminal::say);
            Ok(())
        }
        Format::Html => terminal::print(|out| page::of(answer, containers, pods).write_into(out)),
    }
}
