//! `advise`: requests and limits for every workload. It only reads.
//!
//! It reads [`crate::objects`]: [`histories`] says what each workload used, [`workloads`] how it is now, and [`constraints`]
//! what a change must respect. [`survey`] joins those, [`podmonitor_analysis::sizing`] decides, and the rest shows the
//! [`answer`].

mod answer;
mod constraints;
mod containers;
mod histories;
mod options;
mod page;
mod patch;
mod quota;
mod survey;
mod tables;
mod text;
mod workloads;

use std::fmt;

use anyhow::Result;
use askama::Template;
use podmonitor_analysis::sizing::Sizing;

pub use self::options::Options;
use self::options::{Finding, Format};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::terminal;

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let answer = &survey::answer(cluster, options)?;
    let is_named = options.named().is_some();
    match options.output {
        Format::Text => terminal::print_styled(fmt::from_fn(|f| text::write(f, answer, is_named)))?,
        Format::Json => terminal::print_json(answer)?,
        Format::Csv => terminal::print(|out| out.write_all(&tables::csv(answer)?))?,
        Format::Markdown => terminal::print_styled(fmt::from_fn(|f| tables::markdown(f, answer)))?,
        Format::Html => terminal::print(|out| page::of(answer).write_into(out))?,
        Format::Patch => {
            let (patches, omissions) = patch::of(answer, is_named)?;
            terminal::print(|out| out.write_all(patches.as_bytes()))?;
            omissions.iter().for_each(terminal::say);
        }
    }
    if matches!(options.output, Format::Json | Format::Csv | Format::Patch) {
        answer.context.notes.iter().for_each(terminal::say);
    }
    let is_found = |finding: &Finding| match finding {
        Finding::Risk => answer.workloads.iter().any(|it| it.risk().is_some()),
        Finding::Waste => answer.workloads.iter().any(Sizing::has_waste),
    };
    Ok(if options.fail_on.iter().any(is_found) {
        Exit::Failure
    } else if options.fail_on.is_empty() || answer.rows().any(|(_, it)| it.has_values()) {
        Exit::Success
    } else {
        Exit::CannotTell
    })
}
