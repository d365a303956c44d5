//! Fills in an incident. All of it is about one pod, and it holds no log line, environment value or command line.

use kube::api::ObjectMeta;
use podmonitor_analysis::Ending;
use podmonitor_api::conditions::whole_seconds;
use podmonitor_api::incident::{self, PodIncident, PodIncidentSpec, Quantities};
use podmonitor_api::names::label_value;
use podmonitor_client::owner;
use podmonitor_recording::ObjectName;

use super::death::Death;
use super::timeline::Timeline;

pub fn incident(
    death: &Death,
    ending: Ending,
    timeline: Timeline,
    workload: &ObjectName,
    node: &str,
) -> Option<PodIncident> {
    let Death { pod, container, .. } = death;
    let diagnosis = ending.diagnosis?;
    let (declared, resources) = (pod.container(container)?.0, pod.resources_of(container)?);
    let [requests, limits] = [&resources.requests, &resources.limits].map(|all| {
        let [cpu, memory] = ["cpu", "memory"].map(|name| all.get(name).filter(|it| it.len() <= 24).cloned());
        Some(Quantities { cpu, memory }).filter(|it| *it != Quantities::default())
    });
    let labels = [
        (incident::WORKLOAD_KIND_LABEL, &*workload.kind),
        (incident::WORKLOAD_NAME_LABEL, &workload.name),
        (incident::CONTAINER_LABEL, container),
        (incident::CAUSE_LABEL, &diagnosis.cause.to_string()),
        (incident::CERTAIN_LABEL, &diagnosis.certain.to_string()),
        (incident::NODE_LABEL, node),
        (incident::VERSION_LABEL, &declared.version()),
    ];
    let metadata = ObjectMeta {
        name: Some(death.incident_name()),
        namespace: Some(pod.namespace().to_owned()),
        labels: Some(labels.map(|(key, value)| (key.to_owned(), label_value(value))).into()),
        ..ObjectMeta::default()
    };
    let sentences = diagnosis.evidence.iter().take(incident::MOST_SENTENCES);
    let spec = PodIncidentSpec {
        pod_name: pod.name().to_owned(),
        pod_uid: pod.uid().to_owned(),
        container: container.clone(),
        node_name: node.to_owned(),
        workload: workload.clone(),
        owner: owner::controller_name(&pod.metadata),
        time: whole_seconds(ending.time),
        started_at: ending.started_at.map(whole_seconds),
        cause: diagnosis.cause.to_string(),
        certain: diagnosis.certain,
        evidence: sentences.map(|it| cut(it, incident::LONGEST_SENTENCE)).collect(),
        remedy: cut(&diagnosis.remedy, incident::LONGEST_SENTENCE),
        exit_code: ending.exit_code,
        image: Some(cut(&declared.image, incident::LONGEST_IMAGE)),
        program: None,
        requests,
        limits,
        memory_limit: ending.memory_limit_bytes.map(|limit| limit.to_string()),
        peak: timeline.peak.map(|peak| peak.to_string()),
        skipped: None,
        timeline: timeline.curves,
    };
    Some(PodIncident { metadata, spec, status: None })
}

/// An owner reference can hold any text.
fn cut(text: &str, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(most_bytes - '…'.len_utf8())])
}
