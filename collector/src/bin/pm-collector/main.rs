//! `pm-collector`: records one pod, in a collector pod or by itself.

mod args;
mod backups;
mod diagnostics;
mod events;
mod monitor;
mod status;
mod stdout;
mod watchdog;

use std::path::Path;
use std::pin::pin;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use futures::FutureExt;
use futures::future::OptionFuture;
use kube::Resource;
use podmonitor_api::agent::{TOKEN_DIR, TOKEN_FILE};
use podmonitor_api::{LogFormat, PodMonitorStatus};
use podmonitor_client::{logging, termination};
use podmonitor_collector::recorder::FinishReason;
use podmonitor_collector::{Collector, Progress};
use podmonitor_recording::Target;
use tokio::sync::{oneshot, watch};

use crate::args::Args;
use crate::backups::Backups;
use crate::stdout::Output;

fn main() -> ExitCode {
    let args = Args::parse();
    // Until the monitor says otherwise: a reader of JSON logs must never meet a line of text.
    let format = args.monitor.as_ref().map_or(args.standalone.log_format, |_| Some(LogFormat::Json));
    logging::set_format(format.unwrap_or_default());
    let _flush = diagnostics::init(args.log_level, &args.data_dir);
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map(|runtime| {
        let outcome = runtime.block_on(run(args));
        // A name lookup or a backup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    logging::exit_code(outcome.context("cannot start the runtime").flatten())
}

async fn run(args: Args) -> anyhow::Result<()> {
    let mut terminated = pin!(termination()?);
    let (new_settings, settings) = watch::channel(args.settings()?);
    let client = args.connection.client().await?;
    let namespace = args.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
    let (progress, mut latest) = watch::channel(None::<Progress>);

    let (stop_backups, stopped) = oneshot::channel::<()>();
    let mut earlier = PodMonitorStatus::default();
    let mut events = None;
    let mut backups = None;
    if let Some(name) = &args.monitor {
        let monitor = tokio::select! {
            monitor = monitor::follow(&client, name, args.monitor_uid.clone(), new_settings) => monitor,
            () = &mut terminated => return Ok(()),
        };
        earlier = monitor.status.clone();
        let events = events.insert(events::spawn(client.clone(), monitor.object_ref(&())));
        let schedules = Backups::new(monitor.clone(), args.data_dir.clone(), latest.clone(), events.clone());
        let results = schedules.results.subscribe();
        backups = Some(tokio::spawn(schedules.follow(settings.clone(), stopped.map(drop))));
        status::spawn(&client, &monitor, &args.pod_uid, latest.clone(), results, events.clone());
    }
    watchdog::spawn(latest.clone(), args.stuck_after)?;

    let (mut output, printed) = Output::spawn()?;
    let standalone = events.is_none();
    // Only a collector in a pod has a token for the agent, and a network that reaches it.
    let token_file = (!standalone).then(|| Path::new(TOKEN_DIR).join(TOKEN_FILE));
    let collector = Collector {
        client,
        target: Target { namespace, pod: args.pod.clone() },
        data_dir: args.data_dir.clone(),
        space: args.space(),
        earlier,
        settings,
        progress,
        on_record: Box::new(move |record| {
            output.print(record);
            if let Some((events, event)) = events.as_ref().zip(record.event()) {
                events.publish_if_oom_kill(event);
            }
        }),
        wait_for_storage: !standalone,
    };
    let is_over = |now: &Option<Progress>| {
        now.as_ref().is_some_and(|now| now.finish == Some(FinishReason::DurationReached))
    };
    let stop = async {
        tokio::select! {
            () = terminated => {}
            _ = latest.wait_for(is_over), if standalone => {}
        }
    };
    let outcome = collector.run(token_file, stop).await;
    printed.wait();
    drop(stop_backups);
    OptionFuture::from(backups).await;
    outcome.with_context(|| format!("cannot record in {}", args.data_dir.display()))
}
