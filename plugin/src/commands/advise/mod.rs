//! `advise`: requests and limits for every workload. It never changes the cluster.
//!
//! It reads [`crate::objects`]: [`histories`] says what each workload used, [`workloads`] how it is now, and [`constraints`]
//! what a change must respect. [`survey`] joins those, [`podmonitor_analysis::sizing`] decides, and the rest shows the
//! [`answer`], or has [`write`] put its [`changes`] into files.

mod answer;
mod changes;
mod constraints;
mod containers;
mod evidence;
mod export;
mod histories;
mod manager;
mod options;
mod page;
mod patch;
mod quota;
mod survey;
mod table;
mod text;
mod workloads;
mod write;

use std::fmt;

use anyhow::{Result, ensure};
use askama::Template;
use podmonitor_analysis::sizing::Sizing;

use self::answer::Answer;
pub use self::changes::{Change, Difference};
pub use self::options::{AdviceFlags, Options};
use self::options::{Finding, Format};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::render::phrases::first_few;
use crate::terminal;

/// What holds any of them back is said on the way.
pub fn changes(cluster: &Cluster, options: &Options) -> Result<Vec<Change>> {
    let answer = survey::answer(cluster, options)?;
    let is_provisional = answer.rows().any(|(_, it)| it.values != it.safe);
    if is_provisional && options.advice.set.is_empty() {
        terminal::say(
            "Some advice is provisional, and left out. `kubectl pm advise` shows it, and --min-history=0s takes it.",
        );
    }
    changes::of(&answer, &options.advice.set)
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let is_writing = !options.write.is_empty();
    ensure!(
        options.advice.set.is_empty() || (is_writing && options.named().is_some()),
        "--set is for one workload and its files; write `advise KIND/NAME --set … --write PATH`"
    );
    if is_writing {
        return write::run(&changes(cluster, options)?, &options.write, options.dry_run);
    }
    let answer = &survey::answer(cluster, options)?;
    match options.output {
        Format::Text => terminal::print_styled(fmt::from_fn(|f| text::write(f, answer)))?,
        Format::Json => terminal::print_json(answer)?,
        Format::Csv => terminal::print(|out| out.write_all(&export::csv(answer)?))?,
        Format::Markdown => terminal::print_styled(fmt::from_fn(|f| export::markdown(f, answer)))?,
        Format::Html => terminal::print(|out| page::of(answer).write_into(out))?,
        Format::Patch => {
            let (patches, omissions) = patch::of(answer)?;
            terminal::print(|out| out.write_all(patches.as_bytes()))?;
            omissions.iter().for_each(terminal::say);
        }
    }
    if matches!(options.output, Format::Json | Format::Csv | Format::Patch) {
        answer.context.notes.iter().for_each(terminal::say);
    }
    let failures: Vec<_> = options.fail_on.iter().filter_map(|finding| failure(answer, *finding)).collect();
    failures.iter().for_each(terminal::say);
    Ok(if !failures.is_empty() {
        Exit::Failure
    } else if options.fail_on.is_empty() || answer.rows().any(|(_, it)| it.has_values()) {
        Exit::Success
    } else {
        Exit::CannotTell
    })
}

/// A sentence that names the first few workloads that have it.
fn failure(answer: &Answer, finding: Finding) -> Option<String> {
    let name = |workload: &Sizing| match finding {
        Finding::Risk => {
            let worst = workload.containers.iter().filter(|it| it.risk.is_some()).max_by_key(|it| it.risk)?;
            Some(format!("{} ({})", answer.name(workload), worst.notes.first()?.tag()?))
        }
        Finding::Waste => workload.has_waste().then(|| answer.name(workload)),
    };
    let names: Vec<_> = answer.workloads.iter().filter_map(name).collect();
    let what = if finding == Finding::Risk { "At risk" } else { "With a request that can be lowered" };
    (!names.is_empty()).then(|| format!("{what}: {}.", first_few(&names, 5)))
}
