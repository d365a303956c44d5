//! What each workload used: from the agent's profiles, or where there are none, from recordings.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use podmonitor_analysis::sizing::{Container, History, Workload};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Recording, Report, Span, WorkloadName};
use podmonitor_api::profile::StoredProfile;
use podmonitor_recording::Target;
use podmonitor_recording::profile::ContainerProfile;
use podmonitor_recording::text::printable;

use super::options::Options;
use crate::cluster::Cluster;
use crate::objects::Objects;
use crate::{load, terminal};

/// The resources that count are those of the template, so these have none. One that is from before `--since` gives a workload with no containers.
pub fn of_profiles(objects: &Objects<'_>, options: &Options) -> Result<Vec<Workload>> {
    let container = |profile: ContainerProfile| {
        let name = printable(&profile.name);
        let history = History::of_profile(
            profile,
            options.advice.since,
            Timestamp::now(),
            options.policy().cpu_percentile,
        )?;
        Some(Container { name, history, ..Container::default() })
    };
    let mut all = Vec::new();
    let mut damaged = Vec::new();
    objects.list(("lsalab.nthu/v1", "UsageProfile"), "", |StoredProfile { metadata, spec }| {
        let [namespace, name] =
            [metadata.namespace, metadata.name].map(|it| printable(&it.unwrap_or_default()));
        match spec {
            Ok(spec) => all.push(Workload {
                containers: spec.containers.into_iter().filter_map(container).collect(),
                ..Workload::new(WorkloadName::new(&namespace, &spec.workload))
            }),
            Err(invalid) => damaged.push(format!("{namespace}/{name}, at {}", printable(&invalid.field))),
        }
    })?;
    if let Some(first) = damaged.first() {
        let profiles = count(damaged.len(), "damaged profile");
        terminal::warn(&format!("left out {profiles}, such as {first}; the agent starts each anew"));
    }
    Ok(all)
}

pub fn of_recording(recording: &Recording, options: &Options) -> Vec<Workload> {
    let span = Span { since: options.advice.since, until: None };
    let report = Report::with_policy(String::new(), recording, span, &[], options.policy());
    recording.warnings.iter().map(String::as_str).for_each(terminal::warn);
    report.workloads.into_iter().map(|it| it.recorded).collect()
}

/// Of the monitors that `is_wanted` takes, by their pod.
pub fn of_monitors(
    cluster: &Cluster,
    objects: &Objects<'_>,
    options: &Options,
    is_wanted: impl Fn(&Target) -> bool,
) -> Result<Vec<Workload>> {
    let monitors = objects.monitors(|it| is_wanted(&it.target()))?;
    let names = monitors.iter().map(|it| (it.namespace(), it.name())).into_group_map();
    let mut all = Vec::new();
    for (namespace, names) in names.into_iter().sorted() {
        all.extend(of_recording(&load::monitors(&cluster.in_namespace(namespace), &names)?, options));
    }
    Ok(all)
}
