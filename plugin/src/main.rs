//! `kubectl pm`: records a pod, and turns a recording into an answer.
//!
//! A recording flows one way: a [`source`] yields its files, [`read`] makes samples and events of them,
//! [`podmonitor_analysis`] draws the conclusions without any I/O, and [`render`] shows them.

mod answer;
mod backups;
mod budget;
mod cli;
mod cluster;
mod completion;
mod doctor;
mod export;
mod folder;
mod installation;
mod job;
mod read;
mod record;
mod render;
mod source;
mod subject;
mod terminal;
mod variables;
mod why;
mod witnessed;

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Command;
use crate::cluster::Cluster;
use crate::witnessed::Witnessed;

/// The exit codes, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// Over budget, a failed Job, a damaged backup, or a check of `doctor` failed.
    Failure = 1,
    Error = 2,
    CannotTell = 3,
}

fn main() -> ExitCode {
    let exit = run().unwrap_or_else(|error| {
        terminal::error(&error);
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<Exit> {
    if completion::is_asked_by_kubectl() {
        return completion::answer_kubectl().map(|()| Exit::Success);
    }
    let cli = cli::parse();
    let cluster = Cluster::new(cli.connection, cli.namespace)?;
    match cli.command {
        Command::Record(options) => record::run(&cluster, &options),
        Command::Report { origin, question } => {
            let source = origin.source()?;
            question
                .prepare(&cluster, origin.image.as_deref(), source.path())?
                .answer(&source, &Witnessed::default())
        }
        Command::Why(options) => why::run(&cluster, &options).map(|()| Exit::Success),
        Command::Export(options) => export::run(&cluster, &options).map(|()| Exit::Success),
        Command::Backups(options) => backups::run(&cluster, &options),
        Command::Doctor => doctor::run(&cluster),
        Command::Completion { shell } => completion::script(shell).map(|()| Exit::Success),
    }
}
