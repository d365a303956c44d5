//! `pm-operator`: keeps a collector pod running for each PodMonitor.

mod account;
mod args;
mod cache;
mod children;
mod lease;
mod metadata;
mod monitor;
mod run;
mod server;
mod set;
mod telemetry;
mod triggers;
mod workload;
mod writes;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use podmonitor_client::logging;

use crate::args::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => {
            logging::set_format(options.log_format);
            logging::init(options.log_level, std::io::stderr);
            run::run(*options).await
        }
        Command::Crds => {
            logging::init(tracing::Level::ERROR, std::io::stderr);
            writeln!(std::io::stdout(), "{}", serde_json::json!(podmonitor_api::crd::all()))
                .context("cannot write the CRDs")
        }
    };
    outcome
        .inspect_err(|error| tracing::error!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
