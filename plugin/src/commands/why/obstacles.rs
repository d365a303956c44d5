//! What keeps pods from being made, from starting or from becoming ready. None of that is a death.

use std::collections::HashMap;

use anyhow::Result;
use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use podmonitor_analysis::WorkloadName;
use podmonitor_client::owner::{controller_name, workload_by_name};
use podmonitor_client::pod::{ContainerStatus, Pod};
use podmonitor_recording::ObjectName;
use podmonitor_recording::description::KubernetesEvent;
use podmonitor_recording::object_name::group;
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;
use serde::Serialize;

use super::answer::MOST_ROWS;
use super::inquiry::{Inquiry, covers};

const NOT_READY: &str = "NotReady";
/// A container that waits for one of these is on its way, or has died.
const ROUTINE_WAITS: [&str; 5] =
    ["ContainerCreating", "PodInitializing", "CrashLoopBackOff", "RunContainerError", "PostStartHookError"];
/// The kubelet says only in an Event why it cannot set a pod up.
const SETUP_FAILURES: [&str; 4] =
    ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox"];

#[derive(Serialize)]
pub struct Obstacle {
    #[serde(flatten)]
    pub workload: WorkloadName,
    /// Those that it holds up. There are none if it is that no pod can be made.
    pub pods: Vec<String>,
    pub container: Option<String>,
    /// As Kubernetes names it.
    pub reason: String,
    pub message: String,
    pub remedy: String,
}

impl Obstacle {
    /// What follows the workload's name.
    pub fn summary(&self) -> String {
        let state = if self.reason == NOT_READY { "running but not ready" } else { "not started" };
        let container =
            self.container.as_ref().map(|name| format!(", in container {name}")).unwrap_or_default();
        match &self.pods[..] {
            [] => "cannot make its pods".to_owned(),
            [_] if self.workload.object.kind == "Pod" => format!("is {state}{container}"),
            [pod] => format!("has a pod that is {state}{container}: {pod}"),
            [pod, ..] => format!("has {} pods that are {state}{container}, such as {pod}", self.pods.len()),
        }
    }

