//! What is wrong with containers that still run: as their agents see them now, and by the agents' warnings. Those are
//! Events, so `view` is enough to read them.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use podmonitor_analysis::live::{Row, Trouble};
use podmonitor_api::agent::{
    AGENT, BAD_CEILING, HEAVY_THROTTLING, LEAK_SUSPECTED, MEMORY_RAISED, RESCUE_FAILED, SIZED_ABOVE_LIMIT,
    VALID_UNTIL_ANNOTATION,
};
use podmonitor_recording::text::printable;
use podmonitor_recording::{Bytes, Nanocores};

use super::answer::{Answer, Warning};
use super::inquiry::Inquiry;
use crate::live;

const ON_THROTTLING: &str = "If it is too slow, raise its CPU limit or remove it.";
const ON_RAISE: &str = "Only this pod has that. `kubectl pm advise` says what its template should ask for.";
const ON_NO_RESCUE: &str = "Until that is mended, it is killed at its present limit.";
/// A node that is down must not hold up the answer.
const PATIENCE: Duration = Duration::from_secs(3);

/// Adds the latest of each kind for each container, those on memory first.
pub fn add(inquiry: &Inquiry<'_>, answer: &mut Answer<'_>) -> Result<()> {
    let running: Vec<_> =
        inquiry.pods.iter().filter(|pod| pod.statuses().any(|it| it.state.running.is_some())).collect();
    if running.is_empty() {
        return Ok(());
    }
    let events = inquiry.events(&format!("source={AGENT},reason!=IncidentRecorded"))?;
    let frames = live::frames(&inquiry.client, &running, inquiry.namespace.as_deref(), PATIENCE);
    let (frames, lacks): (Vec<_>, Vec<_>) = inquiry.cluster.wait(frames)?.into_iter().partition_result();
    let rows = frames.iter().flat_map(|it| &it.rows).filter(|row| inquiry.pod(&row.key).is_some());
    let all = &mut answer.living;
    all.extend(rows.flat_map(|row| row.troubles.iter().filter_map(|it| of_now(row, it, answer.now))));
    all.extend(events.iter().filter_map(|event| warning(event, inquiry)));
    all.sort_by_key(|it| {
        (it.reason == HEAVY_THROTTLING, it.key.clone(), it.reason.clone(), Reverse(it.time))
    });
    all.dedup_by(|a, b| a.key == b.key && a.reason == b.reason);
    // Where something has died, that is what was asked.
    if let Some(lack) = lacks
        .first()
        .filter(|_| answer.groups.is_empty() && (inquiry.subject.is_some() || inquiry.node.is_some()))
    {
        answer.notes.push(format!(
            "Whether it is throttled or near its limit now is known only from Events: {lack}."
        ));
    }
    Ok(())
}

fn of_now(row: &Row, trouble: &Trouble, time: Timestamp) -> Option<Warning> {
    let (reason, message, remedy) = match trouble {
        Trouble::Throttled => {
            let (percent, limit) = (row.throttled_percent?, Nanocores(row.cpu.limit?));
            (
                HEAVY_THROTTLING,
                format!("It is throttled now, in {percent:.0}% of its CPU periods, by its limit of {limit}."),
                ON_THROTTLING,
            )
        }
        Trouble::NearLimit => {
            let [used, limit] = [row.memory.used?, row.memory.limit?].map(Bytes);
            (
                "NearMemoryLimit",
                format!("It is near its memory limit now: it needs {used} of {limit}, without page cache."),
                "Raise the limit, or have it hold less.",
            )
        }
        Trouble::Raised { from } => {
            let limit = Bytes(row.memory.limit?);
            (MEMORY_RAISED, format!("Its memory limit was raised from {from} to {limit}."), ON_RAISE)
        }
        Trouble::AtCeiling => {
            let limit = Bytes(row.memory.limit?);
            (RESCUE_FAILED, format!("Its memory limit has reached its ceiling of {limit}."), ON_NO_RESCUE)
        }
        _ => return None,
    };
    Some(Warning { key: row.key.clone(), time, reason: reason.to_owned(), message, remedy })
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
        HEAVY_THROTTLING => ON_THROTTLING,
        MEMORY_RAISED => ON_RAISE,
        RESCUE_FAILED | BAD_CEILING => ON_NO_RESCUE,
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
    let outlasts_run = [MEMORY_RAISED, BAD_CEILING].contains(&&*reason);
    (outlasts_run || running.started_at < Some(time)).then_some(Warning {
        key,
        time,
        reason,
        message,
        remedy,
    })
}
