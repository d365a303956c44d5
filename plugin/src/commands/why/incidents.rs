//! The agent's incidents, made safe to print.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use kube::Resource;
use kube::api::ListParams;
use podmonitor_analysis::cause::{Cause, Diagnosis};
use podmonitor_analysis::report::deaths::Death;
use podmonitor_analysis::wording::{count, time};
use podmonitor_analysis::{Key, WorkloadName};
use podmonitor_api::incident::{
    self, MOST_CURVES, MOST_SENTENCES, PodIncidentSpec, PodIncidentStatus, Repeat, StoredIncident,
};
use podmonitor_client::{explain, serves, status_code};
use podmonitor_recording::Target;
use podmonitor_recording::text::printable;

use crate::args::subject::Subject;
use crate::cluster::Cluster;

/// A stored incident, or the latest death that its status counts.
#[derive(Clone)]
pub struct Incident {
    pub name: String,
    pub key: Key,
    pub workload: WorkloadName,
    pub diagnosis: Diagnosis,
    /// Its other texts are as they were stored.
    pub spec: PodIncidentSpec,
    version: String,
    status: Option<PodIncidentStatus>,
    /// For a death that was only counted, the time of the one whose evidence it has.
    pub repeat_of: Option<Timestamp>,
}

/// Those of the namespace, oldest first.
pub fn list(cluster: &Cluster, warnings: &mut Vec<String>) -> Result<Vec<Incident>> {
    let (client, api) = (cluster.client()?, cluster.api::<StoredIncident>()?);
    cluster.wait(async {
        let error = match api.list(&ListParams::default()).await {
            Ok(list) => return Ok(readable(list.items, warnings)),
            Err(error) => error,
        };
        // The API server refuses a user before it says that there is no such resource.
        let (api_version, plural) = (StoredIncident::api_version(&()), StoredIncident::plural(&()));
        if status_code(&error) != Some(404) && serves(&client, &api_version, &plural).await.unwrap_or(true) {
            warnings.push(format!(
                "cannot list podincidents, which hold the agent's evidence: {}",
                explain(&error)
            ));
        }
        Ok(Vec::new())
    })
}

/// Each once, oldest first. A warning names what cannot be read.
pub fn readable(stored: Vec<StoredIncident>, warnings: &mut Vec<String>) -> Vec<Incident> {
    let (mut incidents, mut damaged) = (Vec::new(), Vec::new());
    for StoredIncident { metadata, spec, status } in stored {
        let version = incident::label(&metadata, incident::VERSION_LABEL).to_owned();
        let [name, namespace] = [metadata.name, metadata.namespace].map(Option::unwrap_or_default);
        match spec {
            Ok(spec) => {
                let incident = Incident { version, status, ..Incident::new(&name, namespace, spec) };
                incidents.extend(incident.latest_repeat());
                incidents.push(incident);
            }
            Err(invalid) => damaged.push(format!("{name}: {} {}", invalid.field, invalid.problem)),
        }
    }
    warnings.extend(
        damaged
            .first()
            .map(|first| format!("left out {}; {first}", count(damaged.len(), "damaged incident"))),
    );
    incidents.sort_by(|a, b| (a.spec.time.0, &a.key, &a.name).cmp(&(b.spec.time.0, &b.key, &b.name)));
    incidents.dedup_by(|a, b| a.name == b.name && a.key == b.key && a.spec == b.spec);
    incidents
}

/// How many deaths the agents counted. `same` are of one container of a workload and have one cause, oldest first.
pub fn counted(same: &[&Incident]) -> usize {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for it in same.iter().filter(|it| it.repeat_of.is_none()) {
        series.entry((&it.spec.node_name, &it.version)).or_default().push((&it.spec, it.status.as_ref()));
    }
    series.into_values().map(|all| incident::deaths(all.into_iter()) as usize).sum()
}

