//! Watches the node's pods, whose statuses say which container each cgroup is.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client};
use podmonitor_client::LogOnce;
use podmonitor_client::pod::{MIRROR_ANNOTATION, Pod};
use podmonitor_client::watch::persistent;
use podmonitor_recording::event::OOM_KILLED;
use podmonitor_recording::kernel::RunId;

use crate::incidents::{Death, Queue};
use crate::store::{PodNames, RunName, SharedStore, Store};

/// The kubelet names a static pod's cgroup after this, and not after the UID of the pod that mirrors it.
const STATIC_POD_UID: &str = "kubernetes.io/config.hash";

pub async fn follow(client: Client, node: &str, store: &SharedStore, queue: Queue) {
    // As a kubelet does, it lists from the API server's cache, which has an index by node. A list from etcd reads every
    // pod of the cluster, and would do so once for each node.
    let config = Config::default().fields(&format!("spec.nodeName={node}")).any_semantic();
    let mut events = persistent(move || watcher(Api::<Pod>::all(client.clone()), config.clone()));
    let (mut listed, mut warning) = (HashSet::new(), LogOnce::default());
    while let Some(event) = events.next().await {
        store.update(|store, now| match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(pod)) => {
                listed.insert(cgroup_uid(&pod));
                update(store, pod, false, &queue);
            }
            Ok(Event::InitDone) => {
                warning.update(None);
                store.finish_listing(&std::mem::take(&mut listed));
                store.check_layout(now);
            }
            Ok(Event::Apply(pod)) => update(store, pod, false, &queue),
            Ok(Event::Delete(pod)) => update(store, pod, true, &queue),
            Err(failure) => {
                store.health.is_watching = false;
                let problem =
                    format!("cannot watch pods, so new containers have no names yet: {}", failure.message);
                warning.update(Some(problem).filter(|_| !failure.is_expiry()));
            }
        });
    }
}

fn update(store: &mut Store, mut pod: Pod, is_deleted: bool, queue: &Queue) {
    let (uid, now) = (cgroup_uid(&pod), Timestamp::now());
    let written = pod.last_write().unwrap_or(now);
    pod.metadata.managed_fields = None;
    pod.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key == MIRROR_ANNOTATION));
    pod.metadata.annotations.take_if(|all| all.is_empty());
    pod.metadata.labels.iter_mut().for_each(|labels| labels.retain(|key, _| key == "pod-template-hash"));
    // A clone has none of the spare room that parsing leaves in each list.
    let (pod, entry) = (Arc::new(pod.clone()), store.pod(&uid));
    let namespace = pod.metadata.namespace.as_ref();
    // A pod in another namespace cannot take over a static pod's readings by copying its annotations.
    if entry.names.as_ref().is_some_and(|names| !names.is_deleted && Some(&names.namespace) != namespace) {
        return;
    }
    let deaths = Death::new_ends(&uid, &pod, entry.names.as_ref().map(|names| &*names.pod), written, now);
    entry.set_names(names(pod, is_deleted));
    for death in deaths {
        queue.add(death, store);
    }
}

fn cgroup_uid(pod: &Pod) -> String {
    // Anyone can write these annotations. A hash has no dash, so it cannot name an ordinary pod's cgroup.
    let annotations = pod.metadata.annotations.as_ref().filter(|all| all.contains_key(MIRROR_ANNOTATION));
    let is_mirror = pod.metadata.owner_references.iter().flatten().any(|owner| owner.kind == "Node");
    let hash =
        annotations.and_then(|all| all.get(STATIC_POD_UID)).filter(|hash| is_mirror && !hash.contains('-'));
    hash.or(pod.metadata.uid.as_ref()).cloned().unwrap_or_default()
}

fn names(pod: Arc<Pod>, is_deleted: bool) -> PodNames {
    let mut runs = Vec::new();
    for status in pod.statuses() {
        let ends =
            [&status.last_state, &status.state].into_iter().filter_map(|state| state.terminated.as_ref());
        // The ends come first, since the status also keeps the ID of a container that waits to be restarted.
        let ids =
            ends.map(|end| (&end.container_id, Some(&end.reason))).chain([(&status.container_id, None)]);
        runs.extend(ids.filter_map(|(id, reason)| {
            let (has_terminated, was_oom_killed) =
                (reason.is_some(), reason.is_some_and(|it| it == OOM_KILLED));
            Some((
                RunId::parse(id.as_ref()?)?,
                RunName { container: status.name.clone(), has_terminated, was_oom_killed },
            ))
        }));
    }
    let [uid, namespace, name] = [&pod.metadata.uid, &pod.metadata.namespace, &pod.metadata.name]
        .map(|it| it.clone().unwrap_or_default());
    PodNames { uid, namespace, name, is_deleted, has_ended: pod.has_ended(), runs, pod }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_mirror_pod_has_the_cgroup_of_its_config_hash() {
        let uid = |hash: &str, owner: &str| {
            let annotations = json!({STATIC_POD_UID: hash, "kubernetes.io/config.mirror": hash});
            let owners = json!([{"apiVersion": "v1", "kind": owner, "name": "a", "uid": "b"}]);
            let pod =
                json!({"metadata": {"uid": "own", "annotations": annotations, "ownerReferences": owners}});
            cgroup_uid(&serde_json::from_value(pod).unwrap())
        };
        assert_eq!(
            [uid("0abc", "Node"), uid("0abc", "Job"), uid("0abc-1def", "Node")],
            ["0abc", "own", "own"]
        );
    }
}
