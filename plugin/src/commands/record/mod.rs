//! `record`: starts a recording, in the cluster or on this machine, and may wait for its end and report on it.

mod arming;
mod local;
mod logs;
mod monitor;
mod options;
mod pods;
mod run;
mod set;
mod workload;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use podmonitor_api::set::SetSettings;

pub use self::options::Options;
use self::run::{Run, WaitEnd};
use crate::args::subject::Subject;
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::run_facts::RunFacts;
use crate::terminal;

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    ensure!(
        options.wait || !options.report.is_specific(),
        "a budget and the report's flags need --wait; add it"
    );
    // Like the report's flags, these are checked before anything is asked of the cluster.
    options.settings()?;
    let source = options.destination()?;
    let baseline = options.report.prepare(cluster, &source)?;
    let mut facts = RunFacts { began: Some(Timestamp::now()), ..RunFacts::default() };
    let (subject, end) = record(cluster, options, &mut facts)?;
    facts.is_partial = end != WaitEnd::Finished;
    let exit = match options.wait.then(|| options.report.print(cluster, &source, baseline.as_ref(), &facts)) {
        // That the Job failed is an answer even when its recording gives none.
        Some(outcome) if facts.failure.is_some() => {
            outcome.err().inspect(terminal::error);
            Exit::Failure
        }
        Some(outcome) => outcome?,
        None => Exit::Success,
    };
    if !options.wait && options.local.is_some() {
        terminal::say(format!("Read it with `kubectl pm report --from {source}`"));
    }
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

/// Also returns what was recorded, in words.
fn record(cluster: &Cluster, options: &Options, facts: &mut RunFacts) -> Result<(String, WaitEnd)> {
    if let Some(Subject::Pod(pod)) = &options.subject {
        ensure!(
            options.max_monitors.is_none(),
            "--max-monitors is for a workload or -l; leave it out for one pod"
        );
        let run = Run::new(cluster, options)?;
        let (end, uid) = match &options.local {
            Some(folder) => local::record_pod(&run, pod, folder)?,
            None => monitor::record(&run, pod)?,
        };
        facts.uids = Some(uid.into_iter().collect());
        return Ok((format!("pod {pod}"), end));
    }
    let scope = SetSettings::new(&options.set_spec())?.scope;
    ensure!(
        !options.wait || options.duration.is_some() || pods::job_name(&scope).is_some(),
        "only a pod or a Job has an end to wait for; add --for, such as --for 10m"
    );
    let run = Run::new(cluster, options)?;
    let end = match &options.local {
        Some(folder) => local::record_workload(&run, &scope, folder, facts)?,
        None => set::record(&run, &scope, facts)?,
    };
    Ok((scope.to_string(), end))
}
