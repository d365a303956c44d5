//! `try`: runs one more pod of a Deployment with new resources, and says whether they did harm. The Deployment is never
//! changed.
//!
//! [`safety`] says whether a second pod may run, [`job`] makes it, [`watch`] follows it beside its siblings with the
//! figures of [`usage`], [`podmonitor_analysis::trial`] judges those, and [`outcome`] shows the result.

mod job;
mod outcome;
mod safety;
mod usage;
mod watch;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use podmonitor_analysis::wording;
use podmonitor_api::duration;

use self::job::TrialJob;
use self::outcome::{Format, Outcome};
use super::advise::{self, AdviceFlags};
use crate::args::subject::{self, Subject};
use crate::cluster::Cluster;
use crate::exit::Exit;
use crate::{rights, terminal};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The workload, as deployment/NAME
    #[arg(value_name = "KIND/NAME", value_parser = subject::parse)]
    subject: Subject,

    /// How long the pod runs, its start included, unless it does harm sooner
    #[arg(long = "for", value_name = "DURATION", default_value = "10m", value_parser = length)]
    length: Duration,

    /// Start it without asking
    #[arg(short, long)]
    yes: bool,

    /// The result's format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,

    #[command(flatten)]
    advice: AdviceFlags,
}

fn length(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(10)..=Duration::from_hours(24);
    duration::parse(text)
        .ok()
        .filter(|it| allowed.contains(it))
        .ok_or("write a duration from 10s to 24h, such as 10m")
}

pub fn run(cluster: &Cluster, options: &Options) -> Result<Exit> {
    let (target, namespace, client) =
        (safety::deployment(&options.subject)?, cluster.namespace()?, cluster.client()?);
    let missing =
        cluster.request("check your rights", rights::missing(&client, &namespace, rights::TO_TRY))?;
    ensure!(
        missing.is_empty(),
        "for try in {namespace} you lack: {}; ask for those rights, or for the ClusterRole edit",
        missing.join(", ")
    );

    // Its template is copied as it is, with the fields that this build does not know.
    let api =
        Api::<DynamicObject>::namespaced_with(client, &namespace, &ApiResource::erase::<Deployment>(&()));
    let Some(stored) = cluster.request(format!("read {target}"), api.get_opt(&target.name))? else {
        bail!("there is no {target} in namespace {namespace}; check the name");
    };
    let deployment: Deployment = stored.clone().try_parse()?;
    let effects = safety::effects_of_one_more(cluster, &deployment)?;
    let mut changes = advise::changes(cluster, &advise::Options::of(target.clone(), options.advice.clone()))?;
    changes.retain(|it| job::has_container(&stored, &it.container));
    let kept: Vec<_> = changes.extract_if(.., |it| it.is_empty()).collect();
    ensure!(
        !changes.is_empty(),
        "no value of {target} would change, so there is nothing to try; add --lower-limits, or --set"
    );

    let time = wording::duration(options.length);
    terminal::say(format!("This runs one more pod of {target} in {namespace} for {time}, with:"));
    for line in outcome::differences(&changes) {
        terminal::say(format!("  {line}"));
    }
    effects.iter().for_each(terminal::say);
    ensure!(options.yes || is_confirmed(cluster)?, "nothing was started; answer y, or add --yes");

    let job = TrialJob::start(cluster, &stored, &changes, options.length)?;
    let watched = watch::run(cluster, &deployment, &job.name, &changes, options.length);
    job.remove(cluster);
    Outcome::new(cluster, &changes, &kept, watched?).print(options.output)
}

fn is_confirmed(cluster: &Cluster) -> Result<bool> {
    terminal::say("Start it? [y/N]");
    let line = cluster.wait(terminal::read_line())?;
    Ok(["y", "yes"].contains(&&*line.trim().to_lowercase()))
}