/// The incidents, and the deaths that have none.
pub fn merge<'a>(incidents: &[&'a Incident], others: impl Iterator<Item = Death<'a>>) -> Vec<Death<'a>> {
    let mut deaths: Vec<_> = incidents.iter().map(|it| it.death()).collect();
    for other in others {
        // The agent can follow any controller, so its name for the workload is the better one.
        let of_pod = incidents.iter().find(|it| it.key.pod == other.key.pod);
        let other = Death { workload: of_pod.map_or(other.workload, |it| &it.workload), ..other };
        match incidents.iter().position(|it| it.is(&other)) {
            None => deaths.push(other),
            // An agent that had only just started, or that got no Events in time, knew less than is known now.
            Some(index) if knows_more(other.diagnosis, incidents[index]) => deaths[index] = other,
            Some(_) => {}
        }
    }
    deaths
}

fn knows_more(other: &Diagnosis, Incident { diagnosis, spec, .. }: &Incident) -> bool {
    if diagnosis.cause.is_oom_kill() {
        spec.timeline.is_empty() && other.cause < diagnosis.cause
    } else {
        !diagnosis.certain && other.certain
    }
}

impl Incident {
    fn new(name: &str, namespace: String, mut spec: PodIncidentSpec) -> Self {
        let key = Key::new(&Target { namespace, pod: spec.pod_name.clone() }, &spec.container);
        let mut evidence: Vec<_> =
            spec.evidence.iter().take(MOST_SENTENCES).map(|it| printable(it)).collect();
        let cause = spec.cause.parse().unwrap_or_else(|_| {
            evidence.push(format!(
                "Its cause is \"{}\", which this plugin does not know.",
                printable(&spec.cause)
            ));
            Cause::Unknown
        });
        spec.timeline.truncate(MOST_CURVES);
        let diagnosis = Diagnosis::stored(cause, spec.certain, evidence, printable(&spec.remedy));
        let [peak, limit] = [&spec.peak, &spec.memory_limit].map(|it| it.as_ref()?.parse().ok());
        Self {
            name: printable(name),
            workload: WorkloadName::new(&key.namespace, &spec.workload),
            diagnosis: diagnosis.checked_against(peak.zip(limit)),
            key,
            spec,
            version: String::new(),
            status: None,
            repeat_of: None,
        }
    }

    fn latest_repeat(&self) -> Option<Self> {
        let Repeat { pod_name, time: latest, started_at, exit_code } = self.status.clone()?.latest;
        let mut repeat = Self { repeat_of: Some(self.spec.time.0), ..self.clone() };
        let (key, then) = (&self.key, time(self.spec.time.0));
        let lead =
            format!("The agent found the same cause as for {key} at {then}. This evidence is of that death.");
        repeat.diagnosis.evidence.insert(0, lead);
        repeat.key.pod = printable(&pod_name);
        repeat.spec = PodIncidentSpec { pod_name, time: latest, started_at, exit_code, ..repeat.spec };
        Some(repeat)
    }

    pub fn death(&self) -> Death<'_> {
        let Self { key, workload, diagnosis, spec, .. } = self;
        let started_at = spec.started_at.as_ref().map(|time| time.0);
        Death { key, workload, time: spec.time.0, started_at, exit_code: spec.exit_code, diagnosis }
    }

    pub fn is(&self, death: &Death<'_>) -> bool {
        let own = self.death();
        // An end that the kubelet made up has neither a start nor a time of its own.
        let is_made_up = own.started_at.is_none() && death.started_at.is_none() && own.exit_code == Some(137);
        own.key == death.key
            && own.exit_code == death.exit_code
            && (is_made_up || own.time.as_second() == death.time.as_second())
    }

    pub fn is_of(&self, subject: Option<&Subject>) -> bool {
        subject.is_none_or(|subject| match subject {
            Subject::Pod(name) => *name == self.spec.pod_name,
            Subject::Workload(target) => {
                let mut objects = self.spec.owner.iter().chain([&self.spec.workload]);
                objects.any(|it| it.kind == target.kind && it.name == target.name)
            }
        })
    }
}
