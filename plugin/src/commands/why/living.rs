//! The agent's warnings about containers that still run. They are Events, so `view` is enough to read them.

use std::cmp::Reverse;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use podmonitor_api::agent::{
    AGENT, HEAVY_THROTTLING, LEAK_SUSPECTED, SIZED_ABOVE_LIMIT, VALID_UNTIL_ANNOTATION,
};
use podmonitor_client::pod::Pod;
use podmonitor_recording::text::printable;

use super::answer::Warning;
use super::inquiry::Inquiry;

/// The latest of each kind for each container, those on memory first.
pub fn warnings(inquiry: &Inquiry<'_>) -> Result<Vec<Warning>> {
    if inquiry.pods.iter().flat_map(Pod::statuses).all(|status| status.state.running.is_none()) {
        return Ok(Vec::new());
    }
    let events = inquiry.events(&format!("source={AGENT},reason!=IncidentRecorded"))?;
    let mut all: Vec<_> = events.iter().filter_map(|event| warning(event, inquiry)).collect();
    all.sort_by_key(|it| (it.reason == HEAVY_THROTTLING, it.key.clone(), Reverse(it.time)));
    all.dedup_by(|a, b| a.key == b.key && a.reason == b.reason);
    Ok(all)
}

/// `None` unless it is about a run that goes on, and its forecast has not passed.
fn warning(event: &Event, inquiry: &Inquiry<'_>) -> Option<Warning> {
    let (about, reason, time) =
        (&event.involved_object, event.reason.clone()?, event.last_timestamp.as_ref()?.0);
    let remedy = match reason.as_str() {
        LEAK_SUSPECTED => {
            "Find what grows while it still runs. Unless it levels off, a higher limit only delays the kill."
        }
        SIZED_ABOVE_LIMIT => "Lower that size, or raise the limit.",
        HEAVY_THROTTLING => "If it is too slow, raise its CPU limit or remove it.",
        _ => return None,
    };
    let valid_until = event.annotations().get(VALID_UNTIL_ANNOTATION).and_then(|time| time.parse().ok());
    if valid_until.is_some_and(|until: Timestamp| until < Timestamp::now()) {
        return None;
    }
    let pod = inquiry
        .pod_named(about.namespace.as_ref()?, about.name.as_ref()?)
        .filter(|pod| pod.metadata.uid == about.uid)?;
    let container = about.field_path.as_ref()?.split(['{', '}']).nth(1)?;
    let running = pod.status_of(container)?.state.running.as_ref()?;
    let (key, message) = (pod.key(container), printable(event.message.as_ref()?));
    (running.started_at < Some(time)).then_some(Warning { key, time, reason, message, remedy })
}
