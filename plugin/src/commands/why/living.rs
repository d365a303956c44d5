//! The agent's warnings about containers that still run. They are Events, so `view` is enough to read them.

use std::cmp::Reverse;

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use podmonitor_api::agent::{AGENT, HEAVY_THROTTLING, LEAK_SUSPECTED};
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;

use super::answer::Warning;
use super::inquiry::{Inquiry, cannot_list_events};

/// The latest of each kind for each container, leaks first.
pub fn warnings(Inquiry { cluster, pods, .. }: &Inquiry<'_>) -> Result<Vec<Warning>> {
    if pods.iter().flat_map(Pod::statuses).all(|status| status.state.running.is_none()) {
        return Ok(Vec::new());
    }
    let params = ListParams::default().fields(&format!("source={AGENT},reason!=IncidentRecorded"));
    let events = cluster.wait(cluster.api::<Event>()?.list(&params))?.inspect_err(cannot_list_events);
    let mut all: Vec<_> = events.iter().flatten().filter_map(|event| warning(event, pods)).collect();
    all.sort_by_key(|it| (it.reason != LEAK_SUSPECTED, it.key.clone(), Reverse(it.time)));
    all.dedup_by(|a, b| a.key == b.key && a.reason == b.reason);
    Ok(all)
}

/// `None` unless it is about a run that goes on.
fn warning(event: &Event, pods: &[Pod]) -> Option<Warning> {
    let (about, reason, time) =
        (&event.involved_object, event.reason.clone()?, event.last_timestamp.as_ref()?.0);
    let remedy = match reason.as_str() {
        LEAK_SUSPECTED => "Find what grows while it still runs. A higher limit only delays the kill.",
        HEAVY_THROTTLING => "If it is too slow, raise its CPU limit or remove it.",
        _ => return None,
    };
    let pod = pods.iter().find(|pod| pod.metadata.uid == about.uid)?;
    let container = about.field_path.as_ref()?.split(['{', '}']).nth(1)?;
    let running = pod.status_of(container)?.state.running.as_ref()?;
    let (key, message) = (pod.key(container), printable(event.message.as_ref()?));
    (running.started_at < Some(time)).then_some(Warning { key, time, reason, message, remedy })
}
