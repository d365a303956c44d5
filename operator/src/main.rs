//! `pm-operator`: keeps a collector pod running for each PodMonitor.
//!
//! There are three controllers. [`monitor`] makes a collector for each PodMonitor, [`set`] makes the monitors of each
//! PodMonitorSet, and [`label`] makes a set for each labelled workload. [`pruning`] deletes old incidents and
//! profiles. [`run`] starts them all.

mod account;
mod annotations;
mod args;
mod caches;
mod children;
mod context;
mod controller;
mod image;
mod incidents;
mod kinds;
mod label;
mod lease;
mod metadata;
mod monitor;
mod profiles;
mod pruning;
mod run;
mod server;
mod set;
mod telemetry;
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
            options.log.init();
            run::run(*options).await
        }
        Command::Crds => {
            logging::init(tracing::Level::ERROR, std::io::stderr);
            writeln!(std::io::stdout(), "{}", serde_json::json!(podmonitor_api::crd::all()))
                .context("cannot write the CRDs")
        }
    };
    logging::exit_code(outcome)
}
