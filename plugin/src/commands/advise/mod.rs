//! `advise`: requests and limits for every workload. It only reads.
//!
//! It reads [`objects`]: [`histories`] says what each workload used, [`workloads`] how it is now, and [`constraints`]
//! what a change must respect. [`survey`] joins those, [`podmonitor_analysis::sizing`] decides, and the rest shows the
//! [`answer`].

mod answer;
mod constraints;
mod histories;
mod objects;
mod options;
mod page;
mod patch;
mod pod_spec;
mod quota;
mod survey;
mod tables;
mod text;
mod workloads;

use anyhow::Result;
use podmonitor_analysis::sizing::size_all;

use self::answer::Answer;
pub use self::options::Options;
use self::options::{Finding, Format};
use self::survey::Survey;
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::terminal;

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let mut warnings = Vec::new();
    let outcome = answer(cluster, options, &mut warnings).and_then(|answer| print(&answer, options));
    for warning in &warnings {
        terminal::warn(warning);
    }
    outcome
}

fn answer(cluster: &Cluster, options: &Options, warnings: &mut Vec<String>) -> Result<Answer> {
    let Survey { workloads, asked, context } = Survey::read(cluster, options, warnings)?;
    let mut sizings = size_all(workloads, options.policy());
    sizings.retain(|it| asked.contains(&it.name));
    Ok(Answer::new(sizings, context))
}

fn print(answer: &Answer, options: &Options) -> Result<Exit> {
    match options.output {
        Format::Text => terminal::print_styled(text::Text { answer, explains: options.named().is_some() })?,
        Format::Json => terminal::print_json(answer)?,
        Format::Csv => terminal::print(|out| out.write_all(&tables::csv(answer)?))?,
        Format::Markdown => terminal::print(|out| write!(out, "{}", tables::Markdown(answer)))?,
        Format::Html => {
            let page = page::of(answer)?;
            terminal::print(|out| out.write_all(page.as_bytes()))?;
        }
        Format::Patch => {
            let (patches, omissions) = patch::of(answer, options.named().is_some())?;
            terminal::print(|out| out.write_all(patches.as_bytes()))?;
            omissions.iter().for_each(terminal::say);
        }
    }
    if matches!(options.output, Format::Json | Format::Csv | Format::Patch) {
        answer.context.notes.iter().for_each(terminal::say);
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
