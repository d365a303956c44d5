//! `kubectl pm`: records a pod, and turns a recording into an answer.
//!
//! Data goes one way: [`args`] name a recording, [`fetch`] gets its files, [`parse`] makes samples and events of
//! them, [`podmonitor_analysis`] draws the conclusions, and [`render`] shows them. [`commands`] ties these together.

mod args;
mod cli;
mod cluster;
mod commands;
mod completion;
mod exit;
mod fetch;
mod file;
mod folder;
mod installation;
mod job;
mod live;
mod load;
mod objects;
mod parse;
mod render;
mod rights;
mod run_facts;
mod saved;
mod terminal;
mod yaml;

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::Command;
use crate::cluster::Cluster;
use crate::commands::{advise, backups, doctor, export, record, top, trial, why};
use crate::exit::Exit;
use crate::run_facts::RunFacts;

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
    // Before the S3 client can install another provider.
    podmonitor_client::install_tls();
    let mut cluster = Cluster::new(cli.connection, cli.overrides, cli.namespace)?;
    let Some(command) = cli.command else {
        doctor::summarize(&cluster)
            .context("cannot tell what is installed (`kubectl pm --help` lists the commands)")?;
        return Ok(Exit::Success);
    };
    match command {
        Command::Record(options) => record::run(&cluster, &options),
        Command::Report { origin, report } => {
            let source = origin.source()?;
            cluster.reader_image = origin.image;
            let baseline = report.prepare(&cluster, &source)?;
            report.print(&cluster, &source, baseline.as_ref(), &RunFacts::default())
        }
        Command::Why(options) => why::run(&cluster, &options).map(|()| Exit::Success),
        Command::Advise(options) => advise::run(&cluster, &options),
        Command::Try(options) => trial::run(&cluster, &options),
        Command::Top(options) => top::run(&cluster, &options).map(|()| Exit::Success),
        Command::Export(options) => {
            cluster.reader_image.clone_from(&options.origin.image);
            export::run(&cluster, &options).map(|()| Exit::Success)
        }
        Command::Backups(options) => backups::run(&cluster, &options),
        Command::Doctor => doctor::run(&cluster),
        Command::Completion { shell } => completion::script(shell).map(|()| Exit::Success),
    }
}
