//! The agent's incidents, from a cluster or from a file, made safe to print.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use kube::api::ObjectMeta;
use podmonitor_analysis::cause::{Cause, Diagnosis};
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::wording::{count, time};
use podmonitor_analysis::{Key, WorkloadName};
use podmonitor_api::incident::{
    self, MOST_CURVES, MOST_SENTENCES, PodIncidentSpec, PodIncidentStatus, Repeat, StoredIncident,
};
use podmonitor_client::explain;
use podmonitor_recording::Target;
use podmonitor_recording::text::printable;

use super::inquiry::covers;
use crate::args::subject::Subject;
use crate::objects::Objects;
use crate::{saved, terminal};

/// A stored incident, or the latest death that its status counts.
#[derive(Clone)]
pub struct Incident {
    pub name: String,
    pub death: Death,
    /// Its texts are as they were stored.
    pub spec: PodIncidentSpec,
    version: String,
    status: Option<PodIncidentStatus>,
    /// The death was only counted, so the spec is that of an earlier one.
    pub is_repeat: bool,
}

/// Oldest first. `warn` is told what could not be read.
pub fn list(objects: &Objects<'_>, mut warn: impl FnMut(String)) -> Result<Vec<Incident>> {
    let mut stored = Vec::new();
    if let Err(error) = objects.try_list(("lsalab.nthu/v1", "PodIncident"), "", |it| stored.push(it))? {
        warn(format!("cannot list podincidents, which hold the agent's evidence: {}", explain(&error)));
    }
    Ok(readable(stored, warn))
}

/// Those that `kubectl get pmi -o yaml` or `-o json` saved, oldest first.
pub fn read(path: &Path) -> Result<Vec<Incident>> {
    const HOW: &str = "save it with `kubectl get pmi NAME -o yaml`";
    let name = path.display();
    let mut stored = Vec::new();
    for object in saved::objects(path, "PodIncidents", HOW)? {
        let kind = printable(object["kind"].as_str().unwrap_or_default());
        ensure!(kind == "PodIncident", "{name} holds a {kind}, and not a PodIncident; {HOW}");
        let damage = || format!("an incident in {name} has damaged metadata; {HOW}");
        stored.push(serde_json::from_value(object).with_context(damage)?);
    }
    let is_empty = stored.is_empty();
    let incidents = readable(stored, |it| terminal::warn(&it));
    ensure!(is_empty || !incidents.is_empty(), "no incident in {name} can be read; {HOW}");
    Ok(incidents)
}

/// Each once, oldest first. A warning names what cannot be read.
fn readable(stored: Vec<StoredIncident>, warn: impl FnOnce(String)) -> Vec<Incident> {
    let (mut incidents, mut damaged) = (Vec::new(), Vec::new());
    for StoredIncident { metadata, spec, status } in stored {
        match spec {
            Ok(spec) => {
                let incident = Incident::new(&metadata, spec, status);
                incidents.extend(incident.latest_repeat());
                incidents.push(incident);
            }
            Err(it) => {
                damaged.push(format!("{}: {} {}", metadata.name.unwrap_or_default(), it.field, it.problem));
            }
        }
    }
    if let Some(first) = damaged.first() {
        warn(format!("left out {}; {first}", count(damaged.len(), "damaged incident")));
    }
    let order = |it: &Incident| (it.death.time, it.death.key.clone(), it.name.clone());
    incidents.sort_by_cached_key(order);
    incidents.dedup_by(|a, b| order(a) == order(b) && a.spec == b.spec);
    incidents
}

/// How many deaths the agents counted. `same` are of one container of a workload and have one cause, oldest first.
pub fn counted(same: &[&Incident]) -> usize {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for it in same.iter().filter(|it| !it.is_repeat) {
        series.entry((&it.spec.node_name, &it.version)).or_default().push((&it.spec, it.status.as_ref()));
    }
    series.into_values().map(|all| incident::deaths(all.into_iter()) as usize).sum()
}

