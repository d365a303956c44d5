//! Finds the workload of each pod. A guess would split a workload's history, so until then its readings wait in the ring.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use podmonitor_analysis::WorkloadName;
use podmonitor_client::jitter;
use podmonitor_client::pod::Pod;
use tokio::time::sleep;

use crate::agent::Agent;

/// Before each lookup for the pods that the agent finds when it starts, since all agents may start at once.
const PAUSE: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

struct Lookup {
    cgroup_uid: String,
    pod: Arc<Pod>,
    can_wait: bool,
}

/// It begins once the node's pods are listed.
pub async fn follow(agent: &Agent) {
    let mut changes = agent.store.subscribe();
    let at_start = agent.store.read(|store| store.pods.keys().cloned().collect());
    loop {
        let Some(lookup) = next(agent, &at_start) else {
            let _ = changes.changed().await;
            continue;
        };
        if lookup.can_wait {
            sleep(jitter(PAUSE, 50, 150)).await;
        }
        if !lookup.run(agent).await {
            sleep(jitter(AFTER_FAILURE, 10, 100)).await;
        }
    }
}

/// Without pauses, and up to the first failure.
pub async fn finish(agent: &Agent) {
    while let Some(lookup) = next(agent, &HashSet::new())
        && lookup.run(agent).await
    {}
}

/// It is random among those that are as urgent, so one that always fails holds up no other for long.
fn next(agent: &Agent, at_start: &HashSet<String>) -> Option<Lookup> {
    agent.store.read(|store| {
        let unknown = store.pods.iter().filter(|(_, entry)| entry.workload.is_none());
        let all = unknown.filter_map(|(uid, entry)| {
            let pod = entry.pod.as_ref().filter(|pod| !pod.is_trial())?;
            Some((uid, pod, at_start.contains(uid) && entry.rose_at.is_none() && pod.controller().is_some()))
        });
        let (uid, pod, can_wait) = all.min_by_key(|(.., can_wait)| (*can_wait, fastrand::u32(..)))?;
        Some(Lookup { cgroup_uid: uid.clone(), pod: Arc::clone(pod), can_wait })
    })
}

impl Lookup {
    /// False if it should be tried again.
    async fn run(self, agent: &Agent) -> bool {
        let Some(workload) = agent.workload_of(&self.pod).await else { return false };
        let workload = Some(WorkloadName::new(self.pod.namespace(), &workload));
        agent.store.update(|store, _| store.pod(&self.cgroup_uid).workload = workload);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use hyper::{Request, Response};
    use kube::Client;
    use kube::client::Body;
    use serde_json::json;
    use tokio::time::{Instant, timeout};

    use super::*;
    use crate::store::SharedStore;

    /// It has this many pods, and a stand-in for an API server that never answers for the owner `hangs`.
    fn agent_with(pods: usize) -> Agent {
        let answer = async |request: Request<Body>| {
            if request.uri().path().ends_with("hangs") {
                std::future::pending::<()>().await;
            }
            Ok::<_, Infallible>(Response::new(Body::from(br#"{"metadata": {}}"#.to_vec())))
        };
        let store = crate::forever(SharedStore::new(1 << 20));
        let agent = Agent::new("node".into(), Client::new(tower::service_fn(answer), "shop"), store);
        (0..pods).for_each(|number| add(&agent, &format!("web-{number}")));
        agent
    }

    fn add(agent: &Agent, name: &str) {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
        let pod = json!({"metadata": {"namespace": "shop", "ownerReferences": [owner]}});
        let pod = Arc::new(serde_json::from_value(pod).unwrap());
        agent.store.update(|store, _| store.pod(name).set_pod(pod, false));
    }

    fn known(agent: &Agent) -> Vec<String> {
        let all = |store: &crate::store::Store| {
            store.pods.iter().filter(|(_, it)| it.workload.is_some()).map(|(uid, _)| uid.clone()).collect()
        };
        agent.store.read(all)
    }

    #[tokio::test(start_paused = true)]
    async fn the_pods_at_the_start_are_looked_up_slowly_and_a_new_or_risen_one_comes_first() {
        let (agent, start) = (agent_with(100), Instant::now());
        let check = async {
            sleep(Duration::from_secs(10)).await;
            assert!((13..=40).contains(&known(&agent).len()));
            let risen = (0..100).map(|number| format!("web-{number}")).find(|it| !known(&agent).contains(it));
            agent.store.update(|store, now| store.pod(risen.as_ref().unwrap()).rose_at = Some(now.mono));
            add(&agent, "new");
            sleep(Duration::from_secs(1)).await;
            assert!([risen.unwrap(), "new".into()].iter().all(|it| known(&agent).contains(it)));
            tokio::time::sleep_until(start + Duration::from_secs(76)).await;
        };
        tokio::select! { biased; () = follow(&agent) => {}, () = check => {} }
        assert_eq!(known(&agent).len(), 101);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lookup_that_always_fails_does_not_keep_the_others_from_their_workloads() {
        fastrand::seed(1);
        let agent = agent_with(100);
        add(&agent, "hangs");
        let _ = timeout(Duration::from_mins(5), follow(&agent)).await;
        assert_eq!(known(&agent).len(), 100);
    }
}
