//! Runs that ended without the collector seeing how. Any of them may have been an OOM kill.
//!
//! A pod's status holds only a container's last end, and nothing once the pod is gone.

use std::time::Duration;

use jiff::Timestamp;
use podmonitor_recording::time::elapsed;

use super::pods::{ContainerRecords, PodRecords, Step};
use crate::cause::lost_with_node;
use crate::readings::{Point, Span};

/// After this long, the kubelet may have started a failed container again.
const FIRST_BACKOFF: Duration = Duration::from_secs(10);

/// A recording that was started right after its pod is meant to be of the whole pod.
const STARTED_TOGETHER: Duration = Duration::from_mins(2);

pub fn count(life: &PodRecords<'_>, container: &ContainerRecords<'_>, span: Span) -> u32 {
    let ContainerRecords { steps, points, .. } = container;
    let start = life.span.since.unwrap_or(Timestamp::MIN);
    // How many runs have a known end, or lie before the recording.
    let mut accounted = steps
        .first()
        .filter(|first| !counts_from_start(life, first, points))
        .map_or(0, |first| first.restart_count);
    let (mut unseen, mut since) = (0_u32, start);
    for step in steps {
        if span.overlaps(since, step.time) {
            unseen = unseen.saturating_add(step.restart_count.saturating_sub(accounted));
        }
        accounted = accounted.max(step.restart_count).saturating_add(step.end.is_some().into());
        since = step.time;
    }
    let Some((gone, pod_end)) = life.deleted else { return unseen };
    // The collector has the pod's last phase only if it saw the pod go.
    let went_unseen = pod_end.phase.is_none() && life.finished.is_none();
    let may_have_run = match steps.last().map(|last| last.end) {
        // A forced deletion removes the pod while its containers still run. A lost node gives them an end of its own.
        Some(None) => life.deletion.is_none_or(|(asked, deletion)| lost_with_node(asked, deletion).is_none()),
        Some(Some(end)) => {
            went_unseen
                && end.exit_code != 0
                && life.deletion.is_none()
                && elapsed(since, gone) > FIRST_BACKOFF
        }
        None => went_unseen,
    };
    unseen.saturating_add((may_have_run && span.overlaps(since, gone)).into())
}

/// Whether the runs before the first known one belong to the recording. Those of a service that was running
/// long before it do not. Those of a Job's pod do, because its whole life is what a budget is about.
fn counts_from_start(life: &PodRecords<'_>, first: &Step<'_>, points: &[Point]) -> bool {
    let Some(recorded_since) = life.recorded_since else { return false };
    let first_start = first.end.and_then(|end| end.started_at).unwrap_or(first.time);
    life.span.since.is_some_and(|start| elapsed(start, recorded_since) <= STARTED_TOGETHER)
        || life.description.is_some_and(|pod| pod.restart_policy != "Always")
        || points.first().is_some_and(|point| point.time < first_start)
}
