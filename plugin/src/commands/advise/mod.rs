//! `advise`: requests and limits for every workload. It only reads.
//!
//! [`evidence`] says what each workload used, [`workloads`] and [`guards`] how it is now and what a change must
//! respect, and [`podmonitor_analysis::sizing`] decides. The rest shows the [`answer`].

mod answer;
mod evidence;
mod guards;
mod list;
mod page;
mod patch;
mod pod_spec;
mod tables;
mod text;
mod workloads;

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Note, Sizing, Workload};
use podmonitor_analysis::wording::count;
use podmonitor_api::duration;

use self::answer::{Answer, Basis};
use self::evidence::Evidence;
use self::guards::Guards;
use self::list::Scope;
use crate::args::factors::FactorFlags;
use crate::args::moment;
use crate::args::subject::{self, Subject};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::terminal;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// deployment/NAME, statefulset/NAME, daemonset/NAME, job/NAME, cronjob/NAME, or a pod without a controller [default: all]
    #[arg(value_name = "KIND/NAME", value_parser = subject::parse, conflicts_with_all = ["all_namespaces", "selector"])]
    subject: Option<Subject>,

    /// In every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only the workloads that have these labels, or whose pods have
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = subject::selector)]
    selector: Option<LabelSelector>,

    /// Only from this day on, such as 7d or 2026-12-25. A profile holds 14 whole days, in UTC
    #[arg(long, value_name = "TIME", value_parser = moment::parse)]
    since: Option<Timestamp>,

    /// The answer's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    /// Exit with 1 if there is any of this
    #[arg(long, value_enum, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<Finding>,

    #[command(flatten)]
    factors: FactorFlags,

    /// Lower nothing before a workload was seen for this long, or a Job for three runs. 0s lowers at once
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration::parse)]
    min_history: Duration,

    /// What one core costs a month
    #[arg(long, value_name = "AMOUNT", value_parser = price)]
    cpu_price: Option<f64>,

    /// What one GiB of memory costs a month
    #[arg(long, value_name = "AMOUNT", value_parser = price)]
    memory_price: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
    /// One page that needs no network
    Html,
    /// Strategic merge patches with what is safe now, for kustomize or `kubectl patch`
    Patch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Finding {
    /// A leak, an OOM kill, throttling, or a request or limit that is too low
    Risk,
    /// A request that can be lowered now
    Waste,
}

fn price(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|price| (0.0..1e12).contains(price))
        .ok_or("write a plain number, such as 25 or 3.5")
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let mut warnings = Vec::new();
    let outcome = answer(cluster, options, &mut warnings).and_then(|answer| print(&answer, options));
    for warning in &warnings {
        terminal::warn(warning);
    }
    outcome
}

fn answer(cluster: &Cluster, options: &Options, warnings: &mut Vec<String>) -> Result<Answer> {
    let scope =
        Scope { cluster, namespace: if options.all_namespaces { None } else { Some(cluster.namespace()?) } };
    let is_wanted = |name: &WorkloadName| match &options.subject {
        None => true,
        Some(Subject::Pod(pod)) => name.kind.as_deref() == Some("Pod") && name.name == *pod,
        Some(Subject::Workload(target)) => {
            name.kind.as_ref() == Some(&target.kind) && name.name == target.name
        }
    };
    let factors = options.factors.factors();
    let Evidence { workloads: used, mut notes, span } =
        Evidence::read(&scope, is_wanted, options.since, factors, warnings)?;
    if let Some(subject) = options.subject.as_ref().filter(|_| used.is_empty()) {
        let name = match subject {
            Subject::Pod(name) => format!("pod/{name}"),
            Subject::Workload(target) => subject::short_name(target),
        };
        bail!(
            "nothing is known of {name} {scope}; check the name, and for a pod name its workload. {}",
            notes.join(" ")
        );
    }
    let (mut found, guards) =
        (workloads::find(&scope, &used, warnings)?, Guards::read(&scope, !used.is_empty(), warnings)?);
    let selector = Selector::try_from(options.selector.clone().unwrap_or_default())?;
    let (mut sizings, mut gone, mut basis) = (Vec::new(), 0_usize, Basis { span, ..Basis::default() });
    for (name, used) in &used {
        let mut workload = match found.remove(name) {
            Some(found) if found.labels.iter().any(|labels| selector.matches(labels)) => found.workload,
            Some(_) => continue,
            None if options.subject.is_some() => Workload {
                unpatchable: Some(Note::Gone),
                ..workloads::without_values(name, used.containers())
            },
            None => {
                // A workload of another kind is known only by its pods, and cannot be named on the command line.
                gone +=
                    usize::from(workloads::KINDS.iter().any(|(kind, _)| name.kind.as_deref() == Some(kind)));
                continue;
            }
        };
        basis.images.extend(workload.containers.iter().filter_map(|container| container.image.clone()));
        guards.apply(&mut workload);
        sizings.push(Sizing::of(&workload, options.min_history, |container, present| {
            used.seen(container, present, factors)
        }));
    }
    if gone > 0 && options.selector.is_none() {
        notes.push(format!(
            "This leaves out {}. `kubectl get pmp` lists them; name one to see its advice.",
            count(gone, "deleted workload")
        ));
    }
    let prices = options
        .cpu_price
        .or(options.memory_price)
        .map(|_| [options.cpu_price, options.memory_price].map(Option::unwrap_or_default));
    Ok(Answer::new(sizings, &scope, prices, notes, basis))
}

fn print(answer: &Answer, options: &Options) -> Result<Exit> {
    match options.output {
        Format::Text => terminal::print_styled(text::Text { answer, explains: options.subject.is_some() })?,
        Format::Json => terminal::print_json(answer)?,
        Format::Csv => terminal::print(|out| out.write_all(&tables::csv(answer)?))?,
        Format::Markdown => terminal::print(|out| write!(out, "{}", tables::Markdown(answer)))?,
        Format::Html => {
            let page = page::of(answer)?;
            terminal::print(|out| out.write_all(page.as_bytes()))?;
        }
        Format::Patch => {
            let patches = patch::of(answer)?;
            terminal::print(|out| out.write_all(patches.as_bytes()))?;
            patch::omissions(answer, patches.is_empty()).iter().for_each(terminal::say);
        }
    }
    if matches!(options.output, Format::Json | Format::Csv | Format::Patch) {
        answer.notes.iter().for_each(terminal::say);
    }
    let is_found = |finding: &Finding| {
        answer
            .workloads
            .iter()
            .any(|it| if *finding == Finding::Risk { it.risk().is_some() } else { it.has_waste() })
    };
    Ok(if options.fail_on.iter().any(is_found) {
        Exit::Failure
    } else if options.fail_on.is_empty() || answer.rows().any(|(_, row)| row.advice.has_values()) {
        Exit::Success
    } else {
        Exit::CannotTell
    })
}
