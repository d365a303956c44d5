//! The recordings that a source stands for when it is a set, or a folder with a folder for each pod.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::ListParams;
use podmonitor_analysis::Omission;
use podmonitor_analysis::wording::{count, time};
use podmonitor_api::set::{SET_UID_LABEL, StoredSet};
use podmonitor_api::{StoredMonitor, names};
use podmonitor_recording::ObjectName;

use super::disk;
use super::error::NotFound;
use crate::args::source::Source;
use crate::cluster::{Cluster, Interrupted};

pub struct Members {
    /// By the name of the folder that each gets in an export.
    pub sources: BTreeMap<String, Source>,
    /// The pods that have no recording, or no longer.
    pub missing: Vec<Omission>,
}

impl Members {
    /// `None` if the source is one recording.
    pub fn of(cluster: &Cluster, source: &Source) -> Result<Option<Self>> {
        match source {
            Source::Set(name) => Self::of_set(cluster, &set_named(cluster, name)?).map(Some),
            Source::Workload(target) => Self::of_set(cluster, &set_of(cluster, target)?).map(Some),
            Source::Disk(path) => Ok(Self::in_folder(path)),
            _ => Ok(None),
        }
    }

    /// A folder that cannot be listed is left to the reader of one recording, which says why.
    pub fn in_folder(path: &Path) -> Option<Self> {
        if !disk::list(path).ok()?.is_empty() {
            return None;
        }
        let sources: BTreeMap<_, _> = fs::read_dir(path)
            .ok()?
            .flatten()
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
            .filter(|(name, path)| !name.starts_with('.') && path.is_dir())
            .filter(|(_, path)| !disk::list(path).is_ok_and(|files| files.is_empty()))
            .map(|(name, path)| (name, Source::Disk(path)))
            .collect();
        (!sources.is_empty()).then_some(Self { sources, missing: Vec::new() })
    }

    fn of_set(cluster: &Cluster, set: &StoredSet) -> Result<Self> {
        let mut members = Self { sources: BTreeMap::new(), missing: missing(set) };
        for monitor in cluster.list(&ListParams::default())?.iter().filter(|monitor| belongs(monitor, set)) {
            let pod = monitor.spec.as_ref().map(|spec| &*spec.pod_name).ok();
            let pod = pod.filter(|pod| names::is_subdomain(pod)).unwrap_or(monitor.name());
            // A pod may have two monitors. No name of a pod holds an underscore.
            let is_taken = members.sources.contains_key(pod);
            let folder = if is_taken { format!("{pod}_{}", monitor.name()) } else { pod.to_owned() };
            members.sources.insert(folder, Source::Monitor(monitor.name().to_owned()));
        }
        Ok(members)
    }

    /// Calls `visit` with each, and returns the failures, so that one broken collector does not hide the rest.
    /// If all fail, the first failure is the error.
    pub fn each(&self, mut visit: impl FnMut(&str, &Source) -> Result<()>) -> Result<Vec<String>> {
        let mut failures = Vec::new();
        for (folder, source) in &self.sources {
            match visit(folder, source) {
                Ok(()) => {}
                Err(error) if error.is::<Interrupted>() || matches!(source, Source::Disk(_)) => {
                    return Err(error);
                }
                Err(error) => failures.push((source, error)),
            }
        }
        if !failures.is_empty() && failures.len() == self.sources.len() {
            return Err(failures.swap_remove(0).1);
        }
        Ok(failures.iter().map(|(source, error)| format!("{source} could not be read: {error:#}")).collect())
    }
}

fn missing(set: &StoredSet) -> Vec<Omission> {
    let (name, status) = (set.name_any(), &set.status);
    let skipped = status.skipped.filter(|skipped| *skipped > 0).map(|skipped| {
        format!("pms/{name} has no monitor for {}; raise its spec.maxMonitors", count(skipped, "pod")).into()
    });
    let removed = status.removed.zip(status.removed_until.as_ref()).map(|(removed, until)| Omission {
        text: format!(
            "pms/{name} no longer has the recordings of {} that ended by {}, whose monitors expired or made room. \
             Use --since for a later span, and raise spec.keepDeletedFor or spec.maxMonitors to keep more",
            count(removed, "pod"),
            time(until.0)
        ),
        until: Some(until.0),
    });
    skipped.into_iter().chain(removed).collect()
}

fn set_named(cluster: &Cluster, name: &str) -> Result<StoredSet> {
    let (namespace, flags) = (cluster.namespace()?, cluster.flags());
    Ok(cluster.get(name)?.ok_or(NotFound(format!(
        "there is no set {name} in namespace {namespace}; `kubectl get pms{flags}` lists them, and \
         `kubectl pm record deployment/NAME{flags}` makes one"
    )))?)
}

/// Of several sets, it is the one that has the workload's name, or else the first.
fn set_of(cluster: &Cluster, workload: &ObjectName) -> Result<StoredSet> {
    let (namespace, flags) = (cluster.namespace()?, cluster.flags());
    let sets = cluster.list(&ListParams::default())?;
    let records_target = |set: &StoredSet| {
        let recorded = set.spec.as_ref().ok().and_then(|spec| spec.target_ref.as_ref());
        recorded.is_some_and(|it| it.object_name() == *workload)
    };
    let set = sets.into_iter().filter(records_target).min_by_key(|set| set.name_any() != workload.name);
    Ok(set.ok_or(NotFound(format!(
        "no set records {workload} in namespace {namespace}; `kubectl pm record {workload}{flags}` makes one, \
         and `kubectl get pms{flags}` lists those that select by label"
    )))?)
}

pub fn is_own(monitor: &StoredMonitor, set: &StoredSet) -> bool {
    monitor.labels().get(SET_UID_LABEL).is_some_and(|uid| Some(uid) == set.metadata.uid.as_ref())
}

/// Whether it records one of the set's pods, whoever made it.
pub fn belongs(monitor: &StoredMonitor, set: &StoredSet) -> bool {
    is_own(monitor, set) || set.status.other_monitors.iter().any(|name| name == monitor.name())
}
