//! Lists Kubernetes Events, and picks those that bear on the end of a container. Nobody watches them, because a
//! watch of Events is costly for the API server.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource};
use podmonitor_recording::description::{KubernetesEvent, ListedEvents};
use podmonitor_recording::text::printable;
use podmonitor_recording::time::elapsed;
use podmonitor_recording::{Event, EventKind};
use serde::Deserialize;

use super::model::Pod;

const POD_REASONS: [&str; 6] =
    ["Killing", "Unhealthy", "FailedPostStartHook", "SandboxChanged", "Evicted", "DeadlineExceeded"];
/// Of a Job, and of a node.
const OTHER_REASONS: [&str; 3] = ["DeadlineExceeded", "BackoffLimitExceeded", SYSTEM_OOM];
/// A field selector cannot ask for one of several reasons, but it can leave out those that make up most Events.
const NOT_ROUTINE: &str = "reason!=Scheduled,reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started,\
    reason!=BackOff,reason!=SuccessfulCreate,reason!=FailedScheduling";
const SYSTEM_OOM: &str = "SystemOOM";
/// The API server's default. After that, the lack of an Event shows nothing.
const TIME_TO_LIVE: Duration = Duration::from_hours(1);
/// With a message of 1 kB each, they fit in a line of `events.log`.
const MOST_KEPT: usize = 16;

/// The few fields of an Event that are needed.
#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = k8s_openapi::api::core::v1::Event)]
#[serde(default, rename_all = "camelCase")]
struct ClusterEvent {
    metadata: ObjectMeta,
    involved_object: InvolvedObject,
    reason: String,
    message: String,
    first_timestamp: Option<Timestamp>,
    last_timestamp: Option<Timestamp>,
    event_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InvolvedObject {
    kind: String,
    name: String,
    uid: String,
    /// Such as `spec.containers{app}`.
    field_path: String,
}

/// By the UID of the object that they are about, or by the name of their node.
#[derive(Debug, Default)]
pub struct ClusterEvents(HashMap<String, Vec<ClusterEvent>>);

impl ClusterEvents {
    /// Those about the pod and, if it is being deleted, about its owner.
    pub async fn of_pod(client: &Client, pod: &Pod) -> kube::Result<Self> {
        let mut all = Self::default();
        for uid in [pod.event_uid()].into_iter().chain(deleting_owner(pod)) {
            all.list(client, Some(pod.namespace()), &format!("involvedObject.uid={uid},{NOT_ROUTINE}"))
                .await?;
        }
        Ok(all)
    }

    /// One request in place of one for each of many pods. With no namespace, of all.
    pub async fn of_namespace(client: &Client, namespace: Option<&str>) -> kube::Result<Self> {
        let mut all = Self::default();
        all.list(client, namespace, &format!("involvedObject.kind!=Node,{NOT_ROUTINE}")).await?;
        Ok(all)
    }

    /// The kubelet puts a node's Events in the namespace `default`, which most tenants may not read.
    pub async fn add_system_ooms(&mut self, client: &Client) -> kube::Result<()> {
        self.list(client, Some("default"), &format!("involvedObject.kind=Node,reason={SYSTEM_OOM}")).await
    }

    async fn list(&mut self, client: &Client, namespace: Option<&str>, fields: &str) -> kube::Result<()> {
        let api =
            namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
        let list = api.list(&ListParams::default().fields(fields)).await?;
        list.into_iter().for_each(|event| self.add(event));
        Ok(())
    }

    fn add(&mut self, event: ClusterEvent) {
        let about = &event.involved_object;
        let key = if about.kind == "Node" { &about.name } else { &about.uid };
        self.0.entry(key.clone()).or_default().push(event);
    }

    fn about<'a>(&'a self, pod: &'a Pod, container: &'a str) -> impl Iterator<Item = &'a ClusterEvent> {
        let objects = [pod.event_uid(), &pod.spec.node_name].into_iter().chain(deleting_owner(pod));
        objects
            .filter_map(|key| self.0.get(key))
            .flatten()
            .filter(move |event| event.bears_on(pod, container))
    }

    /// The `EventsListed` that goes with a `ContainerTerminated` of this pod.
    pub fn listed_for(&self, end: &Event, pod: &Pod, now: Timestamp) -> Option<Event> {
        let restart_count = end.termination()?.restart_count;
        let events = self.for_end(pod, end.container.as_ref()?, end.time, now)?;
        Some(Event { kind: EventKind::EventsListed(ListedEvents { restart_count, events }), ..end.clone() })
    }

    /// Those that may explain the end of a container at `time`. `None` if they have expired.
    pub(super) fn for_end(
        &self,
        pod: &Pod,
        container: &str,
        time: Timestamp,
        now: Timestamp,
    ) -> Option<Vec<KubernetesEvent>> {
        let mut events: Vec<_> = self.about(pod, container).filter_map(ClusterEvent::evidence).collect();
        if elapsed(time, now) > TIME_TO_LIVE && events.iter().all(|event| event.first > time) {
            return None;
        }
        // A probe's failures come in any number, and must not push out the kill.
        events.sort_by_key(|event| (event.reason == "Unhealthy", Reverse(event.last)));
        events.truncate(MOST_KEPT);
        Some(events)
    }

    /// The whole message of the container's last failed probe, which may hold secrets.
    pub fn probe_output<'a>(&'a self, pod: &'a Pod, container: &'a str) -> Option<&'a str> {
        let failures = self.about(pod, container).filter(|event| event.reason == "Unhealthy");
        failures.max_by_key(|event| event.last_timestamp).map(|event| event.message.as_str())
    }

    /// A Job says why it deleted a pod only once that pod has ended.
    pub fn awaits_job(&self, pod: &Pod) -> bool {
        let of_job = || self.about(pod, "").filter(|event| event.involved_object.kind == "Job");
        of_job().next().is_some() && of_job().all(|event| event.reason == "SuccessfulDelete")
    }
}

