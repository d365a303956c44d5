//! A death after a request or a limit was lowered. Whatever the readings say, the values before it are known to work.

use std::fmt;

use itertools::{Itertools, izip};
use podmonitor_recording::profile::InForce;

use crate::cause::Cause;
use crate::readings::{Metric, Pair, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setback {
    pub before: Values,
    pub after: Values,
    pub cause: Cause,
}

impl Setback {
    /// The latest. `resources` are in the order in which they were last seen.
    pub(super) fn find(resources: &[InForce]) -> Option<Self> {
        resources.iter().rev().find_map(|after| {
            let died = after.died?;
            let died_alike = |it: &InForce| {
                let is_recent = |died| it.last_seen.duration_since(died).as_hours() < 24;
                it.cause == after.cause && it.died.is_some_and(is_recent)
            };
            let before =
                resources.iter().rfind(|it| *it != after && it.first_seen < died && !died_alike(it))?;
            let cause = after.cause.as_ref()?.parse().unwrap_or(Cause::Unknown);
            let setback =
                Self { before: Values::of_in_force(before), after: Values::of_in_force(after), cause };
            setback.stands(setback.after).then_some(setback)
        })
    }

    /// Whether a value that may have caused the death is still that low.
    pub(super) fn stands(&self, present: Values) -> bool {
        let is_of_node = matches!(self.cause, Cause::Evicted | Cause::NodeMemory);
        // A request kills nothing by itself. It only decides who goes short on a full node.
        let is_of_request = is_of_node || matches!(self.cause, Cause::ProbeFailed | Cause::DeadlineExceeded);
        Metric::ALL.into_iter().any(|metric| {
            let [before, after, now] = [self.before, self.after, present].map(|it| it[metric]);
            (!is_of_node && after.has_lower_limit_than(before) && !after.has_lower_limit_than(now))
                || (is_of_request && after.request < before.request && now.request <= after.request)
        })
    }

    /// `wanted`, with each value that fell back at its old level, or else no lower than it is now.
    pub(super) fn restore(&self, present: Values, wanted: Values) -> Values {
        let stands = self.stands(present);
        Values::from_fn(|metric| {
            let [before, after, now, mut new] =
                [self.before, self.after, present, wanted].map(|it| it[metric]);
            if after.request < before.request {
                let least = if stands { before.request } else { before.request.min(now.request) };
                new = Pair { request: new.request.max(least), limit: new.limit.and(new.limit.max(least)) };
            }
            if after.has_lower_limit_than(before) {
                // A patch cannot take a limit away, so only the note says to do that.
                let old = before.limit.filter(|_| stands).or(now.limit);
                new.limit = now.limit.and(new.limit.max(old).max(now.limit));
            }
            new
        })
    }
}

/// Two sentences.
impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["CPU request", "memory request", "memory limit", "CPU limit"];
        let all = izip!(names, self.before.quantities(), self.after.quantities());
        let changes =
            all.filter(|(_, before, after)| before != after).map(|(name, before, _)| match before {
                Some(value) => format!("a {name} of {value}"),
                None => format!("no {name}"),
            });
        write!(
            f,
            "It has died ({}) since its resources were lowered. Go back to {}.",
            self.cause,
            changes.format(", ")
        )
    }
}
