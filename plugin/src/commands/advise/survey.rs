//! Joins what the workloads used with how they are now, and has them sized.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use anyhow::{Result, ensure};
use itertools::Itertools;
use kube::core::{Selector, SelectorExt};
use podmonitor_analysis::WorkloadName;
use podmonitor_analysis::sizing::{Note, Workload, size_all};
use podmonitor_analysis::wording::count;
use podmonitor_recording::Target;

use super::answer::{Answer, Context};
use super::histories;
use super::options::Options;
use super::workloads::{self, Found};
use crate::args::source::Source;
use crate::args::subject;
use crate::cluster::Cluster;
use crate::objects::Objects;
use crate::{load, saved};

const HOW_TO_SAVE: &str = "save them with `kubectl get deploy,sts,ds,cronjob,pmp,limits,quota,hpa -o yaml`";
const NO_PROFILES: &str = "The node agent writes a profile within 2 minutes of a workload's start. If it is not installed, \
    add it with `kubectl apply -k deploy/agent`, or Helm's `--set agent.enabled=true`.";

pub fn answer(cluster: &Cluster, options: &Options) -> Result<Answer> {
    let (objects, recorded) = open(cluster, options)?;
    let is_live = options.from.is_empty();
    let selector = Selector::try_from(options.selector.clone().unwrap_or_default())?;
    let named = options.named();
    let is_named = |it: &WorkloadName| named.as_ref().is_none_or(|named| it.object == *named);

    let mut profiled = histories::of_profiles(&objects, options)?;
    let has_too_old = profiled.extract_if(.., |it| it.containers.is_empty()).count() > 0;
    let has_profiles = profiled.iter().any(|it| is_named(&it.name));
    // Of two histories of a workload the later one counts here: its profile, or else its first recording.
    let mut used: BTreeMap<_, _> =
        recorded.into_iter().rev().chain(profiled).map(|it| (it.name.clone(), it)).collect();
    let lack =
        has_too_old.then_some("The profiles are from before --since.").or(is_live.then_some(NO_PROFILES));
    let mut notes = Vec::from_iter(lack.filter(|_| !has_profiles).map(str::to_owned));

    let mut found = workloads::find(&objects, &used)?;
    let is_selected = |it: &&Found| it.labels.iter().any(|labels| selector.matches(labels));
    let selected = found.values().filter(is_selected).map(|it| it.workload.name.clone());
    let mut asked: BTreeSet<_> = selected.filter(is_named).collect();
    let unseen: Vec<_> = asked.iter().filter(|it| !used.contains_key(it)).collect();
    if is_live && (!has_profiles || !unseen.is_empty()) {
        let may_own = |workload: &WorkloadName, Target { namespace, pod }: &Target| {
            workload.namespace == *namespace && subject::may_own(&workload.object, pod)
        };
        let is_wanted = |pod: &Target| !has_profiles || unseen.iter().any(|it| may_own(it, pod));
        for workload in histories::of_monitors(cluster, &objects, options, is_wanted)? {
            used.entry(workload.name.clone()).or_insert(workload);
        }
        if let added @ 1.. = unseen.iter().filter(|it| used.contains_key(it)).count() {
            let workloads = count(added, "workload");
            notes.push(format!("For {workloads} without a profile, this is from the monitors' recordings."));
        }
    }
    if let Some(named) = &named {
        let remedy = "check the name and that it has run, and for a pod name its workload";
        let is_known = used.keys().any(is_named) || !(options.advice.set.is_empty() || asked.is_empty());
        ensure!(is_known, "nothing is known of {named} {objects}; {remedy}. {}", notes.join(" "));
    }

    let mut missing = join(&mut found, &asked, used);
    missing.retain(|it| is_named(&it.name) && options.selector.is_none());
    if is_live && named.is_none() {
        // A workload of another kind is known only by its pods, and cannot be named on the command line.
        if let deleted @ 1.. = missing.drain(..).filter_map(|it| it.name.object.template_version()).count() {
            let deleted = count(deleted, "deleted workload");
            notes.push(format!(
                "This leaves out {deleted}. `kubectl get pmp` lists them; name one to see its advice."
            ));
        }
    }
    for workload in &mut missing {
        workload.constraints.unpatchable = Some(if is_live { Note::Gone } else { Note::Unsaved });
        asked.insert(workload.name.clone());
    }

    let context = Context {
        scope: objects.to_string(),
        has_all_namespaces: options.all_namespaces || !asked.iter().map(|it| &it.namespace).all_equal(),
        is_named: named.is_some(),
        prices: options.prices(),
        notes,
        images: asked.iter().filter_map(|name| found.get(name)).flat_map(|it| it.images.clone()).collect(),
    };
    // Those that were not asked for have no history here, but may share a quota.
    let mut sizings =
        size_all(found.into_values().map(|it| it.workload).chain(missing).collect(), options.policy());
    sizings.retain(|it| asked.contains(&it.name));
    Ok(Answer::new(sizings, context, options.sort_by))
}

/// With the workloads of the recordings that `--from` names.
fn open<'a>(cluster: &'a Cluster, options: &Options) -> Result<(Objects<'a>, Vec<Workload>)> {
    if options.from.is_empty() {
        let namespace = if options.all_namespaces { None } else { Some(cluster.namespace()?) };
        return Ok((Objects::Cluster(cluster, namespace), Vec::new()));
    }
    let mut objects = Vec::new();
    let mut recorded = Vec::new();
    for source in &options.from {
        let is_saved =
            |it: &OsStr| ["yaml", "yml", "json"].iter().any(|known| it.eq_ignore_ascii_case(known));
        if let Source::Disk(path) = source
            && path.extension().is_some_and(is_saved)
        {
            objects.extend(saved::objects(path, "workloads and profiles", HOW_TO_SAVE)?);
        } else {
            let recording = load::recording(cluster, source, load::WHOLE)?;
            recorded.extend(histories::of_recording(&recording, options));
        }
    }
    Ok((Objects::Saved(objects, options.from.iter().join(" and ")), recorded))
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
                        // A recording names versions in a way of its own.
                        (own.version, own.history) = (seen.version.or(own.version.take()), seen.history);
                    }
                }
            }
            Some(_) => {}
            None => missing.push(used),
        }
    }
    missing
}