/// The UID of the controller of a pod that is being deleted.
fn deleting_owner(pod: &Pod) -> Option<&str> {
    pod.controller().filter(|_| pod.metadata.deletion_timestamp.is_some()).map(|owner| owner.uid.as_str())
}

impl ClusterEvent {
    fn bears_on(&self, pod: &Pod, container: &str) -> bool {
        let (about, reason) = (&self.involved_object, self.reason.as_str());
        if about.uid == pod.event_uid() {
            let named = about.field_path.split_once('{').map(|(_, name)| name.trim_end_matches('}'));
            let is_readiness = reason == "Unhealthy" && self.message.contains("Readiness probe");
            POD_REASONS.contains(&reason) && named.is_none_or(|name| name == container) && !is_readiness
        } else if reason == "SuccessfulDelete" {
            self.message.split(' ').any(|word| word == pod.name())
        } else {
            OTHER_REASONS.contains(&reason)
        }
    }

    fn evidence(&self) -> Option<KubernetesEvent> {
        let first = self.first_timestamp.or(self.event_time)?;
        let event = KubernetesEvent {
            kind: printable(&self.involved_object.kind),
            reason: self.reason.clone(),
            message: if self.reason == SYSTEM_OOM { String::new() } else { printable(self.message.trim()) },
            first,
            last: self.last_timestamp.unwrap_or(first),
        };
        Some(KubernetesEvent { message: event.words(), ..event })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    const END: &str = "2026-12-25T09:00:00Z";

    fn event(about: &Value, reason: &str, message: &str) -> ClusterEvent {
        let event = json!({"involvedObject": about, "reason": reason, "message": message, "firstTimestamp": END, "eventTime": null});
        from_value(event).unwrap()
    }

    fn listed(all: &[ClusterEvent], now: &str) -> Option<Vec<String>> {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "rs", "uid": "2", "controller": true});
        let metadata =
            json!({"name": "web", "uid": "1", "deletionTimestamp": END, "ownerReferences": [owner]});
        let pod = from_value(json!({"metadata": metadata, "spec": {"nodeName": "n1"}})).unwrap();
        let end = json!({"time": END, "namespace": "a", "pod": "web", "container": "app", "type": "ContainerTerminated", "exit_code": 137});
        let mut events = ClusterEvents::default();
        for event in all {
            events.add(event.clone());
        }
        let EventKind::EventsListed(listed) =
            events.listed_for(&from_value(end).unwrap(), &pod, now.parse().unwrap())?.kind
        else {
            panic!()
        };
        Some(listed.events.iter().map(|event| format!("{}: {}", event.reason, event.message)).collect())
    }

    #[test]
    fn a_static_pod_has_the_events_of_the_pod_that_it_mirrors() {
        let metadata = json!({"uid": "1", "annotations": {"kubernetes.io/config.mirror": "ab12"}});
        let mut events = ClusterEvents::default();
        events.add(event(&json!({"kind": "Pod", "uid": "ab12"}), "Killing", "failed liveness probe"));
        assert_eq!(events.about(&from_value(json!({"metadata": metadata})).unwrap(), "etcd").count(), 1);
    }

    #[test]
    fn only_events_about_this_container_are_kept_and_never_the_words_of_a_node() {
        let of = |container: &str| json!({"kind": "Pod", "uid": "1", "fieldPath": format!("spec.containers{{{container}}}")});
        let all = [
            event(&of("app"), "Unhealthy", "Readiness probe failed"),
            event(&of("app"), "Killing", "Stopping container app"),
            event(&of("proxy"), "Killing", "Stopping container proxy"),
            event(&json!({"kind": "Pod", "uid": "3"}), "Evicted", "another pod"),
            event(&json!({"kind": "ReplicaSet", "uid": "2"}), "SuccessfulDelete", "Deleted pod: web"),
            event(&json!({"kind": "ReplicaSet", "uid": "2"}), "SuccessfulDelete", "Deleted pod: web-2"),
            event(&json!({"kind": "Node", "name": "n1"}), "SystemOOM", "victim process: secret-tenant"),
            event(&json!({"kind": "Node", "name": "n2"}), "SystemOOM", "victim process: other"),
        ];
        let expected =
            ["Killing: Stopping container app", "SystemOOM: ", "SuccessfulDelete: Deleted pod: web"];
        assert_eq!(listed(&all, END).unwrap(), expected);
    }

    #[test]
    fn of_a_failed_probe_only_the_way_in_which_it_failed_is_kept() {
        for (output, kept) in [
            ("password=hunter2", ""),
            (
                r#"Get "http://10.0.0.1/?key=hunter2": dial tcp: connect: connection refused"#,
                ": connection refused",
            ),
            (r#"command timed out: "redis-cli -a hunter2 ping" timed out after 1s"#, ": timed out"),
            ("HTTP probe failed with statuscode: 503", ": statuscode: 503"),
        ] {
            let failure = event(
                &json!({"kind": "Pod", "uid": "1"}),
                "Unhealthy",
                &format!("Liveness probe failed: {output}"),
            );
            assert_eq!(listed(&[failure], END).unwrap(), [format!("Unhealthy: Liveness probe failed{kept}")]);
        }
    }

    #[test]
    fn no_events_are_evidence_only_while_they_would_still_exist() {
        assert_eq!(listed(&[], "2026-12-25T09:59:00Z"), Some(Vec::new()));
        assert_eq!(listed(&[], "2026-12-25T10:01:00Z"), None);
    }
}
