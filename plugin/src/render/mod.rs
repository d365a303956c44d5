//! Shows a report as text, JSON, HTML or Markdown.

pub mod chart;
mod drawing;
mod html;
pub mod layout;
mod lines;
pub mod markdown;
mod marks;
pub mod page;
pub mod phrases;
mod replicas;
pub mod samples;
pub mod sparkline;
pub mod table;
mod text;

use std::fmt;

use anyhow::Result;
use askama::Template;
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
        Format::Text => terminal::print_styled(fmt::from_fn(|f| text::write(f, report))),
        Format::Json => terminal::print_json(report),
        Format::Markdown => terminal::print_styled(fmt::from_fn(|f| markdown::write(f, report))),
        Format::Html => terminal::print(|out| html::page(report).write_into(out)),
    }
}
