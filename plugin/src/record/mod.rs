//! `record`: starts a recording, in the cluster or on this machine, and may see it through to its report.

mod local;
mod monitor;

use std::future::pending;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use podmonitor_api::settings::Settings;
use podmonitor_api::{PodMonitorSpec, Scalar, StorageSpec, Template, duration};
use podmonitor_recording::text::printable;
use tokio::time::{Instant, sleep_until};

use crate::answer::Question;
use crate::cluster::{Cluster, Interrupted};
use crate::source::Source;
use crate::{Exit, cli, terminal};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The pod to record
    #[arg(value_parser = pod)]
    pod: String,

    /// The monitor's name [default: the pod's]
    #[arg(long, value_parser = cli::name)]
    name: Option<String>,

    /// Finish this long after the first sample, such as 10m or 7d
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse)]
    duration: Option<Duration>,

    /// Keep the recording on a claim of this size, such as 1Gi [default: an emptyDir]
    #[arg(long, value_name = "SIZE")]
    storage: Option<String>,

    /// Record from this machine into this folder, with no CRD and no operator
    #[arg(long, value_name = "DIR", conflicts_with_all = ["name", "storage"])]
    local: Option<PathBuf>,

    /// Show live usage until the pod ends, then the report
    #[arg(long)]
    wait: bool,

    /// Give up after this long, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    #[command(flatten)]
    question: Question,
}

fn pod(text: &str) -> Result<String, String> {
    cli::name(["pod/", "pods/", "po/"].iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

/// Why the wait is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum End {
    Finished,
    TimedOut,
    Interrupted,
}

impl End {
    fn of(outcome: Result<Self>) -> Result<Self> {
        outcome.or_else(|error| if error.is::<Interrupted>() { Ok(Self::Interrupted) } else { Err(error) })
    }
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    ensure!(
        options.wait || !options.question.is_specific(),
        "a budget and the report's flags need --wait; add it"
    );
    let spec = options.spec();
    let settings = Settings::new(&spec, podmonitor_client::quantity).or_else(|invalid| {
        let flag = if invalid.field == "spec.duration" { "--for" } else { "--storage" };
        bail!("{flag}: {}", invalid.problem)
    })?;
    let inquiry = options.question.prepare(cluster, None)?;
    let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let (source, end) = if let Some(folder) = &options.local {
        (Source::Disk(folder.clone()), local::record(cluster, &options.pod, folder, settings, deadline)?)
    } else {
        let name = options.name.as_ref().unwrap_or(&options.pod);
        let armed = monitor::arm(cluster, name, spec, deadline)?;
        if !options.wait {
            let next = format!("Read it with `kubectl pm report {name}{}`", cluster.flags());
            terminal::print(|out| writeln!(out, "{}\n{next}", monitor::announcement(&armed)))?;
            return Ok(Exit::Success);
        }
        // With --wait, stdout is the report's alone.
        terminal::say(monitor::announcement(&armed));
        (Source::Monitor(name.clone()), monitor::see_through(cluster, &armed, &options.pod, deadline)?)
    };
    let exit = if options.wait {
        inquiry.answer(&source)?
    } else {
        terminal::say(format!("Read it with `kubectl pm report --from {source}`"));
        Exit::Success
    };
    // A part of a run can show that it is over budget, but not that it is within.
    match end {
        _ if exit == Exit::Failure => Ok(exit),
        End::TimedOut => {
            bail!("pod {} did not end within --timeout; {source} holds the part so far", options.pod)
        }
        End::Interrupted if options.wait => {
            bail!("interrupted before pod {} ended; {source} holds the part so far", options.pod)
        }
        End::Interrupted | End::Finished => Ok(exit),
    }
}

impl Options {
    fn spec(&self) -> PodMonitorSpec {
        let template = Template {
            duration: self.duration.map(|length| Scalar(duration::format(length))),
            storage: self
                .storage
                .clone()
                .map(|size| StorageSpec { size: Some(Scalar(size)), ..StorageSpec::default() }),
            ..Template::default()
        };
        PodMonitorSpec { pod_name: self.pod.clone(), pod_namespace: None, template }
    }
}

async fn reach(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}

/// The samples scroll by on stderr. The state is under them on a terminal, and elsewhere a line when it changes.
#[derive(Clone)]
struct Live(ProgressBar);

impl Live {
    fn new() -> Self {
        Self(terminal::spinner("{spinner} {elapsed}  {wide_msg}"))
    }

    fn line(&self, text: impl std::fmt::Display) {
        self.0.suspend(|| terminal::say(text));
    }

    fn state(&self, state: impl std::fmt::Display, message: &str) {
        let before = self.0.message();
        self.quiet_state(state, message);
        if self.0.is_hidden() && self.0.message() != before {
            terminal::say(self.0.message());
        }
    }

    fn quiet_state(&self, state: impl std::fmt::Display, message: &str) {
        self.0.set_message(printable(&format!("{state}: {message}")));
    }
}
