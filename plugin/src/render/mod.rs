//! Shows a report as text, JSON, HTML or Markdown.

pub mod chart;
pub mod drawing;
mod html;
mod kernel;
pub mod layout;
mod lines;
pub mod markdown;
mod marks;
pub mod page;
pub mod phrases;
mod replicas;
pub mod samples;
pub mod sparkline;
mod split;
mod text;

use anyhow::Result;
use podmonitor_analysis::Report;

use crate::terminal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Html,
    /// A summary for a pull request
    Markdown,
}

pub fn print(report: &Report<'_>, format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::print_styled(text::Text(report)),
        Format::Json => terminal::print_json(report),
        Format::Markdown => terminal::print(|out| write!(out, "{}", markdown::Markdown(report))),
        Format::Html => {
            let page = html::page(report)?;
            terminal::print(|out| out.write_all(page.as_bytes()))
        }
    }
}
