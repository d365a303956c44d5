//! What each workload used: from the agent's profiles, or where there are none, from recordings.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use podmonitor_analysis::sizing::{Container, History, Policy, Workload};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Recording, Report, Span, WorkloadName};
use podmonitor_api::StoredMonitor;
use podmonitor_api::profile::StoredProfile;
use podmonitor_client::explain;
use podmonitor_recording::text::printable;

use super::objects::{Kind, Objects};
use crate::cluster::Cluster;
use crate::load;

const PROFILES: Kind = Kind::new("lsalab.nthu/v1", "UsageProfile");
const MONITORS: Kind = Kind::new("lsalab.nthu/v1", "PodMonitor");

pub struct Histories {
    /// As far as the source knows them. A profile holds no resources.
    pub workloads: BTreeMap<WorkloadName, Workload>,
    /// A profile was left out for `--since`.
    pub has_too_old: bool,
    since: Option<Timestamp>,
    policy: Policy,
}

impl Histories {
    pub fn of_profiles(
        objects: &Objects<'_>,
        since: Option<Timestamp>,
        policy: Policy,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut all = Self { workloads: BTreeMap::new(), has_too_old: false, since, policy };
        let mut damaged = Vec::new();
        objects.list(PROFILES, |StoredProfile { metadata, spec }| {
            let [namespace, name] =
                [metadata.namespace, metadata.name].map(|it| printable(&it.unwrap_or_default()));
            let spec = match spec {
                Ok(spec) => spec,
                Err(invalid) => {
                    return damaged.push(format!("{namespace}/{name}, at {}", printable(&invalid.field)));
                }
            };
            let name = WorkloadName::new(&namespace, &spec.workload);
            let containers = spec.containers.into_iter().filter_map(|profile| {
                let name = printable(&profile.name);
                let history = History::of_profile(profile, since, policy.cpu_percentile)?;
                Some(Container { name, history, ..Container::default() })
            });
            let containers: Vec<_> = containers.collect();
            if containers.is_empty() {
                all.has_too_old = true;
            } else {
                all.workloads.insert(
                    name.clone(),
                    Workload { is_batch: name.object.is_batch(), name, containers, ..Workload::default() },
                );
            }
        })?;
        warnings.extend(damaged.first().map(|first| {
            format!(
                "left out {}, such as {first}; the agent starts each anew",
                count(damaged.len(), "damaged profile")
            )
        }));
        Ok(all)
    }

    /// Adds its workloads that have no history yet, and gives their names.
    pub fn add_recording(&mut self, recording: &Recording, warnings: &mut Vec<String>) -> Vec<WorkloadName> {
        let report = Report::with_policy(
            String::new(),
            recording,
            Span { since: self.since, until: None },
            &[],
            self.policy,
        );
        warnings.extend(recording.warnings.iter().cloned());
        let new: Vec<_> =
            report.workloads.into_iter().filter(|it| !self.workloads.contains_key(&it.name)).collect();
        let names = new.iter().map(|it| it.name.clone()).collect();
        self.workloads.extend(new.into_iter().map(|it| (it.name, it.recorded)));
        names
    }

    /// The same for the monitors that `is_wanted` takes, by their pod's namespace and name.
    pub fn add_monitors(
        &mut self,
        cluster: &Cluster,
        objects: &Objects<'_>,
        is_wanted: impl Fn(&str, &str) -> bool,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<WorkloadName>> {
        let mut monitors = BTreeMap::<_, Vec<_>>::new();
        let listed = objects.try_list(MONITORS, "", |monitor: StoredMonitor| {
            let Ok(spec) = &monitor.spec else { return };
            let namespace = spec.pod_namespace.as_deref().unwrap_or(monitor.namespace());
            if monitor.status.recording_id.is_some() && is_wanted(namespace, &spec.pod_name) {
                monitors.entry(monitor.namespace().to_owned()).or_default().push(monitor.name().to_owned());
            }
        })?;
        warnings.extend(
            listed
                .err()
                .map(|error| format!("no recording was used: cannot list podmonitors: {}", explain(&error))),
        );
        let mut added = Vec::new();
        for (namespace, names) in monitors {
            added.extend(
                self.add_recording(&load::monitors(&cluster.in_namespace(&namespace), &names)?, warnings),
            );
        }
        Ok(added)
    }
}
