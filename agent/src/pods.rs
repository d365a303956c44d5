//! Watches the node's pods, whose statuses say which container each cgroup is.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use jiff::Timestamp;
use kube::Api;
use kube::runtime::watcher::{Config, Event, watcher};
use podmonitor_api::agent::{CEILING_ANNOTATION, TRIAL_LABEL};
use podmonitor_client::LogOnce;
use podmonitor_client::pod::{MIRROR_ANNOTATION, Pod};
use podmonitor_client::watch::persistent;

use crate::agent::Agent;
use crate::incidents::{Death, Incidents};
use crate::rescue::VPA_ANNOTATIONS;
use crate::store::Store;

/// The kubelet names a static pod's cgroup after this, and not after the UID of the pod that mirrors it.
const STATIC_POD_UID: &str = "kubernetes.io/config.hash";
/// It is more than a ceiling may have, so one that is cut is still refused.
const LONGEST_ANNOTATION: usize = 2048;

pub async fn follow(agent: &'static Agent, incidents: &'static Incidents) {
    // As a kubelet does, it lists from the API server's cache, which has an index by node. A list from etcd reads every
    // pod of the cluster, and would do so once for each node.
    let config = Config::default().fields(&format!("spec.nodeName={}", agent.node)).any_semantic();
    let mut events = persistent(move || watcher(Api::<Pod>::all(agent.client.clone()), config.clone()));
    let (mut listed, mut warning) = (HashSet::new(), LogOnce::default());
    while let Some(event) = events.next().await {
        agent.store.update(|store, now| match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(pod)) => {
                listed.insert(cgroup_uid(&pod));
                update(store, pod, false, incidents);
            }
            Ok(Event::InitDone) => {
                warning.update(None);
                store.finish_listing(&std::mem::take(&mut listed));
                store.check_layout(now);
            }
            Ok(Event::Apply(pod)) => update(store, pod, false, incidents),
            Ok(Event::Delete(pod)) => update(store, pod, true, incidents),
            Err(failure) => {
                store.health.is_watching = false;
                let problem =
                    format!("cannot watch pods, so new containers have no names yet: {}", failure.message);
                warning.update(Some(problem).filter(|_| !failure.is_expiry()));
            }
        });
    }
}

fn update(store: &mut Store, mut pod: Pod, is_deleted: bool, incidents: &'static Incidents) {
    let (uid, now) = (cgroup_uid(&pod), Timestamp::now());
    let written = pod.last_write().unwrap_or(now);
    pod.metadata.managed_fields.iter_mut().for_each(|all| all.retain(|it| it.manager.is_some()));
    pod.metadata.managed_fields.take_if(|all| all.is_empty());
    let is_kept =
        |key: &str| [MIRROR_ANNOTATION, CEILING_ANNOTATION].contains(&key) || VPA_ANNOTATIONS.contains(&key);
    if let Some(all) = &mut pod.metadata.annotations {
        all.retain(|key, _| is_kept(key));
        for value in all.values_mut() {
            value.truncate(value.floor_char_boundary(LONGEST_ANNOTATION));
        }
    }
    pod.metadata.annotations.take_if(|all| all.is_empty());
    pod.metadata
        .labels
        .iter_mut()
        .for_each(|labels| labels.retain(|key, _| ["pod-template-hash", TRIAL_LABEL].contains(&&**key)));
    // A clone has none of the spare room that parsing leaves in each list.
    let pod = Arc::new(pod.clone());
    let entry = store.pod(&uid);
    // A pod in another namespace cannot take over a static pod's readings by copying its annotations.
    if !entry.is_deleted && entry.pod.as_ref().is_some_and(|known| known.namespace() != pod.namespace()) {
        return;
    }
    for death in Death::new_ends(&uid, &pod, entry.pod.as_deref(), written, now) {
        incidents.add(death);
    }
    entry.set_pod(pod, is_deleted);
}

fn cgroup_uid(pod: &Pod) -> String {
    // Anyone can write these annotations. A hash has no dash, so it cannot name an ordinary pod's cgroup.
    let annotations = pod.metadata.annotations.as_ref().filter(|all| all.contains_key(MIRROR_ANNOTATION));
    let is_mirror = pod.metadata.owner_references.iter().flatten().any(|owner| owner.kind == "Node");
    let hash =
        annotations.and_then(|all| all.get(STATIC_POD_UID)).filter(|hash| is_mirror && !hash.contains('-'));
    hash.or(pod.metadata.uid.as_ref()).cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_odd_address_of_one_pod_does_not_fail_the_list_of_all() {
        let pods = json!([{"status": {"podIP": "10.0.0.010"}}, {"status": {"podIP": ""}}]);
        assert_eq!(serde_json::from_value::<Vec<Pod>>(pods).unwrap().len(), 2);
    }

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
