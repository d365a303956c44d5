//! `record`: starts a recording, in the cluster or on this machine, and may see it through to its report.

mod arming;
mod live;
mod local;
mod local_set;
mod monitor;
mod options;
mod pods;
mod replace;
mod run;
mod set;

use std::future::pending;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, SetSettings, TargetRef};
use podmonitor_api::settings::Settings;
use podmonitor_api::{PodMonitor, PodMonitorSpec};
use tokio::time::{Instant, sleep_until};

use self::live::Live;
pub use self::options::Options;
use self::run::Run;
use crate::cluster::{Cluster, Interrupted};
use crate::folder::{remove_pod_recordings, remove_recording};
use crate::source::Source;
use crate::source::members::Members;
use crate::subject::{self, Subject};
use crate::witnessed::Witnessed;
use crate::{Exit, terminal};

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
    let settings =
        Settings::from_template(&options.template(), podmonitor_client::quantity).or_else(|invalid| {
            let flag = if invalid.field == "spec.duration" { "--for" } else { "--storage" };
            bail!("{flag}: {}", invalid.problem)
        })?;
    let inquiry = options.question.prepare(cluster, None, options.local.as_deref())?;
    let began = Timestamp::now();
    let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let recorded = match &options.subject {
        Some(Subject::Pod(pod)) => one(cluster, options, pod, settings, deadline)?,
        Some(Subject::Workload(target)) => many(cluster, options, Some(target), &settings, deadline)?,
        None => many(cluster, options, None, &settings, deadline)?,
    };
    let Some(Recorded { subject, source, end, witnessed }) = recorded else { return Ok(Exit::Success) };
    let witnessed = Witnessed { began: Some(began), is_partial: end != End::Finished, ..witnessed };
    let exit = if options.wait {
        match inquiry.answer(&source, &witnessed) {
            // That the Job failed is an answer even when its recording gives none.
            outcome if witnessed.failure.is_some() => {
                outcome.err().inspect(terminal::error);
                Exit::Failure
            }
            outcome => outcome?,
        }
    } else {
        terminal::say(format!("Read it with `kubectl pm report --from {source}`"));
        Exit::Success
    };
    // A part of a run can show that it is over budget, but not that it is within.
    match end {
        _ if exit == Exit::Failure => Ok(exit),
        End::TimedOut => bail!("{subject} did not end within --timeout; {source} holds the part so far"),
        End::Interrupted if options.wait => {
            bail!("interrupted before {subject} ended; {source} holds the part so far")
        }
        End::Interrupted | End::Finished => Ok(exit),
    }
}

/// A recording that was seen through.
struct Recorded {
    subject: String,
    source: Source,
    end: End,
    witnessed: Witnessed,
}

/// `None` if the recording goes on without this process.
fn one(
    cluster: &Cluster,
    options: &Options,
    pod: &str,
    settings: Settings,
    deadline: Option<Instant>,
) -> Result<Option<Recorded>> {
    ensure!(
        options.max_monitors.is_none(),
        "--max-monitors is for a workload or -l; leave it out for one pod"
    );
    let (source, (end, uid)) = if let Some(folder) = &options.local {
        if options.replace {
            replace::in_folder(folder, remove_recording)?;
        }
        (Source::Disk(folder.clone()), local::record(cluster, pod, folder, settings, deadline)?)
    } else {
        let name = options.name.as_deref().unwrap_or(pod);
        let spec =
            PodMonitorSpec { pod_name: pod.to_owned(), pod_namespace: None, template: options.template() };
        if options.replace {
            replace::monitor(cluster, name, pod, deadline)?;
        }
        let armed = monitor::arm(cluster, &PodMonitor::new(name, spec), deadline)?;
        announce(cluster, options, &monitor::announcement(&armed), name)?;
        if !options.wait {
            return Ok(None);
        }
        (Source::Monitor(name.to_owned()), monitor::see_through(cluster, &armed, pod, deadline)?)
    };
    let witnessed = Witnessed { uids: Some(uid.into_iter().collect()), ..Witnessed::default() };
    Ok(Some(Recorded { subject: format!("pod {pod}"), source, end, witnessed }))
}

/// As [`one`], for the pods of `target`, or else of the selector.
fn many(
    cluster: &Cluster,
    options: &Options,
    target: Option<&TargetRef>,
    settings: &Settings,
    deadline: Option<Instant>,
) -> Result<Option<Recorded>> {
    let spec = PodMonitorSetSpec {
        selector: options.selector.clone(),
        target_ref: target.cloned(),
        template: Some(options.template()),
        max_monitors: options.max_monitors,
        keep_deleted_for: None,
    };
    let scope = SetSettings::new(&spec, podmonitor_client::quantity)?.scope;
    ensure!(
        !options.wait || options.duration.is_some() || run::job_name(&scope).is_some(),
        "only a pod or a Job has an end to wait for; add --for, such as --for 10m"
    );
    let mut run = Run::new(cluster, &scope, options.duration, deadline)?;
    let (source, end) = if let Some(folder) = &options.local {
        if options.replace {
            replace::in_folder(folder, remove_pod_recordings)?;
        }
        let end = local_set::record(cluster, &scope, folder, settings, &mut run)?;
        ensure!(
            Members::in_folder(folder).is_some() || run.witnessed.failure.is_some(),
            "no pod of {scope} was seen, so nothing was recorded; check the name and the namespace"
        );
        (Source::Disk(folder.clone()), end)
    } else {
        let name = options.name.clone().or_else(|| target.map(|target| target.name.clone()));
        let name = name.or_else(|| subject::name_for(options.selector.as_ref()?));
        let name = name.context("no name for the set follows from this selector; give one with --name")?;
        if options.replace {
            replace::set(cluster, &name, &spec, deadline)?;
        }
        let armed = set::arm(cluster, &PodMonitorSet::new(&name, spec), &scope, options.wait, deadline)?;
        let matched = podmonitor_analysis::wording::count(armed.status.matched.unwrap_or(0), "pod");
        announce(
            cluster,
            options,
            &format!("Set {name} is armed ({scope} has {matched})"),
            &format!("pms/{name}"),
        )?;
        if !options.wait {
            return Ok(None);
        }
        (Source::Set(name), set::see_through(cluster, armed, &scope, &mut run)?)
    };
    Ok(Some(Recorded { subject: scope.to_string(), source, end, witnessed: run.witnessed }))
}

fn announce(cluster: &Cluster, options: &Options, news: &str, name: &str) -> Result<()> {
    if options.wait {
        // With --wait, stdout is the report's alone.
        terminal::say(news);
        return Ok(());
    }
    terminal::print(|out| writeln!(out, "{news}\nRead it with `kubectl pm report {name}{}`", cluster.flags()))
}

async fn reach(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}