    pub fn details(&self) -> [(&'static str, &String); 3] {
        [("Reason", &self.reason), ("Evidence", &self.message), ("Do this", &self.remedy)]
    }

    fn of(pod: &Pod, container: Option<&str>, reason: &str, message: &str) -> Self {
        Self {
            workload: WorkloadName::new(pod.namespace(), &workload_by_name(&pod.metadata)),
            pods: vec![printable(pod.name())],
            container: container.map(printable),
            reason: printable(reason),
            message: printable(message),
            remedy: remedy(reason, message).to_owned(),
        }
    }
}

/// One for each reason of a workload, those that leave it with no pod first.
pub fn find(inquiry: &Inquiry<'_>) -> Result<Vec<Obstacle>> {
    let is_unready = |pod: &&Pod| {
        let was_refused = pod.status.phase == "Failed" && pod.ends().next().is_none();
        let is_ready = pod.status.conditions.iter().any(|it| it.kind == "Ready" && it.status == "True");
        pod.metadata.deletion_timestamp.is_none() && (was_refused || !(pod.has_ended() || is_ready))
    };
    let pods: Vec<_> = inquiry.pods.iter().filter(is_unready).collect();
    let events = inquiry.events(if pods.is_empty() {
        "reason=FailedCreate"
    } else {
        "type=Warning,reason!=BackOff"
    })?;
    let mut latest = HashMap::<_, Vec<_>>::new();
    for event in events.iter().sorted_by_key(|it| std::cmp::Reverse(&it.last_timestamp)) {
        latest.entry(event.involved_object.uid.as_deref().unwrap_or_default()).or_default().push(event);
    }
    let of_pods = pods.iter().filter_map(|pod| of_pod(pod, latest.get(pod.uid()).map_or(&[], Vec::as_slice)));
    let refusals =
        latest.values().filter_map(|all| all.iter().find(|it| it.reason.as_deref() == Some("FailedCreate")));
    let refusals = refusals
        .filter(|_| inquiry.node.is_none())
        .sorted_by_key(|it| std::cmp::Reverse(&it.last_timestamp))
        .take(10 * MOST_ROWS);
    let refusals = inquiry.cluster.wait(join_all(refusals.map(|event| of_controller(inquiry, event))))?;

    let mut all: Vec<_> = refusals.into_iter().flatten().chain(of_pods).collect();
    let kind = |it: &Obstacle| {
        (
            !it.pods.is_empty(),
            it.reason == NOT_READY,
            it.workload.clone(),
            it.container.clone(),
            it.remedy.clone(),
        )
    };
    all.sort_by_cached_key(kind);
    all.dedup_by(|next, first| {
        (kind(next) == kind(first)).then(|| first.pods.append(&mut next.pods)).is_some()
    });
    Ok(all)
}

/// `events` are its warnings, the latest first.
fn of_pod(pod: &Pod, events: &[&Event]) -> Option<Obstacle> {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    if pod.has_ended() {
        let remedy = "The kubelet did not admit it. Mend what it names, and make the pod again.".to_owned();
        return Some(Obstacle {
            remedy,
            ..Obstacle::of(pod, None, pod.status.reason.as_ref()?, &text(&pod.status.message))
        });
    }
    if let Some(it) =
        pod.status.conditions.iter().find(|it| it.kind == "PodScheduled" && it.status == "False")
    {
        return Some(Obstacle::of(pod, None, it.reason.as_ref()?, &text(&it.message)));
    }
    let waits = pod.statuses().find_map(|status| {
        let waiting = status.state.waiting.as_ref()?;
        let reason = waiting.reason.as_deref().filter(|it| !ROUTINE_WAITS.contains(it))?;
        Some(Obstacle::of(pod, Some(&status.name), reason, &text(&waiting.message)))
    });
    let setup = || {
        let has_no_container = pod.statuses().all(|it| it.container_id.is_none());
        let event =
            events.iter().find(|it| has_no_container && SETUP_FAILURES.contains(&&*text(&it.reason)))?;
        Some(Obstacle::of(pod, None, &text(&event.reason), &text(&event.message)))
    };
    waits.or_else(setup).or_else(|| pod.statuses().find_map(|status| failing_probe(pod, status, events)))
}

/// Not while the probe still gives it time to start.
fn failing_probe(pod: &Pod, status: &ContainerStatus, events: &[&Event]) -> Option<Obstacle> {
    let started = status
        .state
        .running
        .as_ref()
        .filter(|_| !status.ready && status.started != Some(false))?
        .started_at?;
    let timing = pod.container(&status.name)?.0.readiness_probe?;
    let failure = events.iter().find_map(|event| {
        let is_own = event.involved_object.field_path.as_ref()?.ends_with(&format!("{{{}}}", status.name));
        let message = event.message.clone().filter(|it| is_own && it.starts_with("Readiness probe"))?;
        let words =
            KubernetesEvent { reason: event.reason.clone()?, message, ..KubernetesEvent::default() }.words();
        (event.last_timestamp.as_ref()?.0 >= started).then_some(words)
    });
    let patience = u64::from(timing.initial_delay_seconds)
        + u64::from(timing.period_seconds) * u64::from(timing.failure_threshold);
    let is_overdue = elapsed(started, Timestamp::now()).as_secs() > patience;
    let message = failure.or(is_overdue.then(|| "Its readiness probe has not passed".to_owned()))?;
    let remedy = format!(
        "Run its readiness probe by hand; `kubectl describe pod` has what it printed. It gets no traffic until that \
         passes. The probe has {timing}."
    );
    Some(Obstacle { remedy, ..Obstacle::of(pod, Some(&status.name), NOT_READY, &message) })
}

/// The Event outlasts the refusal by an hour, so the controller's status must still show a lack.
async fn of_controller(inquiry: &Inquiry<'_>, event: &Event) -> Option<Obstacle> {
    let about = &event.involved_object;
    let (api_version, kind, name) = (about.api_version.as_ref()?, about.kind.as_ref()?, about.name.as_ref()?);
    let namespace = event.metadata.namespace.as_ref()?;
    let owner = Some(ObjectName::new(api_version, kind, name))
        .filter(|_| podmonitor_api::names::is_subdomain(name))?;
    let (wanted, present) = match owner.kind.as_str() {
        "ReplicaSet" | "StatefulSet" | "ReplicationController" => ("/spec/replicas", "/status/replicas"),
        "DaemonSet" => ("/status/desiredNumberScheduled", "/status/currentNumberScheduled"),
        "Job" => ("/spec/parallelism", "/status/active"),
        _ => return None,
    };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group(api_version), "v1", kind));
    let api = Api::<DynamicObject>::namespaced_with(inquiry.client.clone(), namespace, &resource);
    let workload = match api.get_opt(name).await {
        Ok(found) => {
            let DynamicObject { metadata, data, .. } = found.filter(|it| it.metadata.uid == about.uid)?;
            let count = |pointer| data.pointer(pointer).and_then(serde_json::Value::as_u64).unwrap_or(0);
            let mut conditions = data["status"]["conditions"].as_array().into_iter().flatten();
            let is_over = owner.kind == "Job" && conditions.any(|it| it["status"] == "True");
            (count(present) < count(wanted) && !is_over).then_some(())?;
            controller_name(&metadata)
                .filter(|_| ["ReplicaSet", "Job"].contains(&&*owner.kind))
                .unwrap_or(owner.clone())
        }
        Err(_) => owner.clone(),
    };
    let message = event.message.as_deref().unwrap_or_default();
    covers(inquiry.subject, "", Some(&owner), &workload).then(|| Obstacle {
        workload: WorkloadName::new(namespace, &workload),
        pods: Vec::new(),
        container: None,
        reason: "FailedCreate".to_owned(),
        message: printable(message),
        remedy: remedy("FailedCreate", message).to_owned(),
    })
}

fn remedy(reason: &str, message: &str) -> &'static str {
    match reason {
        "FailedCreate" if message.contains("quota") => {
            "Raise that ResourceQuota, or give its pods requests and limits that fit in it."
        }
        "FailedCreate" => {
            "Mend what the API server refuses in its pods' template, or the rule that refuses it."
        }
        "Unschedulable" if message.contains("Insufficient") => {
            "Lower its requests, or make room for it on a node."
        }
        "Unschedulable" => {
            "Change its node selector, affinity, tolerations or claims so that a node fits, or add such a node."
        }
        "SchedulingGated" => "It waits until its spec.schedulingGates are removed. See whatever set them.",
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            "Check the image's name and tag, its pull secret, and that the node reaches its registry."
        }
        "CreateContainerConfigError" | "FailedMount"
            if message.contains("not found") || message.contains("key") =>
        {
            "Make the ConfigMap, Secret or key that it names, or correct the name. The pod then starts by itself."
        }
        _ => "Mend what the message names. `kubectl describe pod` has the rest of its Events.",
    }
}
