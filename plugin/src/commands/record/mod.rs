//! `record`: starts a recording, in the cluster or on this machine, and may wait for its end and report on it.

mod arming;
mod display;
mod local;
mod local_set;
mod monitor;
mod options;
mod pods;
mod replace;
mod run;
mod set;
mod wait_end;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use podmonitor_api::set::{PodMonitorSet, PodMonitorSetSpec, SetSettings, TargetRef};
use podmonitor_api::settings::Settings;
use podmonitor_api::{PodMonitor, PodMonitorSpec};
use tokio::time::Instant;

pub use self::options::Options;
use self::run::Run;
use self::wait_end::WaitEnd;
use crate::args::source::Source;
use crate::args::subject::{self, Subject};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::fetch::members::Members;
use crate::folder::{remove_pod_recordings, remove_recording};
use crate::run_facts::RunFacts;
use crate::terminal;

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    ensure!(
        options.wait || !options.report.is_specific(),
        "a budget and the report's flags need --wait; add it"
    );
    let settings = Settings::from_template(&options.template()).or_else(|invalid| {
        let flag = if invalid.field == "spec.duration" { "--for" } else { "--storage" };
        bail!("{flag}: {}", invalid.problem)
    })?;
    let prepared = options.report.prepare(cluster, None, options.local.as_deref())?;
    let began = Timestamp::now();
    let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let recorded = match &options.subject {
        Some(Subject::Pod(pod)) => record_pod(cluster, options, pod, settings, deadline)?,
        Some(Subject::Workload(target)) => {
            record_workload(cluster, options, Some(target), &settings, deadline)?
        }
        None => record_workload(cluster, options, None, &settings, deadline)?,
    };
    let Some(Recorded { subject, source, end, facts }) = recorded else { return Ok(Exit::Success) };
    let facts = RunFacts { began: Some(began), is_partial: end != WaitEnd::Finished, ..facts };
    let exit = if options.wait {
        match prepared.print(&source, &facts) {
            // That the Job failed is an answer even when its recording gives none.
            outcome if facts.failure.is_some() => {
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
        WaitEnd::TimedOut => bail!("{subject} did not end within --timeout; {source} holds the part so far"),
        WaitEnd::Interrupted if options.wait => {
            bail!("interrupted before {subject} ended; {source} holds the part so far")
        }
        WaitEnd::Interrupted | WaitEnd::Finished => Ok(exit),
    }
}

/// A recording that was waited for.
struct Recorded {
    subject: String,
    source: Source,
    end: WaitEnd,
    facts: RunFacts,
}

/// `None` if the recording goes on without this process.
fn record_pod(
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
        (Source::Monitor(name.to_owned()), monitor::wait(cluster, &armed, pod, deadline)?)
    };
    let facts = RunFacts { uids: Some(uid.into_iter().collect()), ..RunFacts::default() };
    Ok(Some(Recorded { subject: format!("pod {pod}"), source, end, facts }))
}

/// As [`record_pod`], for the pods of `target`, or else of the selector.
fn record_workload(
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
    let scope = SetSettings::new(&spec)?.scope;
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
            Members::in_folder(folder).is_some() || run.facts.failure.is_some(),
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
        (Source::Set(name), set::wait(cluster, armed, &scope, &mut run)?)
    };
    Ok(Some(Recorded { subject: scope.to_string(), source, end, facts: run.facts }))
}

fn announce(cluster: &Cluster, options: &Options, text: &str, name: &str) -> Result<()> {
    if options.wait {
        // With --wait, stdout is the report's alone.
        terminal::say(text);
        return Ok(());
    }
    terminal::print(|out| writeln!(out, "{text}\nRead it with `kubectl pm report {name}{}`", cluster.flags()))
}
