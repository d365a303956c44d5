//! Notes on what `why` does not list as a death, such as a restart whose cause is no longer known.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use podmonitor_analysis::Report;
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::wording::count;
use podmonitor_client::pod::Pod;
use podmonitor_recording::event::Role;

use super::answer::Answer;
use super::inquiry::Inquiry;
use crate::args::subject::Subject;
use crate::job;

const MOST: usize = 5;

pub fn on_old_deaths(old: usize) -> Option<String> {
    let deaths = count(old, "death");
    (old > 0)
        .then(|| format!("This leaves out {deaths} from before the last 24h. Name a pod to see its own."))
}

/// A Job that fails may delete its pods, and then this is all that is left.
pub fn job_failure(Inquiry { cluster, subject, .. }: &Inquiry<'_>) -> Result<Option<String>> {
    let Some(Subject::Workload(target)) = subject else { return Ok(None) };
    if target.kind != "Job" {
        return Ok(None);
    }
    Ok(cluster.wait(cluster.api::<Job>()?.get(&target.name))?.ok().as_ref().and_then(job::failure))
}

pub fn on_pods(subject: &Subject, pods: &[Pod], report: &Report<'_>, answer: &Answer<'_>) -> Vec<String> {
    let (mut notes, none_died) = (Vec::new(), answer.groups.is_empty());
    let statuses = || pods.iter().flat_map(Pod::statuses);
    let restarts: u64 = statuses().map(|it| u64::from(it.restart_count)).sum();
    let known = pods.iter().flat_map(Pod::ends).count() as u64;
    let ended_now = statuses().filter(|it| it.state.running.is_none() && it.restart_count > 0);
    let has_no_incident = answer.groups.iter().all(|group| group.first_incident.is_none());
    let has_no_readings = has_no_incident && report.containers.iter().all(|it| it.kernel.is_none());
    if !none_died
        && has_no_readings
        && restarts + ended_now.count() as u64 > known
        && report.containers.iter().all(|it| it.points.is_empty())
    {
        let name = match subject {
            Subject::Pod(name) => name.clone(),
            Subject::Workload(workload) => workload.to_string(),
        };
        notes.push(format!(
            "It had {}, but a pod's status keeps only the last end. `kubectl pm record {name}{}` keeps each, with \
             the memory before it.",
            count(restarts, "restart"),
            answer.flags
        ));
    }
    if has_no_readings && answer.groups.iter().any(|group| group.deaths.latest.diagnosis.cause.is_oom_kill())
    {
        notes.push(
            "No incident is known for this. Where the node agent runs, it saves one within 10s of a death, with the \
             memory before it and whose limit was hit."
                .to_owned(),
        );
    }
    notes
}

fn at_most(notes: impl Iterator<Item = String>) -> Vec<String> {
    let mut notes: Vec<_> = notes.collect();
    let rest = notes.len().saturating_sub(MOST);
    notes.truncate(MOST);
    notes.extend((rest > 0).then(|| format!("The same goes for {rest} more.")));
    notes
}

/// Those of the containers that have none of the `deaths`.
pub fn unexplained_restarts(pods: &[Pod], report: &Report<'_>, deaths: &[Death]) -> Vec<String> {
    let recorded = report
        .containers
        .iter()
        .map(|it| (it.key.clone(), (it.restarts, it.role, !it.terminations.is_empty())));
    let live = pods.iter().flat_map(|pod| {
        pod.statuses().filter(|it| it.restart_count > 0).map(move |it| {
            let role = pod.container(&it.name).and_then(|(_, role)| role);
            (pod.key(&it.name), (it.restart_count.into(), role, it.ends().next().is_some()))
        })
    });
    let mut restarted: BTreeMap<_, _> =
        recorded.chain(live).filter(|(_, (restarts, ..))| *restarts > 0).collect();
    for death in deaths {
        restarted.remove(&death.key);
    }
    at_most(restarted.into_iter().map(|(key, (restarts, role, has_end))| {
        let times = count(restarts, "time");
        if has_end && role != Some(Role::Init) {
            format!("{key} was restarted {times}. It last finished by itself, with exit code 0.")
        } else {
            format!("{key} was restarted {times}, but the pod's status no longer shows why.")
        }
    }))
}
