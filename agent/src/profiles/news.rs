//! What in a part would change the advice, and so should not wait for the schedule.

use std::time::Duration;

use podmonitor_recording::profile::{
    Change, ContainerProfile, Day, Histogram, InForce, KEPT_CHANGES, Version,
};
use podmonitor_recording::time::elapsed;

/// Advice for a Job waits for this many runs.
const EARLY_RUNS: u64 = 3;

pub fn is_clearly_higher(new: Option<u64>, peak: u64) -> bool {
    new > Some(peak.saturating_add((peak / 10).max(4 << 20)))
}

/// As much of a stored profile as it takes to tell what is news.
#[derive(Debug)]
pub struct Stored {
    pub total: Day,
    /// Each with its completed runs.
    versions: Vec<(String, u64)>,
    /// More run side by side than a profile keeps, as when each pod gets variables of its own. None is news then.
    has_many_versions: bool,
    died_with: Vec<InForce>,
}

pub fn has_many_versions(profile: &ContainerProfile) -> bool {
    let is_running = |it: &&Version| elapsed(it.last_seen, profile.last_seen) < Duration::from_hours(1);
    profile.versions.iter().filter(is_running).count() >= KEPT_CHANGES
}

impl Stored {
    pub fn of(profile: &ContainerProfile) -> Self {
        Self {
            total: Day { cpu: Histogram::default(), ..profile.total() },
            versions: profile.versions.iter().map(|it| (it.id.clone(), it.runs)).collect(),
            has_many_versions: has_many_versions(profile),
            died_with: profile.resources.iter().filter(|it| it.died.is_some()).cloned().collect(),
        }
    }

    /// A clearly higher peak, a new kind of kill, a first rescue, the end of what looked like a leak, a new version or one of its
    /// first runs, or the first death with some resources.
    pub fn lacks(&self, part: &ContainerProfile, new: &Day) -> bool {
        let Self { total, versions, has_many_versions, died_with } = self;
        let is_young = |new: &Version| {
            let stored = versions.iter().find(|(id, _)| *id == new.id);
            stored.map_or(!has_many_versions, |(_, runs)| new.runs > 0 && *runs < EARLY_RUNS)
        };
        is_clearly_higher(new.peak, total.peak.unwrap_or(0))
            || new.kills.iter().any(|(cause, limit)| total.kills.get(cause) < Some(limit))
            || (total.leak.is_some() && is_clearly_higher(new.level, total.level.unwrap_or(0)))
            || new.rescued_from > total.rescued_from
            || part.versions.iter().any(is_young)
            || part
                .resources
                .iter()
                .any(|new| new.died.is_some() && !died_with.iter().any(|it| it.is_same(new)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(versions: &[&str], died_at_limit: Option<u64>) -> ContainerProfile {
        let died = |limit| InForce {
            memory_limit: Some(limit),
            died: Some(jiff::Timestamp::UNIX_EPOCH),
            ..InForce::default()
        };
        ContainerProfile {
            versions: versions.iter().map(|id| Version { id: (*id).into(), ..Version::default() }).collect(),
            resources: died_at_limit.map(died).into_iter().collect(),
            ..ContainerProfile::default()
        }
    }

    #[test]
    fn a_new_version_and_a_first_death_with_some_resources_are_news_but_not_a_version_for_each_pod() {
        let is_news = |stored, part| Stored::of(&stored).lacks(&part, &Day::default());
        assert!(!is_news(running(&["a"], Some(1)), running(&["a"], Some(1))));
        assert!(is_news(running(&["a"], Some(1)), running(&["a"], Some(2))));
        assert!(is_news(running(&["a"], None), running(&["b"], None)));
        assert!(!is_news(running(&["a", "b", "c", "d"], None), running(&["e"], None)));
    }
}
