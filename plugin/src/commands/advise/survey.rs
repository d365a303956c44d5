//! Joins what the workloads used with how they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, ensure};
use kube::core::{Selector, SelectorExt};
use podmonitor_analysis::sizing::{Note, Workload};
use podmonitor_analysis::wording::count;
use podmonitor_analysis::{Recording, WorkloadName};

use super::answer::Context;
use super::constraints::Constraints;
use super::histories::Histories;
use super::objects::Objects;
use super::options::Options;
use super::workloads::{self, Found};
use crate::args::source::Source;
use crate::cluster::Cluster;
use crate::{load, saved};

const HOW_TO_SAVE: &str = "save them with `kubectl get deploy,sts,ds,cronjob,pmp,limits,quota,hpa -o yaml`";
const NO_PROFILES: &str = "The node agent writes a profile within 2 minutes of a workload's start. If it is not installed, \
    add it with `kubectl apply -k deploy/agent`, or Helm's `--set agent.enabled=true`.";
/// A pod's name begins with its workload's, which a controller may cut short.
const SURE_PREFIX: usize = 40;

pub struct Survey {
    /// With those that were not asked for, which have no history here, but may share a quota.
    pub workloads: Vec<Workload>,
    pub asked: BTreeSet<WorkloadName>,
    pub context: Context,
}

impl Survey {
    pub fn read(cluster: &Cluster, options: &Options, warnings: &mut Vec<String>) -> Result<Self> {
        let (objects, recordings) = open(cluster, options)?;
        let is_live = options.from.is_empty();
        let selector = Selector::try_from(options.selector.clone().unwrap_or_default())?;
        let named = options.named();
        let is_named = |it: &WorkloadName| named.as_ref().is_none_or(|named| it.object == *named);

        let mut histories = Histories::of_profiles(&objects, options.since, options.policy(), warnings)?;
        let has_profiles = histories.workloads.keys().any(is_named);
        for recording in &recordings {
            histories.add_recording(recording, warnings);
        }
        let mut recorded = Vec::new();
        let mut found = workloads::find(&objects, &histories.workloads, warnings)?;
        let mut asked = BTreeSet::new();
        for (name, it) in &found {
            asked.extend(
                (is_named(name) && it.labels.iter().any(|labels| selector.matches(labels)))
                    .then(|| name.clone()),
            );
        }
        if is_live {
            let unseen: Vec<_> =
                asked.iter().filter(|it| !histories.workloads.contains_key(it)).cloned().collect();
            let is_wanted = |namespace: &str, pod: &str| {
                !has_profiles || unseen.iter().any(|it| may_own(it, namespace, pod))
            };
            if !has_profiles || !unseen.is_empty() {
                recorded = histories.add_monitors(cluster, &objects, is_wanted, warnings)?;
            }
        }

        let mut notes = Vec::new();
        if !has_profiles && histories.has_too_old {
            notes.push("The profiles are from before --since.".to_owned());
        } else if !has_profiles && is_live {
            notes.push(NO_PROFILES.to_owned());
        }
        let from_monitors = recorded.iter().filter(|it| asked.contains(it)).count();
        notes.extend((from_monitors > 0).then(|| {
            format!(
                "For {} without a profile, this is from the monitors' recordings.",
                count(from_monitors, "workload")
            )
        }));
        if let Some(named) = &named {
            let remedy = "check the name and that it has run, and for a pod name its workload";
            let is_known = histories.workloads.keys().any(is_named);
            ensure!(is_known, "nothing is known of {named} {objects}; {remedy}. {}", notes.join(" "));
        }

        let mut missing = join(&mut found, &asked, histories.workloads);
        missing.retain(|it| is_named(&it.name) && options.selector.is_none());
        if is_live && named.is_none() {
            // A workload of another kind is known only by its pods, and cannot be named on the command line.
            let deleted = missing.drain(..).filter(|it| it.name.object.template_version().is_some()).count();
            notes.extend((deleted > 0).then(|| {
                format!(
                    "This leaves out {}. `kubectl get pmp` lists them; name one to see its advice.",
                    count(deleted, "deleted workload")
                )
            }));
        }
        for workload in &mut missing {
            workload.constraints.unpatchable = Some(if is_live { Note::Gone } else { Note::Unsaved });
        }
        asked.extend(missing.iter().map(|it| it.name.clone()));

        let constraints = Constraints::read(&objects, warnings)?;
        let context = Context {
            scope: objects.to_string(),
            has_all_namespaces: options.all_namespaces
                || asked.first().map(|it| &it.namespace) != asked.last().map(|it| &it.namespace),
            prices: options.prices(),
            notes,
            images: asked.iter().filter_map(|name| found.get(name)).flat_map(|it| it.pod.images()).collect(),
        };
        let constrained = found.into_values().map(|Found { mut workload, pod, .. }| {
            constraints.apply(&mut workload, &pod);
            workload
        });
        Ok(Self { workloads: constrained.chain(missing).collect(), asked, context })
    }
}

fn open<'a>(cluster: &'a Cluster, options: &Options) -> Result<(Objects<'a>, Vec<Recording>)> {
    if options.from.is_empty() {
        let namespace = if options.all_namespaces { None } else { Some(cluster.namespace()?) };
        return Ok((Objects::Cluster(cluster, namespace), Vec::new()));
    }
    let mut objects = Vec::new();
    let mut recordings = Vec::new();
    for source in &options.from {
        let extension = source.path().and_then(Path::extension).map(OsStr::to_ascii_lowercase);
        match source {
            Source::Disk(path) if extension.is_some_and(|it| it == "yaml" || it == "yml" || it == "json") => {
                objects.extend(saved::objects(path, "workloads and profiles", HOW_TO_SAVE)?);
            }
            _ => recordings.push(load::recording(cluster, source, None, load::WHOLE)?),
        }
    }
    let names: Vec<_> = options.from.iter().map(Source::to_string).collect();
    Ok((Objects::Saved(objects, names.join(" and ")), recordings))
}

fn may_own(workload: &WorkloadName, namespace: &str, pod: &str) -> bool {
    workload.namespace == namespace
        && pod.starts_with(&workload.object.name[..workload.object.name.floor_char_boundary(SURE_PREFIX)])
}

/// Gives the workloads that were asked for their histories, and returns those that were used but not found.
fn join(
    found: &mut BTreeMap<WorkloadName, Found>,
    asked: &BTreeSet<WorkloadName>,
    used: BTreeMap<WorkloadName, Workload>,
) -> Vec<Workload> {
    let mut missing = Vec::new();
    for (name, used) in used {
        match found.get_mut(&name) {
            Some(Found { workload, .. }) if asked.contains(&name) => {
                for seen in used.containers {
                    if let Some(own) = workload.containers.iter_mut().find(|own| own.name == seen.name) {
                        own.history = seen.history;
                    }
                }
            }
            Some(_) => {}
            None => missing.push(used),
        }
    }
    missing
}
