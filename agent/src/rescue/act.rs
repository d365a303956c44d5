//! Carries out one step through the API server, and notes in the store how it went.

use std::time::Duration;

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use podmonitor_analysis::readings::{Metric, Pair};
use podmonitor_api::agent::AGENT;
use podmonitor_client::event::NewEvent;
use podmonitor_client::pod::Pod;
use podmonitor_client::{allowing, explain, status_code};
use serde_json::json;
use tokio::time::timeout;

use super::plan::{LONGEST_ASK, Step, Task, hinder};
use crate::agent::{Agent, may_write_in};
use crate::clock::SECOND;
use crate::store::Obstacle;

/// A raise that has no room is tried again with half of it, this often.
const HALVINGS: u32 = 2;

pub async fn on(agent: &Agent, cgroup_uid: String, Task { pod, container, step }: Task) {
    let outcome = match step {
        Step::Announce(event) => return announce(agent, &event, &pod, &container).await,
        Step::TakeBack(pair) => {
            return agent.log("resizes", pod.namespace(), &resize(agent, &pod, &container, pair).await);
        }
        Step::Raise { from, to } => {
            timeout(Duration::from_millis(LONGEST_ASK - SECOND), raise(agent, &pod, &container, from, to))
                .await
        }
    };
    let outcome = outcome.unwrap_or(Err(Obstacle::Unreachable("it took too long".to_owned())));
    let step = agent.store.update(|store, now| {
        let rescue = store.pods.get_mut(&cgroup_uid)?.rescues.get_mut(&container)?;
        match outcome {
            Ok(pair) => {
                (rescue.asked, rescue.busy_until, rescue.obstacle) = (Some((pair, now.mono)), now.mono, None);
                None
            }
            Err(obstacle) => {
                rescue.busy_until = now.mono
                    + if matches!(obstacle, Obstacle::Unreachable(_)) { SECOND } else { 10 * SECOND };
                hinder(&container, rescue, obstacle)
            }
        }
    });
    if let Some(Step::Announce(event)) = step {
        announce(agent, &event, &pod, &container).await;
    }
}

async fn announce(agent: &Agent, event: &NewEvent, pod: &Pod, container: &str) {
    if may_write_in(&agent.client, pod.namespace()).await.unwrap_or(true) {
        agent.log("Events", pod.namespace(), &agent.publish(event, pod, container).await);
    }
}

/// The request rises by as much as the limit, so the node accounts for it and a Guaranteed pod stays so.
async fn raise(agent: &Agent, pod: &Pod, container: &str, from: Pair, to: u64) -> Result<Pair, Obstacle> {
    let (is_wanted, is_under_vpa) =
        tokio::try_join!(may_write_in(&agent.client, pod.namespace()), is_under_vpa(agent, pod))
            .map_err(|it| obstacle(&it))?;
    if is_under_vpa || !is_wanted {
        return Err(if is_under_vpa {
            Obstacle::Vpa
        } else {
            Obstacle::Fixed("its namespace has turned the agent off".to_owned())
        });
    }
    let (mut more, mut halvings) = (to.saturating_sub(from.limit.unwrap_or(to)), 0);
    loop {
        let pair = Pair {
            request: from.request.map(|it| it.saturating_add(more)),
            limit: from.limit.map(|it| it + more),
        };
        more = (more / 2) >> 20 << 20;
        match resize(agent, pod, container, pair).await.map_err(|it| obstacle(&it)) {
            Err(Obstacle::Quota(_)) if halvings < HALVINGS && more > 0 => halvings += 1,
            outcome => return outcome.map(|()| pair),
        }
    }
}

fn obstacle(error: &kube::Error) -> Obstacle {
    let words = explain(error);
    match status_code(error) {
        Some(403) if ["quota", "usage per", "ratio per"].iter().any(|it| words.contains(it)) => {
            Obstacle::Quota(words)
        }
        Some(400 | 403 | 404 | 405 | 422) => Obstacle::Fixed(words),
        _ => Obstacle::Unreachable(words),
    }
}

async fn is_under_vpa(agent: &Agent, pod: &Pod) -> kube::Result<bool> {
    let kind =
        ApiResource::from_gvk(&GroupVersionKind::gvk("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler"));
    let api = Api::<DynamicObject>::namespaced_with(agent.client.clone(), pod.namespace(), &kind);
    let all = allowing(404, api.list(&ListParams::default().match_any()).await)?
        .map(|it| it.items)
        .unwrap_or_default();
    let updating: Vec<_> = all
        .iter()
        .map(|it| &it.data["spec"])
        .filter(|it| it["updatePolicy"]["updateMode"] != "Off")
        .collect();
    if updating.is_empty() {
        return Ok(false);
    }
    Ok(agent.workload_of(pod).await.is_none_or(|workload| {
        updating
            .iter()
            .any(|it| it["targetRef"]["kind"] == workload.kind && it["targetRef"]["name"] == workload.name)
    }))
}

async fn resize(
    agent: &Agent,
    pod: &Pod,
    container: &str,
    Pair { request, limit }: Pair,
) -> kube::Result<()> {
    let list = if pod.container(container).is_some_and(|(_, role)| role.is_some()) {
        "initContainers"
    } else {
        "containers"
    };
    let [requests, limits] =
        [request, limit].map(|bytes| json!({"memory": bytes.map(|it| Metric::Memory.written(it))}));
    // With the UID, it fails for another pod that has taken the name.
    let patch = json!({"metadata": {"uid": pod.uid()}, "spec": {list: [{"name": container, "resources": {"requests": requests, "limits": limits}}]}});
    let params = PatchParams { field_manager: Some(AGENT.to_owned()), ..PatchParams::default() };
    let api = Api::<Pod>::namespaced(agent.client.clone(), pod.namespace());
    api.patch_subresource("resize", pod.name(), &params, &Patch::Strategic(patch)).await.map(drop)
}
