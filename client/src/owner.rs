//! Which workload a pod belongs to: its controller, followed through a ReplicaSet or a Job and no further.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Api, Client};
use parking_lot::Mutex;
use podmonitor_api::names::is_subdomain;
use podmonitor_recording::ObjectName;

/// How long after its scheduled time a CronJob's Job may still start a pod.
const LATEST_CRON_START: SignedDuration = SignedDuration::from_hours(7 * 24);
const MOST_REMEMBERED: usize = 256;

pub fn controller(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

pub fn controller_name(metadata: &ObjectMeta) -> Option<ObjectName> {
    controller(metadata).map(|owner| ObjectName::new(&owner.api_version, &owner.kind, &owner.name))
}

/// A Deployment and a CronJob name what they make by fixed rules, so this takes no request and no rights.
pub fn workload_by_name(pod: &ObjectMeta) -> ObjectName {
    let name = pod.name.as_deref().unwrap_or_default();
    let Some(owner) = controller_name(pod) else {
        let stem = pod.generate_name.as_deref().map(|it| it.trim_end_matches('-'));
        return ObjectName::new("v1", "Pod", stem.unwrap_or(name));
    };
    let hash = pod.labels.as_ref().and_then(|labels| labels.get("pod-template-hash"));
    let is_scheduled_minute = |suffix: &str| {
        let scheduled = Timestamp::from_second(suffix.parse::<i64>().ok()?.checked_mul(60)?).ok()?;
        Some(pod.creation_timestamp.as_ref()?.0.duration_since(scheduled).abs() <= LATEST_CRON_START)
    };
    match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
        ("ReplicaSet", Some((stem, suffix))) if hash.is_some_and(|hash| hash == suffix) => {
            ObjectName::new("apps/v1", "Deployment", stem)
        }
        ("Job", Some((stem, suffix))) if is_scheduled_minute(suffix) == Some(true) => {
            ObjectName::new("batch/v1", "CronJob", stem)
        }
        // A static pod's mirror is owned by its node, and named after it.
        ("Node", _) => {
            ObjectName::new("v1", "Pod", name.strip_suffix(&format!("-{}", owner.name)).unwrap_or(name))
        }
        _ => owner,
    }
}

/// The workloads of the ReplicaSets and Jobs that were read, by their namespaces and UIDs. A pod can claim any owner's
/// UID, and must not learn of another namespace's workload by that.
#[derive(Default)]
pub struct Workloads(Mutex<HashMap<(Option<String>, String), ObjectName>>);

impl Workloads {
    /// Takes note of a ReplicaSet or a Job.
    pub fn add(&self, metadata: &ObjectMeta) {
        let key = (metadata.namespace.clone(), metadata.uid.clone().unwrap_or_default());
        self.0.lock().extend(controller_name(metadata).map(|workload| (key, workload)));
    }

    /// By what has been read so far, or else by its name.
    pub fn known(&self, pod: &ObjectMeta) -> ObjectName {
        let key = controller(pod).map(|owner| (pod.namespace.clone(), owner.uid.clone()));
        key.and_then(|key| self.0.lock().get(&key).cloned()).unwrap_or_else(|| workload_by_name(pod))
    }

    /// Reads the pod's controller, unless that is known. If it is gone, the pod's name decides.
    pub async fn look_up(&self, client: &Client, pod: &ObjectMeta) -> kube::Result<ObjectName> {
        let key = controller(pod).map(|owner| (pod.namespace.clone(), owner.uid.clone()));
        let owner = controller_name(pod).filter(|owner| is_subdomain(&owner.name));
        let Some((key, owner)) = key.filter(|key| !self.0.lock().contains_key(key)).zip(owner) else {
            return Ok(self.known(pod));
        };
        let namespace = pod.namespace.as_deref().unwrap_or_default();
        let between = match owner.kind.as_str() {
            "ReplicaSet" => {
                let api = Api::<ReplicaSet>::namespaced(client.clone(), namespace);
                api.get_metadata_opt(&owner.name).await?.map(|it| it.metadata)
            }
            "Job" => {
                let api = Api::<Job>::namespaced(client.clone(), namespace);
                api.get_metadata_opt(&owner.name).await?.map(|it| it.metadata)
            }
            _ => None,
        };
        let Some(between) = between else { return Ok(workload_by_name(pod)) };
        let workload = controller_name(&between).unwrap_or(owner);
        let mut known = self.0.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, workload.clone());
        Ok(workload)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use http::Response;
    use kube::client::Body;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": "1", "controller": !kind.is_empty()});
        json!({"name": "etcd-node-1", "namespace": "shop", "creationTimestamp": "2026-12-25T09:00:01Z",
            "labels": {"pod-template-hash": "7d9c"}, "ownerReferences": [owner]})
    }

    #[test]
    fn a_workload_is_found_through_a_replica_set_or_a_scheduled_job_and_no_further() {
        let found = |api_version, kind, name| {
            workload_by_name(&from_value(owned_by(api_version, kind, name)).unwrap()).to_string()
        };
        assert_eq!(found("apps/v1", "ReplicaSet", "web-api-7d9c"), "deployment/web-api");
        assert_eq!(found("apps/v1", "ReplicaSet", "web-api"), "replicaset/web-api");
        assert_eq!(found("batch/v1", "Job", "export-29969820"), "cronjob/export");
        assert_eq!(found("batch/v1", "Job", "build-20261225"), "job/build-20261225");
        assert_eq!(found("apps/v1", "StatefulSet", "db-1"), "statefulset/db-1");
        assert_eq!(found("apps.kruise.io/v1beta1", "StatefulSet", "db"), "statefulset.apps.kruise.io/db");
        assert_eq!(found("apps.kruise.io/v1alpha1", "CloneSet", "web"), "cloneset/web");
        assert_eq!(found("v1", "Node", "node-1"), "pod/etcd");
        assert_eq!(found("v1", "", "none"), "pod/etcd-node-1");
    }

    #[tokio::test]
    async fn a_lookup_that_fails_is_no_answer_and_is_not_remembered() {
        // A stand-in for an API server.
        let answering = |code: u16, body: Value| {
            let answer = move |_| {
                let body = Body::from(body.to_string().into_bytes());
                async move { Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap()) }
            };
            Client::new(tower::service_fn(answer), "shop")
        };
        let failing =
            |code, reason| answering(code, json!({"status": "Failure", "code": code, "reason": reason}));
        let pod = from_value(owned_by("apps/v1", "ReplicaSet", "web-7d9c")).unwrap();
        let workloads = Workloads::default();
        let found = async |client| workloads.look_up(&client, &pod).await.ok().map(|it| it.to_string());
        assert_eq!(found(failing(500, "InternalError")).await, None);
        assert_eq!(found(failing(404, "NotFound")).await.unwrap(), "deployment/web");
        let replica_set = json!({"metadata": owned_by("argoproj.io/v1alpha1", "Rollout", "web")});
        assert_eq!(found(answering(200, replica_set)).await.unwrap(), "rollout/web");
        assert_eq!(found(failing(500, "InternalError")).await.unwrap(), "rollout/web");
    }
}
