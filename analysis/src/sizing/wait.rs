//! What may not be lowered yet, because too little of the container, or of its present version, has been seen.

use std::time::Duration;

use podmonitor_recording::event::Role;
use podmonitor_recording::time::elapsed;

use super::history::Seen;
use super::note::Note;
use super::workload::{Container, Policy, Workload};
use crate::readings::{Pair, Values};

const FEWEST_RUNS: u64 = 3;
/// Of a new version, before its request may fall.
const SHORTEST_FOR_REQUEST: Duration = Duration::from_hours(1);

pub struct Wait {
    /// Limits are always held.
    holds_requests: bool,
    pub reason: Note,
}

impl Wait {
    pub fn of(workload: &Workload, container: &Container, policy: Policy) -> Option<Self> {
        // An init container runs only for a moment in each pod, and a Job's sidecar never completes.
        let shares = container.role == Some(Role::Init) || (workload.is_batch && container.role.is_some());
        let peers = if shares { &workload.containers[..] } else { std::slice::from_ref(container) };
        let seen = || peers.iter().map(|it| it.history.seen);
        let most = |value: fn(Seen) -> u64| seen().map(value).max().unwrap_or(0);
        let least = Some(policy.min_history).filter(|it| !it.is_zero())?;
        let of_all = |reason| Some(Self { holds_requests: true, reason });
        if workload.is_batch && most(|it| it.completed_runs) < FEWEST_RUNS {
            return of_all(Note::TooFewRuns);
        } else if !workload.is_batch && most(|it| it.seconds) < least.as_secs() {
            return of_all(Note::TooShort(least));
        }

        let Some(version) = container.version_among_others()? else { return of_all(Note::UnseenVersion) };
        if workload.is_batch {
            let is_short = container.role != Some(Role::Sidecar) && version.runs < FEWEST_RUNS;
            return is_short
                .then_some(Self { holds_requests: version.runs == 0, reason: Note::NewVersion(None) });
        }
        let pod_seen = seen().filter_map(|it| it.span).map(|(_, to)| to).max().filter(|_| shares);
        let read = if shares { Duration::MAX } else { Duration::from_secs(version.seconds) };
        let age = elapsed(version.first_seen, pod_seen.unwrap_or(version.last_seen)).min(read);
        let for_request = least.min(SHORTEST_FOR_REQUEST);
        let lacking = [for_request, least].into_iter().find(|it| age < *it)?;
        Some(Self { holds_requests: lacking == for_request, reason: Note::NewVersion(Some(lacking)) })
    }

    /// As much of `wanted` as may be had now.
    pub fn allows(&self, present: Values, wanted: Values) -> Values {
        Values::from_fn(|metric| {
            let raised = present[metric].raised_to(wanted[metric]);
            if self.holds_requests { raised } else { Pair { request: wanted[metric].request, ..raised } }
        })
    }
}