/// The deaths of the subject's incidents, and the others that have none.
pub fn merge(
    all: &[Incident],
    subject: Option<&Subject>,
    others: impl IntoIterator<Item = Death>,
) -> Vec<Death> {
    let incidents: Vec<_> = all.iter().filter(|it| it.is_of(subject)).collect();
    let mut deaths: Vec<_> = incidents.iter().map(|it| it.death.clone()).collect();
    let by_pod = (0..incidents.len()).into_group_map_by(|index| {
        (&incidents[*index].death.key.namespace, &incidents[*index].death.key.pod)
    });
    for mut other in others {
        let of_pod = by_pod.get(&(&other.key.namespace, &other.key.pod)).cloned().unwrap_or_default();
        // The agent can follow any controller, so its name for the workload is the better one.
        if let Some(index) = of_pod.first() {
            other.workload = incidents[*index].death.workload.clone();
        }
        match of_pod.into_iter().find(|index| incidents[*index].death.is_same(&other)) {
            None => deaths.push(other),
            // An agent that had only just started, or that got no Events in time, knew less than is known now.
            Some(index) if incidents[index].knows_less_than(&other.diagnosis) => deaths[index] = other,
            Some(_) => {}
        }
    }
    deaths
}

impl Incident {
    fn new(metadata: &ObjectMeta, mut spec: PodIncidentSpec, status: Option<PodIncidentStatus>) -> Self {
        let target =
            Target { namespace: metadata.namespace.clone().unwrap_or_default(), pod: spec.pod_name.clone() };
        let mut evidence: Vec<_> =
            spec.evidence.iter().take(MOST_SENTENCES).map(|it| printable(it)).collect();
        let cause = spec.cause.parse().unwrap_or_else(|_| {
            let word = printable(&spec.cause);
            evidence.push(format!("Its cause is \"{word}\", which this plugin does not know."));
            Cause::Unknown
        });
        spec.timeline.truncate(MOST_CURVES);
        let diagnosis = Diagnosis::new(cause, spec.certain, evidence, printable(&spec.remedy));
        let [peak, limit] = [&spec.peak, &spec.memory_limit].map(|it| it.as_ref()?.parse().ok());
        let death = Death {
            key: Key::new(&target, &spec.container),
            workload: WorkloadName::new(&target.namespace, &spec.workload),
            time: spec.time.0,
            started_at: spec.started_at.as_ref().map(|time| time.0),
            exit_code: spec.exit_code,
            memory_limit: limit,
            diagnosis: diagnosis.as_stored(peak.zip(limit)),
        };
        let name = printable(metadata.name.as_deref().unwrap_or_default());
        let version = incident::label(metadata, incident::VERSION_LABEL).to_owned();
        Self { name, death, spec, version, status, is_repeat: false }
    }

    fn latest_repeat(&self) -> Option<Self> {
        let Repeat { pod_name, time: latest, started_at, exit_code } = self.status.clone()?.latest;
        let mut death =
            Death { time: latest.0, started_at: started_at.map(|it| it.0), exit_code, ..self.death.clone() };
        let (key, then) = (&self.death.key, time(self.death.time));
        let lead =
            format!("The agent found the same cause as for {key} at {then}. This evidence is of that death.");
        death.diagnosis.evidence.insert(0, lead);
        death.key.pod = printable(&pod_name);
        Some(Self { death, is_repeat: true, ..self.clone() })
    }

    fn knows_less_than(&self, other: &Diagnosis) -> bool {
        let own = &self.death.diagnosis;
        if own.cause.is_oom_kill() {
            self.spec.timeline.is_empty() && other.cause.explains_more_than(own.cause)
        } else {
            // A status knows only that it crashed.
            let tells_why = matches!(own.cause, Cause::HeapExhausted | Cause::SharedMemoryFull);
            !own.certain && other.certain && !(tells_why && other.cause == Cause::Crashed)
        }
    }

    pub fn is_of(&self, subject: Option<&Subject>) -> bool {
        covers(subject, &self.death.key.pod, self.spec.owner.as_ref(), &self.spec.workload)
    }
}
