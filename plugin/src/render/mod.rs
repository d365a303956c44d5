//! Shows a report as text, JSON or HTML.

mod chart;
mod html;
mod phrases;
mod text;

use anyhow::Result;

use crate::report::Report;
use crate::terminal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Html,
}

pub fn print(report: &Report<'_>, format: Format) -> Result<()> {
    match format {
        Format::Text => terminal::print_styled(text::Text(report)),
        Format::Json => terminal::print(|out| {
            serde_json::to_writer_pretty(&mut *out, report)?;
            writeln!(out)
        }),
        Format::Html => {
            let page = html::page(report)?;
            terminal::print(|out| out.write_all(page.as_bytes()))
        }
    }
}
